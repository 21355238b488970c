package session

import (
	"slices"

	"github.com/otel-runguard/runguard/internal/genai"
)

// path sums up the spans from a node, itself included, up to but not including
// top. Paths are joined and shortened as in union-find, so a look-up costs
// about the same however deep the tree is and in whatever order it arrived.
type path struct {
	key *Key
	top ref
	// depth counts the runs. run is the innermost and turn the outermost.
	depth     int32
	run, turn ref
	// first and last are the innermost and outermost GenAI spans.
	first, last ref
}

// holder returns the node whose run the path's start belongs to.
func (p path) holder() ref {
	if p.run != 0 {
		return p.run
	}
	return p.top
}

// branch returns the node that stands for the path's turn.
func (p path) branch() ref {
	if p.turn != 0 {
		return p.turn
	}
	return p.top
}

// LinkResult says what Link made of a span.
type LinkResult uint8

const (
	// Linked spans must be passed to Record.
	Linked LinkResult = iota
	// LinkedAsRoot is Linked, for a span that claimed to be its own ancestor.
	LinkedAsRoot
	// Resent spans have been seen before.
	Resent
)

// Link puts a span into the tree.
func (t *Trace) Link(span *Span) LinkResult {
	n := t.find(span.ID)
	if _, earlier := slices.BinarySearch(t.Earlier, span.ID); earlier || t.Nodes[n].Flags&arrived != 0 {
		return Resent
	}
	if n == 0 {
		n = t.add(span.ID)
	} else {
		t.work().adopted = append(t.work().adopted, n)
	}
	span.node = n
	t.work().unrecorded++
	t.quiet = false
	t.weigh(span)

	self := &t.Nodes[n]
	self.Kind, self.Key, self.origin, self.Offers = span.Kind, span.Key, span.Origin, t.offers(span)
	switch span.Kind {
	case genai.Run:
		self.Name = span.Agent
	case genai.ToolCall:
		self.Name = span.Tool.Name
	}
	if span.Remote {
		self.Flags |= remote
	}
	if span.Refused {
		self.Flags |= refused
	}
	if span.Kind == genai.Run && span.Gated && span.Depth == 1 {
		self.Flags |= knownTurn
	}
	if !t.attach(n, span.Parent) {
		return LinkedAsRoot
	}
	return Linked
}

// attach makes n arrive under its parent, or as a root if that would close a circle.
func (t *Trace) attach(n ref, parentID uint64) (ok bool) {
	var parent ref
	if parentID != 0 {
		if parent = t.find(parentID); parent == 0 {
			parent = t.add(parentID)
			t.work().awaited = append(t.work().awaited, parent)
		}
	}
	if ok = t.resolve(parent).top != n; !ok {
		parent = 0
	}
	self := &t.Nodes[n]
	self.Parent = parent
	self.Flags |= arrived
	self.path = ownPath(self, n)
	t.raise(parent, self.hidesAbove())
	return ok
}

// linkAwaited looks for new parents among the ordinary spans that came earlier.
func (t *Trace) linkAwaited(l Ledger) {
	for i := 0; i < len(t.work().awaited) && !t.overfull(); i++ {
		n := t.work().awaited[i]
		if t.Nodes[n].Flags&arrived != 0 {
			continue
		}
		if parent, key, found := l.Link(t.spanRef(n)); found {
			t.Nodes[n].Key = key
			t.work().adopted = append(t.work().adopted, n)
			t.attach(n, parent)
		}
	}
	t.work().awaited = t.work().awaited[:0]
}

func ownPath(self *node, n ref) path {
	p := path{key: self.Key, top: self.Parent}
	if self.Kind != genai.Other {
		p.first, p.last = n, n
	}
	if self.Kind == genai.Run {
		p.depth, p.run, p.turn = 1, n, n
	}
	return p
}

// resolve returns the path from n to the first ancestor that has not arrived, which may be n.
func (t *Trace) resolve(n ref) path {
	self := &t.Nodes[n]
	if self.Flags&arrived == 0 {
		return path{top: n}
	}
	// Recursion is bounded by the size of a trace.
	if t.Nodes[self.path.top].Flags&arrived != 0 {
		self.path = t.join(self.path, t.resolve(self.path.top))
	}
	return self.path
}

func (t *Trace) join(inner, outer path) path {
	joined := inner
	joined.top, joined.key, joined.depth = outer.top, BestKey(inner.key, outer.key), inner.depth+outer.depth
	if t.servesRemoteCall(inner.last) && t.callsRemoteAgent(outer.first) {
		joined.depth--
	}
	if inner.run == 0 {
		joined.run = outer.run
	}
	if outer.turn != 0 {
		joined.turn = outer.turn
	}
	if inner.first == 0 {
		joined.first = outer.first
	}
	if outer.last != 0 {
		joined.last = outer.last
	}
	return joined
}

// A remote agent's client span, and a run with no other GenAI span between them, are one run.
func (t *Trace) callsRemoteAgent(n ref) bool {
	return t.Nodes[n].Kind == genai.Run && t.Nodes[n].Flags&remote != 0
}

func (t *Trace) servesRemoteCall(n ref) bool {
	return t.Nodes[n].Kind == genai.Run && t.Nodes[n].Flags&remote == 0
}
