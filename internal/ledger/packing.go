package ledger

import (
	"github.com/otel-runguard/runguard/internal/compact"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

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
