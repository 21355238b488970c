package tracetree

import (
	"cmp"
	"slices"

	"github.com/otel-runguard/runguard/internal/compact"
)

// Seat is where a span sits in its trace, as far as its ancestors have come. It needs
// no tree to stay true, so it can go on waiting in the one that follows its own.
type Seat struct {
	Session *Key
	// Key and Labels are the best on the span and those ancestors.
	Key    *Key
	Labels *Labels
	// Root has the labels of the trace's root, which is above the span even if one between them never comes.
	Root *Labels
	// Agent names the innermost run.
	Agent string
	// Awaits is the id of the first ancestor that has not come, or zero.
	Awaits uint64
	// Node is the span's, or zero if that was in an earlier tree.
	Node Ref
	Job  bool

	top, turn Ref
}

// SharedWith reports whether whatever comes later applies to the two seats alike.
func (s *Seat) SharedWith(o *Seat) bool {
	return s.Awaits == o.Awaits && s.turn == o.turn && s.Job == o.Job && (s.Node == 0) == (o.Node == 0) &&
		SameSession(s.Session, o.Session) && sameKey(s.Key, o.Key) && s.Labels.Equal(o.Labels) && s.Root.Equal(o.Root) && s.Agent == o.Agent
}

// SeatOfSpan returns the seat of a span that was just linked.
func (b *Builder) SeatOfSpan(span *Span) Seat { return b.seatAt(&span.path, span.node) }

// SeatOf returns the seat of a node that has arrived.
func (t *Tree) SeatOf(n Ref) Seat { return t.seatAt(new(t.resolve(n)), n) }

func (t *Tree) seatAt(p *path, n Ref) Seat {
	return Seat{
		Session: t.sessionAt(p), Key: p.key, Labels: p.labels, Root: t.RootLabels, Agent: t.Nodes[p.run].Name(),
		Awaits: t.Nodes[p.top].ID, Node: n, Job: p.job, top: p.top, turn: p.turn,
	}
}

// Reshaped reports whether the spans that were just linked may have changed any seat.
func (b *Builder) Reshaped() bool { return b.reshaped || b.rooted || len(b.adopted) > 0 }

// Unsettled reports whether they may have changed this one.
func (b *Builder) Unsettled(s *Seat) bool {
	if b.rooted || b.Nodes[s.top].is(arrived) {
		return true
	}
	if s.Node == 0 {
		return s.Session.IsTraceID() && b.named != nil
	}
	return slices.ContainsFunc(b.left, func(from *Key) bool { return SameSession(from, s.Session) })
}

// NewlyAbove returns the nearest GenAI span that has come above a seat since it was worked out, or zero.
func (t *Tree) NewlyAbove(s *Seat) Ref { return t.above(s.top).first }

// Reseat returns a seat as it is now.
func (t *Tree) Reseat(s *Seat) Seat {
	if s.Node != 0 {
		return t.SeatOf(s.Node)
	}
	p := path{key: s.Key, labels: s.Labels, job: s.Job, top: t.awaitedBy(s)}
	unheard := s.Awaits != 0 && p.top == 0
	t.complete(&p)
	now := t.seatAt(&p, 0)
	if unheard {
		// The tree had no room to wait for the ancestor, so only the root can name the seat.
		now.Awaits, now.Session = s.Awaits, t.sessionFor(t.underRoot(p.key), 0)
	}
	now.Agent = cmp.Or(s.Agent, now.Agent)
	if p.key == nil && t.RootKey == nil && !s.Session.IsTraceID() {
		// It was named by a span beside it, which has gone with its tree.
		now.Session = s.Session
	}
	return now
}

func (t *Tree) awaitedBy(s *Seat) Ref {
	if s.Awaits == 0 {
		return 0
	}
	return t.find(s.Awaits)
}

// Inherit returns a seat of the tree before as one of this tree's, which then waits for its ancestor.
// If the seat's spans had usage, no run above them may count that again.
func (t *Tree) Inherit(s Seat, hasUsage bool) Seat {
	s.Node, s.turn, s.top = 0, 0, t.awaitedBy(&s)
	if s.Awaits != 0 && s.top == 0 && len(t.Nodes) <= maxAwaited {
		s.top = t.add(s.Awaits)
		t.branch(s.top)
	}
	if s.top != 0 && hasUsage {
		t.edit(s.top).Below |= countsAnyUsage
	}
	return s
}

// RestoreSeat works out the rest of a seat whose exported fields were loaded, and reports whether it is sound.
func (t *Tree) RestoreSeat(s *Seat) bool {
	if s.Node < 0 || int(s.Node) >= len(t.Nodes) || !s.Session.Sound() || s.Key != nil && !s.Key.Sound() {
		return false
	}
	s.top = t.awaitedBy(s)
	if s.Node != 0 {
		s.turn = t.resolve(s.Node).turn
	}
	return true
}

// Pack writes a seat, or reads it. RestoreSeat must follow that.
func (s *Seat) Pack(c *compact.Codec) {
	PackKeys(c, &s.Session, &s.Key)
	c.Texts(&s.Agent)
	compact.Numbers(c, &s.Node)
	compact.Numbers(c, &s.Awaits)
	PackLabels(c, &s.Labels, &s.Root)
	c.Flags(&s.Job)
}
