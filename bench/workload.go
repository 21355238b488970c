package main

import (
	"encoding/binary"
	"math/rand/v2"
	"strconv"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

const (
	batchSpans = 500
	// headStart keeps a stream, which runs much faster than the clock, from reaching the future and so seeming to come from a wrong one.
	headStart = 60 * 24 * time.Hour
)

// workload is an endless stream of spans with fresh ids, the same each time it is made.
type workload = *stream

type stream struct {
	// play adds the n-th piece of the stream: a recording, or a trace.
	play   func(s *stream, n int)
	played int
	rng    *rand.Rand
	now    time.Time

	full    []ptrace.Traces
	filling ptrace.Traces
	size    int
	spans   ptrace.SpanSlice
	service string
}

func newStream(play func(*stream, int)) workload {
	return &stream{play: play, rng: rand.New(rand.NewPCG(1, 2)), now: time.Now().Add(-headStart)}
}

func (s *stream) batch() ptrace.Traces {
	for ; len(s.full) == 0; s.played++ {
		s.play(s, s.played)
	}
	batch := s.full[0]
	s.full = s.full[1:]
	return batch
}

func (s *stream) batches(spans int) (all []ptrace.Traces) {
	for range spans / batchSpans {
		all = append(all, s.batch())
	}
	return all
}

// template is a span to copy, with where it came from.
type template struct {
	resource pcommon.Resource
	scope    pcommon.InstrumentationScope
	service  string
	span     ptrace.Span
}

// add appends a copy of the template, for the caller to give ids and times.
func (s *stream) add(t *template) ptrace.Span {
	if s.size == 0 {
		s.filling = ptrace.NewTraces()
	}
	if s.size == 0 || s.service != t.service {
		group := s.filling.ResourceSpans().AppendEmpty()
		t.resource.CopyTo(group.Resource())
		scoped := group.ScopeSpans().AppendEmpty()
		t.scope.CopyTo(scoped.Scope())
		s.spans, s.service = scoped.Spans(), t.service
	}
	span := s.spans.AppendEmpty()
	t.span.CopyTo(span)
	if id, ok := span.Attributes().Get("gen_ai.response.id"); ok {
		id.SetStr("chatcmpl-" + strconv.FormatUint(s.rng.Uint64(), 36))
	}
	s.size = (s.size + 1) % batchSpans
	if s.size == 0 {
		s.full = append(s.full, s.filling)
	}
	return span
}

// trace is a made-up trace, whose root ends last.
type trace struct {
	*stream
	id      pcommon.TraceID
	root    pcommon.SpanID
	start   time.Time
	session string
}

func (s *stream) trace(session string) trace {
	t := trace{stream: s, root: s.spanID(), start: s.now, session: session}
	binary.BigEndian.PutUint64(t.id[:8], s.rng.Uint64())
	binary.BigEndian.PutUint64(t.id[8:], s.rng.Uint64())
	return t
}

func (s *stream) spanID() (id pcommon.SpanID) {
	binary.BigEndian.PutUint64(id[:], s.rng.Uint64())
	return id
}

func (t *trace) child(from *template) ptrace.Span {
	span := t.add(from)
	span.SetTraceID(t.id)
	span.SetSpanID(t.spanID())
	span.SetParentSpanID(t.root)
	span.SetStartTimestamp(pcommon.NewTimestampFromTime(t.now.Add(time.Millisecond)))
	t.now = t.now.Add(10 * time.Millisecond)
	span.SetEndTimestamp(pcommon.NewTimestampFromTime(t.now))
	if id, ok := span.Attributes().Get(conversationKey); ok {
		id.SetStr(t.session)
	}
	return span
}

func (t *trace) end(from *template) {
	span := t.child(from)
	span.SetSpanID(t.root)
	span.SetParentSpanID(pcommon.SpanID{})
	span.SetStartTimestamp(pcommon.NewTimestampFromTime(t.start))
}
