package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Two instrumentations may record one call in spans of which neither is beneath
// the other. Such duplicates count once: at the longer span, which is the framework's
// and so is in the right run, and with the figures of the shorter, which is
// nearer to the provider and knows more of the price.

const (
	// duplicateReach is how many calls that ended before a call, and how many after, may be its duplicate.
	duplicateReach = 128
	// clockSlack is how far two instrumentations' clocks may differ.
	clockSlack = int64(5 * time.Millisecond)
	// readingTime is how long an app may take to read a reply that has passed the proxy. Codex only then starts its span.
	readingTime = int64(time.Second)
)

// sighting is one span's account of a model call.
type sighting struct {
	*Row
	service, model string
}

func (b *Book) sighting(i int) sighting {
	place := b.placeOf(&b.Rows[i])
	return sighting{&b.Rows[i], place.Service, place.Model}
}

// isSameCall reports whether two spans tell of one call.
func isSameCall(x, y sighting) bool {
	switch {
	case !x.overlaps(y.Row):
		return x.sharesResponse(y.Row) && x.timing(x.service).fitsButForClocks(y.timing(y.service))
	case x.Response != 0 && y.Response != 0:
		// One instrumentation in one service records a call once, so its equal ids are a cache's or a mock's.
		return x.Response == y.Response && (x.Recorder != y.Recorder || x.service != y.service)
	case x.is(Failed|Auxiliary) != y.is(Failed|Auxiliary) || x.Recorder == y.Recorder:
		return false
	case x.is(Proxied) && x.whole() && y.whole():
		return x.passedOn(y)
	case y.is(Proxied) && x.whole() && y.whole():
		return y.passedOn(x)
	case !x.holds(y.Row) && !y.holds(x.Row):
		return false
	case x.whole() && y.whole():
		// A gateway may know the model by another name.
		return x.Usage.Output == y.Usage.Output && (x.Usage.Input == y.Usage.Input || x.uncached() == y.uncached())
	}
	return pricing.SameModel(x.model, y.model)
}

// passedOn reports whether a call that the proxy saw is the one that an app's span tells of. That may leave out the model's thoughts.
func (p sighting) passedOn(app sighting) bool {
	if p.Usage.Input != app.Usage.Input && p.uncached() != app.uncached() {
		return false
	}
	return p.Usage.Output == app.Usage.Output || p.Usage.Output > app.Usage.Output && app.holds(p.Row) && pricing.SameModel(p.model, app.model)
}

// uncached is all the input that some instrumentations count.
func (r *Row) uncached() int64 { return r.Usage.Input - r.Usage.CacheRead - r.Usage.CacheWrite }

// overlaps goes by the response id alone if a clock was wrong.
func (r *Row) overlaps(o *Row) bool {
	return r.Start <= o.readBy() && o.Start <= r.readBy() || (r.is(Ahead) || o.is(Ahead)) && r.sharesResponse(o)
}

func (r *Row) sharesResponse(o *Row) bool { return r.Response != 0 && r.Response == o.Response }

func (r *Row) readBy() int64 {
	if r.is(Proxied) {
		return r.End + readingTime
	}
	return r.End
}

func (r *Row) holds(inner *Row) bool {
	slack := min(clockSlack, (inner.End-inner.Start)/4)
	return r.Start-slack <= inner.Start && inner.End <= r.End+slack
}

func (r *Row) isLongerThan(o *Row) bool {
	return cmp.Or(cmp.Compare(r.End-r.Start, o.End-o.Start), cmp.Compare(r.Span, o.Span)) > 0
}

// dropDuplicates looks for the duplicates of the new rows, in this trace and then in others.
func (c *Clerk) dropDuplicates() {
	if !c.book.manySenders && c.Twins == nil {
		return
	}
	for i := c.known; c.book.manySenders && i < len(c.book.Rows); i++ {
		if other := c.findDuplicate(i); other >= 0 {
			c.join(i, other)
		}
	}
	for i := c.known; c.Twins != nil && i < len(c.book.Rows); i++ {
		for _, twin := range c.Twins(c.book.Rows[i].Span) {
			c.meet(i, twin)
		}
	}
	// A call that has taken on usage, or is another's, hides the runs above it.
	c.recount()
	for i := c.known; i < len(c.book.Rows); i++ {
		c.followTree(&c.book.Rows[i])
	}
}

// near returns the rows of the calls that ended at about the same time as a row's.
func (b *Book) near(row *Row) []int32 {
	byEnd := b.indexed().byEnd
	at := b.index.rank(b.Rows, row)
	return byEnd[max(0, at-duplicateReach):min(len(byEnd), at+duplicateReach+1)]
}

