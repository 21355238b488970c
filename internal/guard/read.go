package guard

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

// read turns the batch's spans into facts. It takes no lock.
func (b *batch) read(traces ptrace.Traces) {
	g := b.g
	// Nested iterators would allocate for each resource.
	for r := range traces.ResourceSpans().Len() {
		group := traces.ResourceSpans().At(r)
		from := resourceReading{resource: group.Resource(), scope: g.ScopeOf(group.Resource())}
		from.key = b.key(g.reader.Resource(from.resource), from.scope)
		settings := g.tables.Policies.All()[0]
		if len(g.tables.Policies.All()) > 1 {
			settings = g.tables.Policies.Of(b.serviceOf(from.resource))
		}
		for s := range group.ScopeSpans().Len() {
			scoped := group.ScopeSpans().At(s)
			scope := g.reader.Scope(scoped.Scope()).WithVolatileKeys(settings.Detectors.ToolStorm.VolatileKeys)
			spans := scoped.Spans()
			b.each(spans.Len(), func(i int) { b.readSpan(spans.At(i), &scope, &from) })
		}
	}
}

func (b *batch) readSpan(raw ptrace.Span, scope *genai.Scope, from *resourceReading) {
	b.spans = slices.Grow(b.spans, 1)
	span := &b.spans[:len(b.spans)+1][len(b.spans)]
	session, more := b.g.reader.Read(raw, scope, &span.Fact)

	id, parent := spanNumber(raw.SpanID()), spanNumber(raw.ParentSpanID())
	switch {
	case more && span.Kind == genai.Ignored:
		b.counts.spans[kindOther]++
		return
	case raw.TraceID().IsEmpty() || id == 0:
		// Without ids a span cannot be placed, nor told from a resent one.
		b.counts.spans[kindInvalid]++
		return
	}
	key := tracetree.BestKey(b.key(session, from.scope), from.key)
	labels := b.labels(raw.Attributes())
	// A span with usage has its model in the ledger.
	if more && span.Model != "" && span.Kind != genai.ModelCall && !span.HasUsage() {
		labels = labels.WithModel(b.name(span.Model))
	}
	if more && span.Unread {
		b.noteUnread(b.serviceOf(from.resource), span.Instrumentation)
	}
	if !more || span.Kind == genai.Other && !span.FailsParent {
		if more && span.CallID != 0 {
			b.unmade = append(b.unmade, span.CallID)
		}
		link := b.ordinary.Add()
		link.Trace, link.ID, link.Parent, link.Key, link.Labels = raw.TraceID(), id, parent, key, labels
		link.End, _ = b.usableTime(raw.EndTimestamp())
		link.Publishes = raw.Kind() == ptrace.SpanKindProducer
		if key != nil {
			link.Start = int64(min(raw.StartTimestamp(), raw.EndTimestamp(), latestTime))
		}
		b.counts.spans[kindOther]++
		return
	}

	if from.origin == nil {
		from.origin = b.originOf(from.resource, from.scope)
	}
	span.trace, span.ID, span.Parent, span.Key, span.Labels, span.Origin = raw.TraceID(), id, parent, key, labels, from.origin
	b.readTimes(raw, &span.Span)
	b.g.price(&span.Span)
	span.Agent, span.Model, span.Tool.Name = b.name(span.Agent), b.name(span.Model), b.name(span.Tool.Name)
	for i := range span.Quoted {
		span.Quoted[i].Name = b.name(span.Quoted[i].Name)
	}
	for i := range span.Asked {
		span.Asked[i].Name = b.name(span.Asked[i].Name)
	}
	b.spans = b.spans[:len(b.spans)+1]
}

func spanNumber(id pcommon.SpanID) uint64 { return binary.BigEndian.Uint64(id[:]) }

// readTimes mends missing or reversed times, because the span's cost still counts.
func (b *batch) readTimes(raw ptrace.Span, span *tracetree.Span) {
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

func (b *batch) usableTime(t pcommon.Timestamp) (int64, bool) {
	if t == 0 || t > latestTime {
		return max(b.at, 1), false
	}
	return int64(t), true
}
