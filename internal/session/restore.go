package session

import (
	"errors"
	"math"
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
)

const (
	// longestList is well above any window that can be configured. The rules are quadratic in these lists.
	longestList = 4096
	// mostTurns keeps a count of turns from overflowing.
	mostTurns = 1 << 30
)

var errInconsistent = errors.New("the record contradicts itself")

// Restore checks a decoded trace, and rebuilds what is not stored.
func (t *Trace) Restore() error {
	if t.ID == (detect.TraceID{}) || len(t.Nodes) == 0 || len(t.Shares) == 0 || t.Nodes[0].Flags != 0 || t.Shares[0] != (share{}) ||
		t.ExtraBytes < 0 || t.ExtraBytes > math.MaxInt32 || !t.refsInRange() || t.hasCircle() || !t.internKeys() {
		return errInconsistent
	}
	for i := range t.Nodes {
		n := &t.Nodes[i]
		n.path = ownPath(n, ref(i))
	}
	for i := shareRef(1); int(i) < len(t.Shares); i++ {
		if sh := &t.Shares[i]; !sh.live() {
			sh.Next, t.freeShares = t.freeShares, i
		} else if sh.Home == nil {
			return errInconsistent
		} else {
			t.enlist(i)
		}
	}
	// A trace saved in the middle of a batch has work left over.
	for i := range t.Nodes {
		if n := &t.Nodes[i]; n.Flags&arrived != 0 && n.Shares != 0 {
			t.work().adopted = append(t.work().adopted, ref(i))
		}
	}
	t.Unended = slices.DeleteFunc(t.Unended, func(n ref) bool { return t.Nodes[n].Run == nil || len(t.Nodes[n].Run.Replies) == 0 })
	return nil
}

func (t *Trace) refsInRange() bool {
	nodes := func(refs ...ref) bool {
		return !slices.ContainsFunc(refs, func(n ref) bool { return n < 0 || int(n) >= len(t.Nodes) })
	}
	lender := func(i shareRef) bool { return i >= 0 && int(i) < len(t.Shares) }
	ok := nodes(t.Unended...) && lender(t.Lender)
	for i := range t.Shares {
		ok = ok && nodes(t.Shares[i].Top, t.Shares[i].Turn, t.Shares[i].Last)
	}
	for i := range t.Nodes {
		n := &t.Nodes[i]
		ok = ok && nodes(n.Parent, n.Deepest) && lender(n.Lender)
		if n.Run != nil {
			ok = ok && max(len(n.Run.Replies), len(n.Run.Calls), len(n.Run.Failures)) <= longestList &&
				!slices.ContainsFunc(n.Run.Replies, func(r reply) bool { return !nodes(r.Node) }) &&
				!slices.ContainsFunc(n.Run.Failures, func(f failure) bool { return !nodes(f.Node) || f.Invalid == nil })
		}
	}
	return ok
}

func (t *Trace) hasCircle() bool {
	walk := make([]int, len(t.Nodes))
	for start := 1; start < len(t.Nodes); start++ {
		n := ref(start)
		for ; t.Nodes[n].Flags&arrived != 0 && walk[n] == 0; n = t.Nodes[n].Parent {
			walk[n] = start
		}
		if walk[n] == start {
			return true
		}
	}
	return false
}

// internKeys makes equal keys one again, and reports whether all are sound.
func (t *Trace) internKeys() bool {
	seen, sound := map[Key]*Key{}, true
	intern := func(key **Key) {
		if *key == nil {
			return
		}
		if same := seen[**key]; same != nil {
			*key = same
			return
		}
		seen[**key], sound = *key, sound && (*key).sound()
	}
	intern(&t.Fallback)
	for i := range t.Nodes {
		intern(&t.Nodes[i].Key)
	}
	for i := range t.Shares {
		intern(&t.Shares[i].Key)
		intern(&t.Shares[i].Home)
	}
	return sound
}

func (k *Key) sound() bool { return k != nil && k.Hash == HashKey(k.Scope, k.ID) }

// Check refuses a decoded session that the rules could not read.
func (s *Session) Check() error {
	if !s.Key.sound() || !soundParts(&s.Own, s.Others) {
		return errInconsistent
	}
	return nil
}

// Check refuses a decoded record that the rules could not read.
func (h *ToolHealth) Check() error {
	if !soundParts(&h.Own, h.Others) {
		return errInconsistent
	}
	return nil
}

func soundParts[P interface {
	versioned
	sound() bool
}](own P, others []P) bool {
	for i, part := range others {
		if !part.sound() || part.version().Writer == own.version().Writer || i > 0 && part.version().Writer <= others[i-1].version().Writer {
			return false
		}
	}
	return own.sound() && len(others) <= MaxWriters
}

func (p *Part) sound() bool {
	if p == nil || max(len(p.Calls), len(p.Turns), len(p.Endings)) > longestList {
		return false
	}
	var turns int64
	for _, turn := range p.Turns {
		if turns += int64(turn.Count); turn.Count <= 0 || turns > mostTurns {
			return false
		}
	}
	return !slices.ContainsFunc(p.Endings, func(e ending) bool {
		return len(e.Failures) > longestList || slices.ContainsFunc(e.Failures, func(f detect.Failure) bool { return f.Invalid == nil })
	})
}

func (p *HealthPart) sound() bool { return p != nil && len(p.Streak) <= longestList }
