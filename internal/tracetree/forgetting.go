package tracetree

import "github.com/otel-runguard/runguard/internal/pricing"

// forgottenMark is the id of the link whose Parent is a forgotten tree's CountedUntil. No span has this id.
const forgottenMark = 0

// countedUntil returns the CountedUntil of a tree that would follow this one.
func (t *Tree) countedUntil() int64 {
	until := t.CountedUntil
	for i := range t.Groups {
		g := &t.Groups[i]
		used := pricing.Totals{Cost: g.Tally.Totals.Cost, InputTokens: g.Tally.Totals.InputTokens, OutputTokens: g.Tally.Totals.OutputTokens}
		if g.Top != 0 && used != (pricing.Totals{}) {
			until = max(until, g.End)
		}
	}
	return until
}

// Forget notes a tree that is about to be lost, in case its calls still wait for their run.
func (b *Builder) Forget(t *Tree) {
	if until := t.countedUntil(); until > 0 {
		b.Links.Put([]Ordinary{{Trace: t.ID, ID: forgottenMark, Link: Link{Parent: uint64(until)}}})
	}
}

// recallForgotten makes a new tree carry on from one that was forgotten, as from one that was full.
func (b *Builder) recallForgotten() {
	if len(b.Nodes) > 1 {
		return
	}
	if mark, forgotten := b.Links.Get(b.ID, forgottenMark); forgotten {
		b.CountedUntil = max(b.CountedUntil, int64(mark.Parent)) //nolint:gosec // It was a time.
	}
}
