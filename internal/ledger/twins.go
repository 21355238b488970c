package ledger

import (
	"cmp"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Twin is a span in another trace that may be the same call. That trace is held.
type Twin struct {
	Tree *tracetree.Tree
	Book *Book
	Span uint64
}

// Correction is for a twin's row. It is to count no more, or else to take what its duplicate knew.
type Correction struct {
	Call detect.SpanRef

	// time is before either row is charged, so that no session ever has both. It is zero for the call's end.
	time      int64
	keptBy    detect.SpanRef
	duplicate *Row
	place     *Place
	// meteredElsewhere is what the duplicate's book has taken over of the row's part in the metrics.
	meteredElsewhere pricing.Totals
}

// standing returns the row that counts for a row's call in its own book, or -1.
func (b *Book) standing(i int) int {
	if i >= 0 && b.Rows[i].SameAs != 0 {
		i = int(b.Rows[i].SameAs) - 1
	}
	if i < 0 || b.Rows[i].Calls == 0 {
		return -1
	}
	return i
}

// meet makes one call of a new row and its twin, if that is what they are.
func (c *Clerk) meet(i int, twin Twin) {
	j := twin.Book.find(twin.Span)
	mine, theirs := c.book.standing(i), twin.Book.standing(j)
	if mine < 0 || theirs < 0 || !isSameCall(c.book.sighting(i), twin.Book.sighting(j)) || c.book.Rows[i].differs(&twin.Book.Rows[j]) {
		return
	}
	if c.met[&twin.Book.Rows[theirs]] {
		return
	}
	if c.met == nil {
		c.met = map[*Row]bool{}
	}
	c.met[&twin.Book.Rows[theirs]] = true
	row, other := &c.book.Rows[mine], twin.Book.Rows[theirs]
	otherPlace := twin.Book.placeOf(&other)
	correction := Correction{Call: detect.SpanRef{Trace: twin.Tree.ID, Span: other.Span}, time: min(row.End, other.End) - 1}
	c.Tree.ShareQuotes(c.book.Rows[i].Node, twin.Tree, other.Node)
	if keepsCall(row, c.book.placeOf(row), &other, otherPlace) {
		other.mark(Forgiven, c.isForgiven(twin.Book, theirs))
		c.absorb(mine, &other, otherPlace)
		correction.keptBy, correction.meteredElsewhere = detect.SpanRef{Trace: c.Tree.ID, Span: row.Span}, other.Totals()
		c.book.addCredit(correction.meteredElsewhere)
	} else {
		correction.duplicate = c.drop(mine, 0)
		correction.place = c.book.placeOf(row)
		c.noteKeeper(mine, correction.Call)
	}
	c.Corrections = append(c.Corrections, correction)
}

// noteKeeper is for a row that was just dropped. Ancestors that are yet to come may name its call's session or customer.
func (c *Clerk) noteKeeper(i int, keptBy detect.SpanRef) {
	row := &c.book.Rows[i]
	row.Flags |= Elsewhere
	c.book.yields = true
	if place := *c.book.placeOf(row); place.Awaits != 0 {
		place.KeptBy = keptBy
		row.Place = c.book.placeFor(&place)
	}
}

// dropBeneathYielded drops the new rows that are one more span for a call that another trace counts.
func (c *Clerk) dropBeneathYielded() {
	for i := c.known; c.book.yields && i < len(c.book.Rows); i++ {
		row := &c.book.Rows[i]
		if row.Calls == 0 || row.is(Failed|Auxiliary) || c.Twins != nil && len(c.Twins(row.Span)) > 0 {
			continue
		}
		if at := c.book.rowAt(c.Tree.Outer(row.Node)); at >= 0 && c.book.Rows[at].is(Elsewhere) {
			c.drop(i, 0)
			c.noteKeeper(i, detect.SpanRef{})
		}
	}
}

// tellKeeper passes on what a dropped row's place now names. The figures were passed on before.
func (c *Clerk) tellKeeper(place *Place) {
	if place.KeptBy.Span != 0 {
		c.Namings = append(c.Namings, Correction{Call: place.KeptBy, duplicate: &Row{}, place: place})
	}
}

// differs is for calls that have only an id in common, since some servers' ids are short and random.
func (r *Row) differs(o *Row) bool {
	return r.whole() && o.whole() && r.Usage.Input != o.Usage.Input && r.Usage.Output != o.Usage.Output && !r.holds(o) && !o.holds(r)
}

// keepsCall prefers the span that is part of an agent's work, whose ancestors may yet name it.
func keepsCall(row *Row, place *Place, other *Row, otherPlace *Place) bool {
	inRun := func(p *Place) bool { return p.Awaits != 0 || p.Agent != "" }
	if inRun(place) != inRun(otherPlace) {
		return inRun(place)
	}
	return row.isLongerThan(other)
}

// Correct changes a twin's row, in the book that is open. One that only names a Call takes back a call that another collector has counted.
func (c *Clerk) Correct(tree *tracetree.Tree, correction *Correction) {
	i := c.book.standing(c.book.find(correction.Call.Span))
	if i < 0 {
		return
	}
	c.Tree.Begin(tree, cmp.Or(correction.time, c.book.Rows[i].End))
	was := c.book.Rows[i]
	if correction.duplicate != nil {
		c.absorb(i, correction.duplicate, correction.place)
	} else {
		c.drop(i, 0)
		c.noteKeeper(i, correction.keptBy)
	}
	c.recount()
	// These two go through the whole book, and most duplicates only say the same again.
	if now := &c.book.Rows[i]; now.Totals() != was.Totals() || now.Flags&^changed != was.Flags {
		c.passOnForgiveness()
		c.estimate()
	}
	c.postChanges()
	c.book.addCredit(correction.meteredElsewhere.Negated())
	c.Tree.EndTurns()
}
