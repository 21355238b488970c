package guard

import (
	"cmp"
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/session"
)

// keptSpans is the largest batch whose working memory is kept for the next.
const keptSpans = 16_384

// batch is one call's working memory, and the session.Ledger of the traces that it touches.
type batch struct {
	g    *Guard
	from Source
	// now ages state and at runs breakers. They differ only in a replay.
	now, at int64

	spans []agentSpan
	// ordinary has a list for each trace shard.
	ordinary [][]ordinarySpan
	order    []step
	trips    []Trip
	counts   counts

	// traceShard, sessionShard and toolShard are those that are locked.
	traceShard   *traceShard
	sessionShard *shard[uint64, liveSession]
	toolShard    *shard[uint64, liveTool]
	// trace is the one being worked on, if any, and origin that of its latest span.
	trace   *traceEntry
	origin  *session.Origin
	session *sessionEntry
	// keepsSession leaves the session locked after Unlock, since a trace's spans ask for the same one again and again.
	keepsSession bool
	// tightened holds the locked session's settings when its app has set limits.
	tightened detect.Config
	scratch   session.Scratch
	streak    []detect.ToolFailure

	names   names
	origins [originSlots]cachedOrigin
}

type agentSpan struct {
	session.Span
	traceID   detect.TraceID
	traceHash uint64
	trace     *traceEntry
}

// step places a linked span in the order of recording.
type step struct {
	end, start int64
	index      int32
	// outer puts a run after the calls that end at the same instant.
	outer bool
}

func (a step) compare(b step) int {
	switch {
	case a.end != b.end:
		return cmp.Compare(a.end, b.end)
	case a.outer != b.outer && a.outer:
		return 1
	case a.outer != b.outer:
		return -1
	case a.outer:
		return cmp.Or(cmp.Compare(b.start, a.start), cmp.Compare(a.index, b.index))
	default:
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.index, b.index))
	}
}

// link puts every span into its tree before any is recorded, so that a span goes
// straight to the best session that the batch knows of.
func (b *batch) link() {
	b.each(len(b.spans), b.linkAgentSpan)
	b.linkOrdinarySpans()
}

func (b *batch) linkAgentSpan(i int) {
	span := &b.spans[i]
	e := b.findTrace(span.traceID, span.traceHash)
	if span.Gated && b.g.options.Shared && !b.from.Gate {
		// Whichever collector gets the app's gate post counts this span. If that may be this one, a link would stand in its way.
		if e == nil || !e.Value.state.Gated {
			b.addOrdinary(span.traceID, span.ID, span.Parent, span.End, span.Key)
		}
		b.counts.spans[kindResent]++
		return
	}
	if e == nil {
		e = b.addTrace(span.traceID, span.Origin.Scope)
	}
	e.Value.state.Gated = e.Value.state.Gated || b.from.Gate
	switch result := b.linkInto(e, i); {
	case result == session.Resent:
		b.counts.spans[kindResent]++
	case result == session.LinkedAsRoot || span.Malformed:
		b.counts.spans[kindInvalid]++
	default:
		b.counts.spans[kindOf(span.Kind)]++
	}
}

func (b *batch) linkInto(e *traceEntry, i int) session.LinkResult {
	span := &b.spans[i]
	if !e.Value.state.HasRoomFor(span.ID) {
		e = b.continueTrace(e)
	}
	result := e.Value.state.Link(&span.Span)
	if result != session.Resent {
		span.trace = e
		b.order = append(b.order, step{span.End, span.Start, int32(i), span.Kind == genai.Run || span.Kind == genai.Other})
		b.touchTrace(e)
	}
	return result
}

func (b *batch) record() {
	slices.SortFunc(b.order, step.compare)
	b.each(len(b.order), b.recordSpan)
}

func (b *batch) recordSpan(i int) {
	span := &b.spans[b.order[i].index]
	b.lockTraces(span.traceHash)
	e := span.trace
	b.trace, b.origin = e, span.Origin
	if b.g.options.SpanTime {
		b.at = span.End
	}
	b.keepsSession = true
	b.countUsage(&span.Span, e.Value.state.Record(&span.Span, b))
	// In span time, a session can expire between two spans.
	if i+1 < len(b.order) && b.spans[b.order[i+1].index].trace == e && !b.g.options.SpanTime {
		return
	}
	b.keepsSession = false
	b.leaveSession()
	if !e.Value.state.InBatch() {
		b.leaveTrace(e)
	}
}

// each calls do for 0 to n-1, and leaves nothing locked. A bug that one span
// sets off costs that span its reading, and never the collector its life.
func (b *batch) each(n int, do func(int)) {
	for i := 0; i < n; i++ {
		i = b.untilPanic(i, n, do)
	}
}

func (b *batch) untilPanic(from, n int, do func(int)) (i int) {
	defer func() {
		b.unlockAll()
		if cause := recover(); cause != nil {
			if b.g.options.OnPanic == nil {
				panic(cause)
			}
			b.counts.spans[kindInvalid]++
			b.g.options.OnPanic(cause)
		}
	}()
	for i = from; i < n; i++ {
		do(i)
	}
	return i
}

func (b *batch) unlockAll() {
	if b.toolShard != nil {
		b.toolShard.Unlock()
	}
	if b.sessionShard != nil {
		b.sessionShard.Unlock()
	}
	if b.traceShard != nil {
		b.traceShard.Unlock()
	}
	b.keepsSession = false
	b.toolShard, b.sessionShard, b.traceShard, b.trace, b.origin, b.session = nil, nil, nil, nil, nil, nil
}

func (b *batch) latestEnd() (end int64) {
	for i := range b.spans {
		end = max(end, b.spans[i].End)
	}
	return end
}

// end reports the counts, gives the working memory back, and returns the trips.
func (b *batch) end() []Trip {
	b.unlockAll()
	b.counts.report(b.g.options.Meter)
	trips := b.trips
	// Facts point into the request. The slot after the last was read into as well.
	clear(b.spans[:min(len(b.spans)+1, cap(b.spans))])
	b.spans, b.order, b.trips, b.from = b.spans[:0], b.order[:0], nil, Source{}
	if cap(b.spans) <= keptSpans {
		b.g.batches.Put(b)
	}
	return trips
}
