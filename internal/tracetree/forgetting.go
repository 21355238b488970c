package tracetree

// forgottenMark stands among a trace's links for its forgotten spans. No span has this id.
const forgottenMark = 0

// Forget notes a tree that is about to be lost while its calls wait for their run, whose totals must not count them again.
func (b *Builder) Forget(t *Tree) {
	if len(t.calls) > 0 && t.Waits() {
		b.Links.Put([]Ordinary{{Trace: t.ID, ID: forgottenMark}})
	}
}

// recallForgotten makes a new tree carry on from one that was forgotten, as from one that was full.
func (b *Builder) recallForgotten() {
	if len(b.Nodes) > 1 || b.Earlier != nil {
		return
	}
	if _, forgotten := b.Links.Get(b.ID, forgottenMark); forgotten {
		b.Earlier = []uint64{forgottenMark}
		b.editPage(EarlierPage)
	}
}
