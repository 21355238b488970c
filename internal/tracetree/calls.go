package tracetree

import "github.com/otel-runguard/runguard/internal/pricing"

// The tree knows which of some nested spans stands for a model call. The ledger knows which
// spans beside each other are one call, and what each costs. Here they tell each other.

// Billable reports whether a span is a model call, or a run with usage of its own.
func (t *Tree) Billable(n Ref) bool { return t.Nodes[n].Offers&(callCounts|usageCounts) != 0 }

// StandsFor reports whether a span counts as its model call, and whether its usage counts.
func (t *Tree) StandsFor(n Ref) (call, usage bool) {
	offered := t.Nodes[n].offered()
	return offered&(countsCall|countsSideCall) != 0, offered&usageCounts != 0
}

// Outer returns the nearest GenAI span above n, or zero.
func (t *Tree) Outer(n Ref) Ref { return t.above(t.Nodes[n].Parent).first }

// Disown says that another span stands for n's call. sameAs is that span, if it is in this tree.
func (b *Builder) Disown(n, sameAs Ref) {
	b.edit(n).SameAs = sameAs
	b.revise(n, b.Nodes[n].Offers, b.Nodes[n].Below|callCounts&^countsQuotes|countsAnyUsage)
}

// GiveUsage says that n's call has the usage of another span.
func (b *Builder) GiveUsage(n Ref, auxiliary bool) {
	usage := countsUsage
	if auxiliary {
		usage = countsSideUsage
	}
	b.revise(n, b.Nodes[n].Offers&^usageCounts|usage, b.Nodes[n].Below)
}

// ShareQuotes keeps a new span from telling again of the tool calls that an earlier span for the same call has told of.
func (b *Builder) ShareQuotes(n Ref, other *Tree, earlier Ref) {
	if other.Nodes[earlier].offered()&countsQuotes != 0 || other != b.Tree && other.ToolsWithSpans != 0 {
		b.edit(n).Below |= countsQuotes
	}
}

func (b *Builder) revise(n Ref, offers, below Counts) {
	self := b.edit(n)
	self.Offers, self.Below = offers, below
	if self.is(recorded) {
		b.hidden = append(b.hidden, n)
	}
	b.raise(self.Parent, self.hidesAbove())
}

// AddCost adds to the cost of the turn that n is in.
func (b *Builder) AddCost(n Ref, cost pricing.Nanos) {
	var g *Group
	if len(b.coming) > 0 && b.coming[0].node == n {
		g = &b.Groups[b.coming[0].group]
	} else {
		g = b.groupOf(n)
	}
	if g != nil {
		g.Tally.add(Tally{Cost: cost})
		g.changed = true
	}
}
