package tracetree

import (
	"cmp"
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/reuse"
)

// Builder adds spans to trees, one tree at a time, and gathers the changes. For each
// tree it takes Link, then Count and Record for each linked span, and then EndTurns.
type Builder struct {
	// CallWindow is how many tool calls a run keeps.
	CallWindow int
	// KeepsDetails has trees keep what Report needs.
	KeepsDetails bool
	// Links has the ordinary spans that came earlier.
	Links   *Links
	Changes reuse.List[Change]
	// These hold what the commonest changes point to.
	seens    reuse.List[Seen]
	replieds reuse.List[detect.Replied]
	calleds  reuse.List[detect.Called]
	toolUses reuse.List[ToolUsed]
	runEnds  reuse.List[detect.RunEnded]
	turnEnds reuse.List[TurnEnded]
	indexes  []int

	*Tree
	// time and origin are those of the span in hand.
	time   int64
	origin *Origin
	// coming is that span, and those of the batch that follow it.
	coming []*Span
	// awaited are new parents, and adopted have arrived after their children.
	awaited, adopted []Ref
	// hidden were counted, and another span has now taken their place.
	hidden []Ref
	// left has the sessions that groups have moved from.
	left []*Key
	// reshaped is set when a group's session or outermost span may have changed.
	reshaped bool
	// rooted is set when the root has arrived.
	rooted bool
}

// Begin takes a tree in hand, for changes that come of a span that ended at the given time.
func (b *Builder) Begin(t *Tree, time int64) {
	b.Tree, b.time, b.origin, b.coming = t, time, nil, nil
	b.awaited, b.adopted, b.hidden, b.left = b.awaited[:0], b.adopted[:0], b.hidden[:0], b.left[:0]
	b.reshaped, b.rooted = false, false
}

// Link puts spans into a tree. It returns the new ones in order of end, and those that it had no room for.
// All are linked before any is recorded, so each goes straight to the best session that the batch knows of.
func (b *Builder) Link(t *Tree, spans []*Span) (linked, rest []*Span) {
	b.Begin(t, 0)
	t.Nodes = slices.Grow(t.Nodes, min(len(spans), MaxSpans))
	t.joinHalves(spans)
	count := 0
	for i, span := range spans {
		if !t.hasRoomFor(span.ID) {
			rest = spans[i:]
			break
		}
		span.Arrival = b.link(span)
		if span.Arrival != Resent {
			spans[i], spans[count] = spans[count], span
			count++
		}
	}
	if count == 0 {
		return nil, rest
	}
	linked = spans[:count]
	t.quiet = false
	b.linkAwaited()
	slices.SortStableFunc(linked, inOrderOfEnd)
	b.time, b.origin = linked[0].End, linked[0].Origin

	b.regroup(linked)
	for _, n := range b.adopted {
		b.passRunUp(n)
		b.passDepthUp(n)
	}
	return linked, rest
}

// counts is false for a span that is only a link. A refusal is, so that it keeps no session alive.
func (s *Span) counts() bool { return s.Kind != genai.Other && !s.Refused }

// inOrderOfEnd puts a run after the calls that end at the same instant, and an outer run after an inner.
func inOrderOfEnd(a, b *Span) int {
	wraps := func(s *Span) bool { return s.Kind == genai.Run || s.Kind == genai.Other }
	switch {
	case a.End != b.End:
		return cmp.Compare(a.End, b.End)
	case wraps(a) && wraps(b):
		return cmp.Compare(b.Start, a.Start)
	case wraps(a):
		return 1
	case wraps(b):
		return -1
	}
	return cmp.Compare(a.Start, b.Start)
}

// Emit adds a change for a session, as of the span in hand.
func (b *Builder) Emit(session *Key, what any) {
	c := b.Changes.Add()
	c.What, c.Session, c.Time, c.Tree, c.Origin = what, session, b.time, b.Tree, b.origin
}

// Clear drops the changes. Nothing may point into them any more.
func (b *Builder) Clear() {
	b.Changes.Clear()
	b.seens.Clear()
	b.replieds.Clear()
	b.calleds.Clear()
	b.toolUses.Clear()
	b.runEnds.Clear()
	b.turnEnds.Clear()
	b.indexes = b.indexes[:0]
	b.Begin(nil, 0)
}
