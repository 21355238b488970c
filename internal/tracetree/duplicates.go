package tracetree

import (
	"cmp"
	"slices"
	"time"

	"github.com/otel-runguard/runguard/internal/pricing"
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
)

// findDuplicate looks for the duplicate of a linked model call. It returns what that adds to calls already recorded.
func (b *Builder) findDuplicate(n Ref) pricing.Totals {
	if !b.manyRecorders || !b.Nodes[n].isCall() {
		return pricing.Totals{}
	}
	at := b.placeOfCall(n)
	near := b.calls[max(0, at-duplicateReach):min(len(b.calls), at+duplicateReach+1)]
	var duplicate Ref
	for _, other := range near {
		if b.areDuplicates(n, other) && b.mayPair(n, other, near) && (duplicate == 0 || b.hasFewerChances(other, duplicate, n)) {
			duplicate = other
		}
	}
	if duplicate == 0 {
		return pricing.Totals{}
	}
	kept, dropped := n, duplicate
	if b.isLonger(duplicate, n) {
		kept, dropped = duplicate, n
	}
	for _, other := range near {
		if other == dropped || b.Nodes[other].Bill.SameAs == dropped {
			b.edit(other).Bill.SameAs = kept
		}
	}
	// The tool calls in the messages of the one that came first may have been told of already.
	b.edit(n).Below |= b.Nodes[duplicate].offered() & countsQuotes
	return b.merge(kept, dropped)
}

func (t *Tree) areDuplicates(a, b Ref) bool {
	x, y := &t.Nodes[a], &t.Nodes[b]
	if x.Bill.Recorder == y.Bill.Recorder || !x.Bill.overlaps(y.Bill) || !y.isCall() {
		return false
	}
	return isSameCall(x.sighting(), y.sighting())
}

// sighting is one span's account of a model call.
type sighting struct {
	Bill
	model         string
	input, output int64
	// whole is set if the span has all of its usage, and aside if it failed or is auxiliary.
	whole, aside bool
}

func (n *Node) sighting() *sighting {
	whole := n.Offers&usageCounts != 0 && !n.Bill.Truncated
	return &sighting{*n.Bill, n.Name(), n.InputTokens, n.OutputTokens, whole, n.Offers&countsSideCall != 0}
}

// isSameCall judges two spans that overlap in time, from different instrumentations.
func isSameCall(x, y *sighting) bool {
	switch {
	case x.aside != y.aside:
		return false
	case x.Response != 0 && y.Response != 0:
		return x.Response == y.Response
	case !x.holds(&y.Bill) && !y.holds(&x.Bill):
		return false
	case x.whole && y.whole:
		// A gateway may know the model by another name.
		return x.output == y.output && (x.input == y.input || x.Fresh == y.Fresh)
	}
	return pricing.SameModel(x.model, y.model)
}

func (b *Bill) overlaps(o *Bill) bool { return b.Start <= o.End && o.Start <= b.End }

func (b *Bill) holds(inner *Bill) bool {
	slack := min(clockSlack, (inner.End-inner.Start)/4)
	return b.Start-slack <= inner.Start && inner.End <= b.End+slack
}

// mayPair is false if either call already has a span from the other's instrumentation, as parallel calls will.
func (t *Tree) mayPair(a, b Ref, near []Ref) bool {
	has := func(call, from Ref) bool {
		return slices.ContainsFunc(near, func(n Ref) bool {
			bill := t.Nodes[n].Bill
			// A span directly above is the same call, even from the same instrumentation.
			return bill.SameAs == call && bill.Recorder == t.Nodes[from].Bill.Recorder && t.above(t.Nodes[from].Parent).first != n
		})
	}
	return !has(a, b) && !has(b, a)
}

// hasFewerChances chooses between two equal calls that could be n's duplicate, so that the other's own may still find it.
func (t *Tree) hasFewerChances(a, b, n Ref) bool {
	if t.isLonger(a, n) {
		return t.Nodes[a].Bill.Start > t.Nodes[b].Bill.Start
	}
	return t.Nodes[a].Bill.Start < t.Nodes[b].Bill.Start
}

func (t *Tree) isLonger(a, b Ref) bool {
	x, y := &t.Nodes[a], &t.Nodes[b]
	return cmp.Or(cmp.Compare(x.Bill.End-x.Bill.Start, y.Bill.End-y.Bill.Start), cmp.Compare(x.ID, y.ID)) > 0
}

func (b *Builder) merge(kept, dropped Ref) (added pricing.Totals) {
	from := b.Nodes[dropped]
	b.revise(dropped, func(n *Node) { n.Below |= callCounts&^countsQuotes | countsAnyUsage })
	usage := from.offered() & usageCounts
	if usage == 0 || from.Bill.Truncated && b.Nodes[kept].Offers&usageCounts != 0 {
		return added
	}
	added = b.revise(kept, func(n *Node) {
		n.Offers = n.Offers&^usageCounts | usage
		n.Cost, n.InputTokens, n.OutputTokens = from.Cost, from.InputTokens, from.OutputTokens
		n.Bill.Owed, n.Bill.Fresh, n.Bill.Source, n.Bill.Truncated = nil, from.Bill.Fresh, from.Bill.Source, from.Bill.Truncated
	})
	b.raise(b.Nodes[kept].Parent, b.Nodes[kept].hidesAbove())
	return added
}
