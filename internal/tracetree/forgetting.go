package tracetree

import "github.com/otel-runguard/runguard/internal/detect"

// maxRecalled bounds the awaited spans that are remembered of a forgotten tree.
const maxRecalled = 8

// shadow is the trace under which Links has those spans, as the parents of links 0, 1, 2 and so on.
func shadow(trace detect.TraceID) detect.TraceID {
	for i := range trace {
		trace[i] = ^trace[i]
	}
	return trace
}

// Forget notes, of a tree that is about to be lost, the awaited spans with usage beneath them.
// The totals of a run at or above one of those would count that usage again.
func (b *Builder) Forget(t *Tree) {
	notes := make([]Ordinary, 0, maxRecalled)
	for i := len(t.Nodes) - 1; i > 0 && len(notes) < maxRecalled; i-- {
		if n := &t.Nodes[i]; !n.is(arrived) && n.Below&countsAnyUsage != 0 {
			notes = append(notes, Ordinary{Trace: shadow(t.ID), ID: uint64(len(notes)), Link: Link{Parent: n.ID}})
		}
	}
	b.Links.Put(notes)
}

// recallForgotten has a new tree wait for the spans that Forget noted.
func (b *Builder) recallForgotten() {
	for i := range uint64(maxRecalled) {
		note, found := b.Links.Get(shadow(b.ID), i)
		if !found {
			return
		}
		if b.find(note.Parent) == 0 && note.Parent != 0 {
			n := b.add(note.Parent)
			b.branch(n)
			b.Nodes[n].Below, b.awaited = countsAnyUsage, append(b.awaited, n)
		}
	}
}
