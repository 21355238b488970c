package ledger

import (
	"errors"
	"slices"

	"github.com/otel-runguard/runguard/internal/compact"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// PageRows is how many rows are saved together.
const PageRows = 256

// Pages returns how many pages of rows the book has.
func (b *Book) Pages() int { return (len(b.Rows) + PageRows - 1) / PageRows }

// Edited reports whether a page has changed since Saved.
func (b *Book) Edited(page int) bool { return b.saved < min(len(b.Rows), (page+1)*PageRows) }

// Saved marks every page as unchanged.
func (b *Book) Saved() { b.saved = len(b.Rows) }

var errUnsound = errors.New("the ledger contradicts its trace")

// Restore checks a book whose exported fields were loaded, and rebuilds the rest.
func (b *Book) Restore(tree *tracetree.Tree) error {
	if slices.ContainsFunc(b.Places, func(p *Place) bool { return p == nil || !tree.RestoreSeat(&p.Seat) || p.Lent != nil && !p.Lent.Sound() }) {
		return errUnsound
	}
	within := func(i int32, length int) bool { return i >= 0 && int(i) < length }
	hasRow := make([]bool, len(tree.Nodes))
	for i := range b.Rows {
		row := &b.Rows[i]
		if !within(row.Node, len(tree.Nodes)) || !within(row.Place, len(b.Places)) || !within(row.Guess, len(b.Guesses)+1) ||
			!within(row.SameAs, len(b.Rows)+1) || row.Source >= pricing.Sources || row.Flags >= changed {
			return errUnsound
		}
		hasRow[row.Node] = true
		b.note(i)
	}
	for n := range tree.Nodes {
		if tree.Billable(tracetree.Ref(n)) && !hasRow[n] {
			return errUnsound
		}
	}
	return nil
}

// Unpack returns a copy of the book that was packed with a tree.
func Unpack(c *compact.Codec, tree *tracetree.Tree) *Book {
	b := &Book{}
	b.Pack(c)
	for _, place := range b.Places {
		tree.RestoreSeat(&place.Seat)
	}
	for i := range b.Rows {
		b.note(i)
	}
	return b
}

// Pack writes the book.
func (b *Book) Pack(c *compact.Codec) {
	compact.List(c, &b.Places, func(place **Place) {
		if c.Reading() {
			*place = new(Place)
		}
		(*place).pack(c)
	})
	compact.List(c, &b.Rows, func(row *Row) { row.pack(c) })
	compact.List(c, &b.Guesses, func(g *Guess) {
		compact.Numbers(c, &g.Cost)
		compact.Numbers(c, &g.Input, &g.Output, &g.Size)
	})
	compact.Pointer(c, &b.Credit, func(credit *pricing.Totals) { credit.Pack(c) })
}

func (p *Place) pack(c *compact.Codec) {
	c.Texts(&p.Service, &p.Model, &p.OwnAgent)
	p.Pack(c)
	tracetree.PackLabels(c, &p.Resource)
	tracetree.PackKeys(c, &p.Lent)
	compact.Numbers(c, &p.KeptBy.Span)
	if p.KeptBy.Span != 0 {
		trace := string(p.KeptBy.Trace[:])
		c.Texts(&trace)
		copy(p.KeptBy.Trace[:], trace)
	}
}

// pack has the fields that are mostly zero stand together.
func (r *Row) pack(c *compact.Codec) {
	compact.Numbers(c, &r.Span, &r.Response)
	c.Times(&r.Start, &r.End)
	compact.Numbers(c, &r.Entered)
	compact.Numbers(c, &r.Cost, &r.ForgivenPart)
	compact.Numbers(c, &r.Flags)
	compact.Numbers(c, &r.Source)
	compact.Numbers(c, &r.Recorder, &r.Agent)
	compact.Numbers(c, &r.Usage.Input, &r.Usage.Output, &r.Usage.CacheRead, &r.Usage.CacheWrite, &r.Usage.CacheWriteHour)
	compact.Numbers(c, &r.Guess, &r.SameAs, &r.Place, &r.Node, &r.Calls, &r.Attributes)
}