func (c *Clerk) findDuplicate(i int) (duplicate int) {
	rows := c.book.Rows
	if rows[i].Calls == 0 {
		return -1
	}
	duplicate = -1
	near := c.book.near(&rows[i])
	for _, other := range near {
		j := int(other)
		mayBe := rows[j].Calls > 0 && (rows[j].overlaps(&rows[i]) || rows[j].sharesResponse(&rows[i]))
		if !mayBe || !isSameCall(c.book.sighting(i), c.book.sighting(j)) {
			continue
		}
		if !c.hasSpanFrom(i, j, near) && !c.hasSpanFrom(j, i, near) && (duplicate < 0 || hasFewerChances(&rows[j], &rows[duplicate], &rows[i])) {
			duplicate = j
		}
	}
	return duplicate
}

// hasSpanFrom reports whether a call already has a span from another's instrumentation, as parallel calls will.
func (c *Clerk) hasSpanFrom(call, other int, near []int32) bool {
	from := &c.book.Rows[other]
	return slices.ContainsFunc(near, func(i int32) bool {
		row := &c.book.Rows[i]
		// A span directly above is the same call, even from the same instrumentation.
		return int(row.SameAs) == call+1 && c.book.sameSender(row, from) && (row.Node == 0 || c.Tree.Outer(from.Node) != row.Node)
	})
}

// hasFewerChances chooses between two equal calls that could be a row's duplicate, so that the other's own may still find it.
func hasFewerChances(a, b, row *Row) bool {
	if a.isLongerThan(row) {
		return a.Start > b.Start
	}
	return a.Start < b.Start
}

// join makes one call of a new row and another in its book.
func (c *Clerk) join(i, other int) {
	rows := c.book.Rows
	kept, dropped := i, other
	if rows[other].isLongerThan(&rows[i]) {
		kept, dropped = other, i
	}
	c.Tree.ShareQuotes(rows[i].Node, c.Tree.Tree, rows[other].Node)
	for _, j := range c.book.near(&rows[i]) {
		if int(j) == dropped || int(rows[j].SameAs) == dropped+1 {
			c.edit(int(j)).SameAs = int32(kept + 1)
			if was := c.drop(int(j), rows[kept].Node); was.counts() {
				c.absorb(kept, was, c.book.placeOf(was))
			}
		}
	}
}

// drop has a row count no more, and returns it as it was.
func (c *Clerk) drop(i int, sameAs tracetree.Ref) (was *Row) {
	row := c.edit(i)
	was = new(*row)
	row.Calls = 0
	row.mark(Pays, false)
	if row.Node != 0 {
		c.Tree.Disown(row.Node, sameAs)
	}
	return was
}

// absorb gives a row what its duplicate knows better: the figures, a reset, a session and budget keys.
func (c *Clerk) absorb(i int, from *Row, fromPlace *Place) {
	row := c.edit(i)
	row.Flags |= from.Flags & Forgiven
	place := *c.book.placeOf(row)
	if from.hasBetterFigures(row) {
		row.Cost, row.Usage, row.Source, row.Guess = from.Cost, from.Usage, from.Source, 0
		row.Flags = row.Flags&^(Truncated|Sums) | from.Flags&Truncated | HasUsage | Pays
		place.Model = cmp.Or(place.Model, fromPlace.Model)
		if row.Node != 0 {
			c.Tree.GiveUsage(row.Node, row.is(Auxiliary))
		}
	}
	session := fromPlace.Payer()
	if !tracetree.SameSession(session, place.Payer()) && !session.IsTraceID() {
		place.Lent = tracetree.BestKey(place.Lent, session)
	}
	place.Resource = place.Resource.Over(fromPlace.Labels).Over(fromPlace.Root).Over(fromPlace.Resource)
	row.Place = c.book.placeFor(&place)
	c.noteTaken(i, session)
}

func (r *Row) hasBetterFigures(than *Row) bool {
	switch {
	case !r.is(Pays):
		return false
	case !than.is(HasUsage):
		return true
	case r.is(Truncated) || than.is(Truncated):
		return !r.is(Truncated)
	case r.Source.Guessed() != than.Source.Guessed():
		return than.Source.Guessed()
	case r.is(Proxied) != than.is(Proxied):
		return r.is(Proxied)
	}
	return than.isLongerThan(r)
}

// noteTaken has a session told that a call of its own is another's, so that what it has reported can follow.
func (c *Clerk) noteTaken(i int, from *tracetree.Key) {
	switch to := c.book.placeOf(&c.book.Rows[i]).Payer(); {
	case tracetree.SameSession(from, to):
	case i < c.known:
		c.emit(from, to, nil)
	case c.takenFrom == nil:
		c.takenFrom = map[int]*tracetree.Key{i: from}
	default:
		c.takenFrom[i] = from
	}
}
