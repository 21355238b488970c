package tracetree

import (
	"cmp"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
)

// path sums up the spans from a node, itself included, up to but not including
// top. Paths are joined and shortened as in union-find, so a look-up costs
// about the same however deep the tree is and in whatever order it arrived.
type path struct {
	key    *Key
	labels *Labels
	top    Ref
	// level counts the GenAI spans, and depth the runs.
	level, depth int32
	// run is the innermost run and turn the outermost.
	run, turn Ref
	// first and last are the innermost and outermost GenAI spans.
	first, last Ref
	// nearKeyed and farKeyed are the innermost and outermost spans with a key.
	nearKeyed, farKeyed Ref
	// firstEnded is the span that ended first, of those up to nearKeyed.
	firstEnded Ref
	// job is set once the key and the turn are a job's, which nothing further out can change.
	job bool
}

// holder returns the node whose run the path's start belongs to.
func (p *path) holder() Ref {
	if p.run != 0 {
		return p.run
	}
	return p.top
}

// turnNode returns the node that stands for the path's turn.
func (p *path) turnNode() Ref {
	if p.turn != 0 {
		return p.turn
	}
	return p.top
}

// Arrival says what a tree made of a span.
type Arrival uint8

const (
	// Linked spans are new.
	Linked Arrival = iota
	// LinkedAsRoot is Linked, for a span that claimed to be its own ancestor.
	LinkedAsRoot
	// Resent spans have been seen before.
	Resent
)

func (b *Builder) link(span *Span) Arrival {
	n := b.find(span.ID)
	if b.HadEarlier(span.ID) || b.Nodes[n].is(arrived) {
		return Resent
	}
	if n == 0 {
		n = b.add(span.ID)
	} else {
		b.adopted = append(b.adopted, n)
	}
	span.node = n
	b.weigh(span)

	self := b.edit(n)
	self.Kind, self.origin, self.Offers = span.Kind, b.keepOrigin(span.Origin), offers(span)
	switch span.Kind {
	case genai.Run:
		self.SetName(span.Agent)
	case genai.ToolCall:
		self.SetName(span.Tool.Name)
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
	arrival := b.attach(n, span.Link())
	if parent := b.Nodes[n].Parent; span.FailsParent && parent != 0 {
		b.edit(parent).Flags |= failedBeneath
	}
	return arrival
}

// attach makes n arrive under its parent, or as a root if that would close a circle.
func (b *Builder) attach(n Ref, link Link) (arrival Arrival) {
	var parent Ref
	if link.Parent != 0 {
		parent = b.find(link.Parent)
		if parent == 0 {
			parent = b.add(link.Parent)
			b.awaited = append(b.awaited, parent)
		}
		b.branch(parent)
	}
	if b.above(parent).top == n {
		parent, arrival = 0, LinkedAsRoot
	}
	self := b.edit(n)
	self.Parent, self.Key, self.Labels = parent, link.Key, link.Labels
	self.Start, self.End = link.Start, link.End
	self.Flags |= arrived
	if link.Parent == 0 && !b.Rooted {
		b.Rooted, b.rooted = true, true
		b.RootKey, b.RootLabels = link.Key, link.Labels.forBudgets()
	}
	if self.Branch != nil {
		self.path.start(self, n)
	}
	b.raise(parent, self.hidesAbove())
	return arrival
}

// linkAwaited looks for new parents among the ordinary spans that came earlier.
func (b *Builder) linkAwaited() {
	for i := 0; i < len(b.awaited) && !b.overfull(); i++ {
		if n := b.awaited[i]; !b.Nodes[n].is(arrived) {
			if link, found := b.Links.Get(b.ID, b.Nodes[n].ID); found {
				b.adopted = append(b.adopted, n)
				b.attach(n, link)
			}
		}
	}
}

// start makes p the path of n alone.
func (p *path) start(self *Node, n Ref) {
	*p = path{}
	if !self.is(arrived) {
		p.top = n
		return
	}
	p.key, p.labels, p.top = self.Key, self.Labels.forBudgets(), self.Parent
	if self.Key != nil {
		p.nearKeyed, p.farKeyed = n, n
	}
	if self.End != 0 {
		p.firstEnded = n
	}
	if self.Kind != genai.Other {
		p.level, p.first, p.last = 1, n, n
	}
	if self.Kind == genai.Run {
		p.depth, p.run, p.turn = 1, n, n
	}
}

// resolve returns the path from n to the first ancestor that has not arrived, which may be n.
func (t *Tree) resolve(n Ref) (p path) {
	p.start(&t.Nodes[n], n)
	t.complete(&p)
	return p
}

// above is resolve for a node that is some span's parent. The path is for reading only.
func (t *Tree) above(parent Ref) *path {
	if parent == 0 {
		return &noPath
	}
	p := &t.branch(parent).path
	t.complete(p)
	return p
}

var noPath path

// complete adds the ancestors that have arrived. Recursion is bounded by the size of a tree.
func (t *Tree) complete(p *path) {
	if t.Nodes[p.top].is(arrived) {
		t.extend(p, t.above(p.top))
	}
}

// Within reports whether span is one of the run's own, and not a sub-agent's.
func (t *Tree) Within(span, run detect.SpanRef) bool {
	return span.Trace == t.ID && t.Nodes[t.resolve(t.find(span.Span)).run].ID == run.Span
}

func (t *Tree) extend(p, outer *path) {
	p.job = p.job || t.startsJob(p, outer)
	if !p.job {
		p.key, p.turn, p.job = BestKey(p.key, outer.key), cmp.Or(outer.turn, p.turn), outer.job
	}
	if p.nearKeyed == 0 {
		p.nearKeyed, p.firstEnded = outer.nearKeyed, t.endedFirst(p.firstEnded, outer.firstEnded)
	}
	p.farKeyed = cmp.Or(outer.farKeyed, p.farKeyed)
	p.top, p.labels = outer.top, p.labels.Over(outer.labels)
	p.depth, p.level = p.depth+outer.depth, p.level+outer.level
	if t.servesRemoteCall(p.last) && t.callsRemoteAgent(outer.first) {
		p.depth--
	}
	p.run, p.first, p.last = cmp.Or(p.run, outer.run), cmp.Or(p.first, outer.first), cmp.Or(outer.last, p.last)
}

// startsJob reports whether the path's outermost key is one that the app chose for work which began after a
// span above it had ended. Nobody waits for such work, so it is no part of its caller's session.
func (t *Tree) startsJob(p, outer *path) bool {
	keyed, above := &t.Nodes[p.farKeyed], &t.Nodes[outer.firstEnded]
	return outer.firstEnded != 0 && keyed.Key != nil && keyed.Key.Chosen && keyed.Start > above.End+clockGrain &&
		!SameSession(keyed.Key, t.Nodes[outer.nearKeyed].Key)
}

func (t *Tree) endedFirst(a, b Ref) Ref {
	if a == 0 || b != 0 && t.Nodes[b].End < t.Nodes[a].End {
		return b
	}
	return a
}

// A remote agent's client span, and a run with no other GenAI span between them, are one run.
func (t *Tree) callsRemoteAgent(n Ref) bool {
	return t.Nodes[n].Kind == genai.Run && t.Nodes[n].is(remote)
}

func (t *Tree) servesRemoteCall(n Ref) bool {
	return t.Nodes[n].Kind == genai.Run && !t.Nodes[n].is(remote)
}
