package session

import (
	"errors"
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
)

var errInconsistent = errors.New("the record contradicts itself")

// Restore checks a decoded trace, and rebuilds what is not stored.
func (t *Trace) Restore() error {
	if len(t.Nodes) == 0 || len(t.Shares) == 0 || t.Nodes[0].Flags != 0 || !t.refsInRange() || t.hasCircle() {
		return errInconsistent
	}
	for i := range t.Nodes {
		n := &t.Nodes[i]
		n.path, n.Shares = ownPath(n, ref(i)), 0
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
			t.work.adopted = append(t.work.adopted, ref(i))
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
			ok = ok && !slices.ContainsFunc(n.Run.Replies, func(r reply) bool { return !nodes(r.Node) }) &&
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

// Check refuses a decoded session that the rules could not read.
func (s *Session) Check() error {
	if s.Key == nil || s.Key.Hash != HashKey(s.Key.Scope, s.Key.ID) || slices.Contains(s.Others, nil) {
		return errInconsistent
	}
	err := s.Own.Check()
	for _, part := range s.Others {
		err = errors.Join(err, part.Check())
	}
	return err
}

// Check refuses a decoded part that the rules could not read.
func (p *Part) Check() error {
	if slices.ContainsFunc(p.Turns, func(t detect.Turn) bool { return t.Count <= 0 }) {
		return errInconsistent
	}
	for i := range p.Endings {
		if slices.ContainsFunc(p.Endings[i].Failures, func(f detect.Failure) bool { return f.Invalid == nil }) {
			return errInconsistent
		}
	}
	return nil
}

// Check refuses a decoded record that the rules could not read.
func (h *ToolHealth) Check() error {
	if slices.Contains(h.Others, nil) {
		return errInconsistent
	}
	return nil
}
