package tracetree

import (
	"cmp"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/otel-runguard/runguard/internal/pricing"
)

// Bill is what a model call's node keeps, to tell whether another span is the same call, and to estimate one.
type Bill struct {
	Start, End int64
	// Owed is set on a call that did not say what it used.
	Owed *Owed
	// Recorder, Response and Agent are digests, or zero.
	Recorder, Response, Agent uint32
	// Fresh is the input tokens that were not cached, which is all that some instrumentations count.
	Fresh      int32
	Attributes int32
	// SameAs is the node that stands for this call, if a span beside it does.
	SameAs    Ref
	Source    pricing.Source
	Truncated bool
}

// Owed is a guess at a call that needs no other call of its trace. It is never changed.
type Owed struct {
	Cost          pricing.Nanos
	Input, Output int64
	// Size is the input tokens that the call's own messages come to.
	Size int64
}

// openBill is part of linking a model call.
func (b *Builder) openBill(span *Span) {
	bill := new(Bill)
	bill.describe(span)
	if span.Unmetered {
		bill.Owed = &Owed{span.Price, span.Guess.Input, span.Guess.Output, int64(span.GuessedInput)}
	}
	b.Nodes[span.node].Bill = bill
	b.Nodes[span.node].SetName(span.Model)
	b.listCall(span.node)
}

func (b *Bill) describe(span *Span) {
	b.Start, b.End, b.Attributes, b.Source, b.Truncated = span.Start, span.End, span.Attributes, span.Source, span.Truncated
	b.Recorder, b.Response, b.Agent = short(uint64(span.Recorder)), short(uint64(span.Response)), short(xxh3.HashString(span.Agent))
	b.Fresh = int32(span.Usage.Input - span.Usage.CacheRead - span.Usage.CacheWrite) //nolint:gosec // A call's tokens are bounded.
}

// short keeps zero for none.
func short(digest uint64) uint32 { return uint32(digest>>32) | uint32(min(digest, 1)) }

func (t *Tree) listCall(n Ref) {
	bill := t.Nodes[n].Bill
	if len(t.calls) > 0 {
		t.manyRecorders = t.manyRecorders || bill.Recorder != t.Nodes[t.calls[0]].Bill.Recorder
	}
	t.owes = t.owes || bill.Owed != nil
	t.calls = slices.Insert(t.calls, t.placeOfCall(n), n)
}

// placeOfCall returns where a call is in Tree.calls, or would go.
func (t *Tree) placeOfCall(n Ref) int {
	at, _ := slices.BinarySearchFunc(t.calls, &t.Nodes[n], func(other Ref, self *Node) int {
		return cmp.Or(cmp.Compare(t.Nodes[other].Bill.End, self.Bill.End), cmp.Compare(t.Nodes[other].ID, self.ID))
	})
	return at
}

// offered returns what n counts once it has been recorded.
func (n *Node) offered() Counts {
	if n.Offers&n.Below&countsAnyUsage != 0 {
		return 0 // It only sums up what is beneath it.
	}
	return n.Offers &^ n.Below
}

// isCall reports whether n is the span by which its model call is counted.
func (n *Node) isCall() bool { return n.offered()&(countsCall|countsSideCall) != 0 }

// revise changes a node's figures, or what it offers. It returns what that adds to the totals.
func (b *Builder) revise(n Ref, change func(*Node)) pricing.Totals {
	self := b.edit(n)
	before := self.tally()
	if change(self); !self.is(recorded) {
		return pricing.Totals{}
	}
	self.Counted = self.offered()
	difference := self.tally().minus(before)
	if difference == (Tally{}) {
		return pricing.Totals{}
	}
	withdrawn := pricing.Totals{}.Minus(difference.Totals).AtLeast(pricing.Totals{})
	withdrawn.Add(b.credit())
	b.setCredit(withdrawn)
	if i := b.findGroup(new(b.resolve(n))); i >= 0 {
		b.Groups[i].Tally.add(&difference)
		b.spend(&b.Groups[i])
	}
	b.charge(n, difference.Totals)
	return difference.Totals.AtLeast(pricing.Totals{})
}
