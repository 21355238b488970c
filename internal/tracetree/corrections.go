package tracetree

import "github.com/otel-runguard/runguard/internal/detect"

// Correction is for a model call of an earlier batch. It is to take From's figures, or if that is nil to be disowned.
type Correction struct {
	Call detect.SpanRef
	From *Span
}

// Correct takes back the cost of a call that another collector or trace has counted, or gives it its duplicate's figures.
func (b *Builder) Correct(t *Tree, c Correction) {
	n := t.find(c.Call.Span)
	if !t.Nodes[n].is(recorded) {
		return
	}
	b.Tree, b.time, b.origin, b.outbid = t, 0, nil, b.outbid[:0]
	if c.From == nil {
		t.edit(n).Below |= callCounts &^ countsQuotes
		b.recount(n)
	} else if t.Nodes[n].Bill != nil {
		b.amend(n, c.From)
	}
	b.endTurns()
}

func (b *Builder) amend(n Ref, from *Span) {
	usage := countsUsage
	if b.time = from.End; from.Auxiliary {
		usage = countsSideUsage
	}
	// The runs' totals go first, so that the call never counts twice.
	b.raise(b.Nodes[n].Parent, usage|countsAnyUsage)
	for _, above := range b.outbid {
		b.recount(above)
	}
	from.Metered = b.revise(n, func(n *Node) {
		n.Offers = n.Offers&^usageCounts | usage
		n.Cost, n.InputTokens, n.OutputTokens = from.Price, from.Usage.Input, from.Usage.Output
		n.Bill.Owed, n.Bill.Source, n.Bill.Truncated = nil, from.Source, false
	})
	b.meter(&from.Metered)
}
