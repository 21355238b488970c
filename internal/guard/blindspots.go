package guard

import (
	"github.com/otel-runguard/runguard/internal/blindspot"
	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// noteSpend comes before a call's cost is added to its session.
func (b *batch) noteSpend(s *heldSession, call detect.SpanRef, cost pricing.Nanos) {
	record := s.Breaker()
	if cost <= 0 || record == nil || b.g.options.SpanTime {
		return
	}
	opened := blindspot.Opened{Service: s.Service(), Session: s.key.Hash}
	switch status := s.Status(b.terms(s.Session)); {
	case status.State != breaker.Open:
		return
	case status.Blocked:
		opened.At = record.Order.At
	case status.Cause != nil:
		opened.At = status.Cause.At
	case record.Latest(detect.Budget) != nil:
		opened.At = record.Latest(detect.Budget).At
	default:
		return
	}
	if b.counts.whileOpen == nil {
		b.counts.whileOpen = map[detect.SpanRef]blindspot.Opened{}
	}
	b.counts.whileOpen[call] = opened
}

func (b *batch) reportBlindSpots() {
	page := b.g.blind.Open(b.now)
	defer page.Close()
	for i := range b.in.Spans {
		span := &b.in.Spans[i]
		if span.Arrival == tracetree.Resent || span.Refused {
			continue
		}
		sighted := blindspot.Span{Fact: &span.Fact, Service: span.Origin.Service, Trace: tracetree.HashTrace(span.Trace), End: span.End, Added: span.Metered}
		if span.Key != nil {
			sighted.Session = span.Key.Hash
		}
		page.Span(&sighted)
		if opened, ok := b.counts.whileOpen[detect.SpanRef{Trace: span.Trace, Span: span.ID}]; ok && span.Metered.Cost > 0 {
			page.SpentWhileOpen(opened, span.Start, span.Metered.Cost)
		}
	}
	for _, span := range b.in.Unread {
		page.Unread(span.Service, span.Instrumentation)
	}
	for _, trace := range b.traces.Unnamed {
		page.WithoutSession(trace.Service, trace.Calls)
	}
}
