package tracetree

import (
	"cmp"
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/reuse"
)

// Builder adds spans to trees, one tree at a time, and gathers the changes.
type Builder struct {
	// CallWindow is how many tool calls a run keeps.
	CallWindow int
	// Charges asks for Charged changes.
	Charges bool
	// Links has the ordinary spans that came earlier.
	Links   *Links
	Changes reuse.List[Change]
	// These hold what the commonest changes point to.
	spents    reuse.List[Spent]
	replieds  reuse.List[detect.Replied]
	calleds   reuse.List[detect.Called]
	toolUses  reuse.List[ToolUsed]
	runEnds   reuse.List[detect.RunEnded]
	turnEnds  reuse.List[TurnEnded]
	chargings reuse.List[Charged]
	indexes   []int

	*Tree
	// time and origin are those of the span in hand.
	time   int64
	origin *Origin
	// coming is that span, and those of the batch that follow it.
	coming []*Span
	// awaited are new parents, and adopted have arrived after their children.
	awaited, adopted []Ref
	// outbid were counted, and have now had a span arrive beneath them.
	outbid []Ref
	// reshaped is set when a group's session or outermost span may have changed.
	reshaped bool
	// rooted is set when the root has arrived.
	rooted bool
}

// Add puts spans into a tree, and returns those that it had no room for. All are
// linked before any is recorded, so each goes straight to the best session that
// the batch knows of. It reorders the spans.
func (b *Builder) Add(t *Tree, spans []*Span) (rest []*Span) {
	b.Tree, b.awaited, b.adopted, b.outbid, b.reshaped = t, b.awaited[:0], b.adopted[:0], b.outbid[:0], false
	b.rooted, b.coming = false, nil
	if len(t.Nodes) == 1 {
		b.recallForgotten()
	}
	t.Nodes = slices.Grow(t.Nodes, min(len(spans), MaxSpans))
	t.calls = slices.Grow(t.calls, min(modelCalls(spans), MaxSpans))
	t.joinHalves(spans)
	linked := 0
	for i, span := range spans {
		if !t.hasRoomFor(span.ID) {
			rest = spans[i:]
			break
		}
		if span.Arrival = b.link(span); span.Arrival != Resent {
			spans[i], spans[linked] = spans[linked], span
			linked++
		}
	}
	if spans = spans[:linked]; linked == 0 {
		return rest
	}
	t.quiet = false
	b.linkAwaited()
	slices.SortStableFunc(spans, inOrderOfEnd)
	b.time, b.origin = spans[0].End, spans[0].Origin

	b.regroup(spans)
	for _, n := range b.adopted {
		b.passRunUp(n)
		b.passDepthUp(n)
	}
	for _, span := range spans {
		if span.Kind == genai.ModelCall {
			span.Metered = b.findDuplicate(span.node)
		}
	}
	for _, n := range b.outbid {
		b.recount(n)
	}
	b.estimate()
	for i, span := range spans {
		if b.time, b.origin, b.coming = span.End, span.Origin, spans[i:]; span.counts() {
			b.record(span)
		}
	}
	b.endTurns()
	return rest
}

func modelCalls(spans []*Span) (count int) {
	for _, span := range spans {
		if span.Kind == genai.ModelCall {
			count++
		}
	}
	return count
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

func (b *Builder) emit(session *Key, what any) {
	c := b.Changes.Add()
	c.What, c.Session, c.Time, c.Tree, c.Origin = what, session, b.time, b.Tree, b.origin
}

// Clear drops the changes. Nothing may point into them any more.
func (b *Builder) Clear() {
	b.Changes.Clear()
	b.spents.Clear()
	b.replieds.Clear()
	b.calleds.Clear()
	b.toolUses.Clear()
	b.runEnds.Clear()
	b.turnEnds.Clear()
	b.chargings.Clear()
	b.indexes, b.Tree, b.origin, b.coming = b.indexes[:0], nil, nil, nil
}
