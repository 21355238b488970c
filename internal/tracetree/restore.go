package tracetree

import (
	"errors"
	"math"
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
)

// LongestList is well above any window that can be configured. The rules are quadratic in these lists.
const LongestList = 4096

// EarlierPage is the page number that stands for Tree.Earlier.
const EarlierPage = maxPages - 1

// Pages returns how many pages of nodes the tree has.
func (t *Tree) Pages() int { return (len(t.Nodes) + PageNodes - 1) / PageNodes }

// Edited reports whether a page has changed since Saved.
func (t *Tree) Edited(page int) bool { return t.edited[page/64]&(1<<(page%64)) != 0 }

// Saved marks every page as unchanged.
func (t *Tree) Saved() { clear(t.edited[:]) }

// Restore checks a tree whose exported fields were loaded, and rebuilds the rest.
// All its pages count as edited.
func (t *Tree) Restore() error {
	if t.ID == (detect.TraceID{}) || len(t.Nodes) == 0 || t.Pages() > maxPages-2 || t.Nodes[0].Flags != 0 ||
		len(t.Asked) > maxAsked || t.ExtraBytes < 0 || t.ExtraBytes > math.MaxInt32 || !t.refsInRange() || t.hasCircle() || !t.rebuild() {
		return errors.New("the trace contradicts itself")
	}
	for page := range t.Pages() {
		t.editPage(page)
	}
	t.editPage(EarlierPage)
	return nil
}

// rebuild works out the fields that follow from the others, and reports whether the keys are sound.
func (t *Tree) rebuild() bool {
	if !t.internKeys() {
		return false
	}
	for i := range t.Nodes {
		if n := &t.Nodes[i]; n.Branch != nil {
			n.path.start(n, Ref(i))
			t.branches++
		}
	}
	for i := range t.Nodes {
		n := &t.Nodes[i]
		t.branch(n.Parent)
		if r := n.run(); r != nil {
			t.weighRun(r)
		}
	}
	t.Unended = slices.DeleteFunc(t.Unended, func(n Ref) bool { return t.Nodes[n].run() == nil || len(t.Nodes[n].Run.Replies) == 0 })
	t.nameTurns()
	t.refreshContexts(map[uint64]sessionInTrace{})
	return true
}

func (t *Tree) refsInRange() bool {
	nodes := func(refs ...Ref) bool {
		return !slices.ContainsFunc(refs, func(n Ref) bool { return n < 0 || int(n) >= len(t.Nodes) })
	}
	ok := nodes(t.Unended...)
	for i := range t.Groups {
		g := &t.Groups[i]
		ok = ok && nodes(g.Top, g.Turn, g.Outer, g.Last) && g.Last != 0 && g.Session != nil
	}
	for i := range t.Nodes {
		n := &t.Nodes[i]
		ok = ok && nodes(n.Parent, n.SameAs) && (n.Branch == nil || nodes(n.Deepest))
		if r := n.run(); r != nil {
			ok = ok && max(len(r.Replies), len(r.Calls), len(r.Failures)) <= LongestList &&
				!slices.ContainsFunc(r.Replies, func(r Reply) bool { return !nodes(r.Node) }) &&
				!slices.ContainsFunc(r.Failures, func(f Failure) bool { return !nodes(f.Node) || f.Invalid == nil })
		}
	}
	return ok
}

func (t *Tree) hasCircle() bool {
	walk := make([]int, len(t.Nodes))
	for start := 1; start < len(t.Nodes); start++ {
		n := Ref(start)
		for ; t.Nodes[n].is(arrived) && walk[n] == 0; n = t.Nodes[n].Parent {
			walk[n] = start
		}
		if walk[n] == start {
			return true
		}
	}
	return false
}

// internKeys makes equal keys one again, and reports whether all are sound.
func (t *Tree) internKeys() bool {
	seen, sound := map[Key]*Key{}, true
	intern := func(key **Key) {
		if *key == nil {
			return
		}
		if same := seen[**key]; same != nil {
			*key = same
			return
		}
		seen[**key] = *key
		sound = sound && (*key).Sound()
	}
	intern(&t.Fallback)
	intern(&t.RootKey)
	for i := range t.Nodes {
		intern(&t.Nodes[i].Key)
	}
	for i := range t.Groups {
		intern(&t.Groups[i].Key)
		intern(&t.Groups[i].Session)
	}
	return sound
}

// Sound reports whether a key that was loaded is what it claims to be.
func (k *Key) Sound() bool { return k != nil && k.Hash == HashKey(k.Scope, k.ID) }
