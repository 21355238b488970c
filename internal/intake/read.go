package intake

import (
	"encoding/binary"
	"math"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// latestTime leaves room to add any configured duration to a span's time.
const latestTime = math.MaxInt64 / 4 * 3

// resourceReading is what the spans of one resource have in common.
type resourceReading struct {
	resource pcommon.Resource
	scope    string
	key      *tracetree.Key
	// origin is made for the first GenAI span.
	origin *tracetree.Origin
}

// Read turns a request's spans into facts. now dates those that have no usable time.
func (b *Batch) Read(traces ptrace.Traces, now int64) {
	b.now = now
	// Nested iterators would allocate for each resource.
	for r := range traces.ResourceSpans().Len() {
		group := traces.ResourceSpans().At(r)
		from := resourceReading{resource: group.Resource(), scope: b.ScopeOf(group.Resource())}
		from.key = b.key(b.facts.Resource(from.resource), from.scope)
		settings := b.Policies.All()[0]
		if len(b.Policies.All()) > 1 {
			settings = b.Policies.Of(b.serviceOf(from.resource))
		}
		for s := range group.ScopeSpans().Len() {
			scoped := group.ScopeSpans().At(s)
			scope := b.facts.Scope(scoped.Scope()).WithVolatileKeys(settings.Detectors.ToolStorm.VolatileKeys)
			spans := scoped.Spans()
			for next := 0; next < spans.Len(); next++ {
				b.readSpans(spans, &next, &scope, &from)
			}
		}
	}
}

// readSpans reads from the next span on, and stops at one that sets off a bug.
func (b *Batch) readSpans(spans ptrace.SpanSlice, next *int, scope *genai.Scope, from *resourceReading) {
	defer func() {
		if *next < spans.Len() {
			b.onPanic(recover())
		}
	}()
	for ; *next < spans.Len(); *next++ {
		b.readSpan(spans.At(*next), scope, from)
	}
}

func (b *Batch) readSpan(raw ptrace.Span, scope *genai.Scope, from *resourceReading) {
	b.Spans = slices.Grow(b.Spans, 1)
	span := &b.Spans[:len(b.Spans)+1][len(b.Spans)]
	session, more := b.facts.Read(raw, scope, &span.Fact)

	id, parent := spanNumber(raw.SpanID()), spanNumber(raw.ParentSpanID())
	switch {
	case more && span.Kind == genai.Ignored:
		b.Others++
		return
	case raw.TraceID().IsEmpty() || id == 0:
		// Without ids a span cannot be placed, nor told from a resent one.
		b.Invalid++
		return
	}
	key := tracetree.BestKey(b.key(session, from.scope), from.key)
	labels := b.labels(raw.Attributes())
	// A span with usage has its model in the ledger.
	if more && span.Model != "" && span.Kind != genai.ModelCall && !span.HasUsage() {
		labels = labels.WithModel(b.name(span.Model))
	}
	if more && span.Unread {
		b.Unread = append(b.Unread, Unread{b.serviceOf(from.resource), span.Instrumentation})
	}
	if !more || span.Kind == genai.Other && !span.FailsParent {
		if more && span.CallID != 0 {
			b.Unmade = append(b.Unmade, span.CallID)
		}
		link := b.Ordinary.Add()
		link.Trace, link.ID, link.Parent, link.Key, link.Labels = raw.TraceID(), id, parent, key, labels
		link.End, _ = b.usableTime(raw.EndTimestamp())
		link.Publishes = raw.Kind() == ptrace.SpanKindProducer
		if key != nil {
			link.Start = int64(min(raw.StartTimestamp(), raw.EndTimestamp(), latestTime))
		}
		b.Others++
		return
	}

	if from.origin == nil {
		from.origin = b.originOf(from.resource, from.scope)
	}
	span.Trace, span.ID, span.Parent, span.Key, span.Labels, span.Origin = raw.TraceID(), id, parent, key, labels, from.origin
	b.readTimes(raw, &span.Span)
	b.price(&span.Span)
	span.Agent, span.Model, span.Tool.Name = b.name(span.Agent), b.name(span.Model), b.name(span.Tool.Name)
	for i := range span.Quoted {
		span.Quoted[i].Name = b.name(span.Quoted[i].Name)
	}
	for i := range span.Asked {
		span.Asked[i].Name = b.name(span.Asked[i].Name)
	}
	b.Spans = b.Spans[:len(b.Spans)+1]
}

func spanNumber(id pcommon.SpanID) uint64 { return binary.BigEndian.Uint64(id[:]) }

// readTimes mends missing or reversed times, because the span's cost still counts.
func (b *Batch) readTimes(raw ptrace.Span, span *tracetree.Span) {
	start, startOK := b.usableTime(raw.StartTimestamp())
	end, endOK := b.usableTime(raw.EndTimestamp())
	switch {
	case startOK && endOK && start <= end:
		span.Start, span.End = start, end
		return
	case startOK && !endOK:
		end = start
	}
	span.Start, span.End, span.Malformed = end, end, true
}

func (b *Batch) usableTime(t pcommon.Timestamp) (int64, bool) {
	if t == 0 || t > latestTime {
		return max(b.now, 1), false
	}
	return int64(t), true
}
