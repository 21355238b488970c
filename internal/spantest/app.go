package spantest

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"github.com/zeebo/xxh3"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// gap is the time between one span's start or end and the next.
const gap = time.Millisecond

// App is an instrumented service. Its ids follow from its name and start, so a test is repeatable.
type App struct {
	Service string
	// Now is when the next trace starts. A trace moves it to its own end.
	Now time.Time
	// Resource holds resource attributes other than service.name.
	Resource map[string]any
	// Scope is the name of the instrumentation scope.
	Scope string

	seed, ids uint64
}

// NewApp returns an App whose first trace starts at start.
func NewApp(service string, start time.Time) *App {
	return &App{Service: service, Now: start, seed: xxh3.HashStringSeed(service, uint64(start.UnixNano()))}
}

// Spans is export requests of one span each, in the order that the spans ended.
type Spans []ptrace.Traces

// Batch returns all the spans as one request.
func (s Spans) Batch() ptrace.Traces {
	all := ptrace.NewTraces()
	for _, request := range s {
		for _, group := range request.ResourceSpans().All() {
			group.CopyTo(all.ResourceSpans().AppendEmpty())
		}
	}
	return all
}

// At returns the i'th span. A negative i counts from the end.
func (s Spans) At(i int) ptrace.Span {
	return only(s[(i+len(s))%len(s)])
}

func only(request ptrace.Traces) ptrace.Span {
	return request.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0)
}

// Trace plays each root as a trace of its own, one after another.
func (a *App) Trace(roots ...Node) (spans Spans) {
	for _, root := range roots {
		at := place{service: a.Service}
		binary.BigEndian.PutUint64(at.trace[:8], a.nextID())
		binary.BigEndian.PutUint64(at.trace[8:], a.nextID())
		a.Now, _ = a.play(root, at, a.Now, &spans)
	}
	slices.SortStableFunc(spans, func(x, y ptrace.Traces) int { return cmp.Compare(only(x).EndTimestamp(), only(y).EndTimestamp()) })
	return spans
}

// Traces plays root(0) to root(n-1), each as a trace of its own.
func (a *App) Traces(n int, root func(i int) Node) Spans {
	return a.Trace(Each(n, root).children...)
}

func (a *App) nextID() uint64 {
	a.ids++
	return xxh3.HashSeed(binary.BigEndian.AppendUint64(nil, a.ids), a.seed) | 1
}

// place is what a span inherits.
type place struct {
	trace   pcommon.TraceID
	parent  pcommon.SpanID
	service string
}

func (a *App) play(n Node, at place, start time.Time, spans *Spans) (end time.Time, open bool) {
	at.service = cmp.Or(n.service, at.service)
	inside, first := at, start
	if n.name != "" {
		start = start.Add(gap)
		first = start
		binary.BigEndian.PutUint64(inside.parent[:], a.nextID())
	}
	end, open = first, n.open
	for _, child := range n.children {
		if !n.parallel {
			first = end
		}
		childEnd, childOpen := a.play(child, inside, first, spans)
		open = open || childOpen
		if childEnd.After(end) {
			end = childEnd
		}
	}
	end = end.Add(n.duration)
	if n.name != "" && !open {
		*spans = append(*spans, a.export(n, at, inside.parent, start, end))
	}
	return end, open
}

func (a *App) export(n Node, at place, id pcommon.SpanID, start, end time.Time) ptrace.Traces {
	request := ptrace.NewTraces()
	group := request.ResourceSpans().AppendEmpty()
	group.Resource().Attributes().PutStr("service.name", at.service)
	putAll(group.Resource().Attributes(), a.Resource)
	scope := group.ScopeSpans().AppendEmpty()
	scope.Scope().SetName(cmp.Or(n.scope, a.Scope))

	span := scope.Spans().AppendEmpty()
	span.SetName(n.name)
	span.SetDroppedAttributesCount(n.dropped)
	span.SetKind(n.kind)
	span.SetTraceID(at.trace)
	span.SetSpanID(id)
	span.SetParentSpanID(at.parent)
	span.SetStartTimestamp(pcommon.NewTimestampFromTime(start))
	span.SetEndTimestamp(pcommon.NewTimestampFromTime(end))
	if n.failed {
		span.Status().SetCode(ptrace.StatusCodeError)
		span.Status().SetMessage(n.message)
	}
	putAll(span.Attributes(), n.attributes)
	return request
}

func putAll(to pcommon.Map, attributes map[string]any) {
	for _, key := range slices.Sorted(maps.Keys(attributes)) {
		must(to.PutEmpty(key).FromRaw(attributes[key]))
	}
}
