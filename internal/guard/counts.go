package guard

import (
	"github.com/otel-runguard/runguard/internal/blindspot"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/state"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Meter is told the engine's counts after each batch, with no lock held. The
// strings are the values of metric labels.
type Meter interface {
	blindspot.Meter
	Spans(kind string, n int64)
	Usage(key UsageKey, used pricing.Totals)
	LimitHit(limit string, n int64)
}

type noMeter struct{ blindspot.NoMeter }

func (noMeter) Spans(string, int64)            {}
func (noMeter) Usage(UsageKey, pricing.Totals) {}
func (noMeter) LimitHit(string, int64)         {}

const (
	kindRun = iota
	kindModelCall
	kindToolCall
	kindOther
	kindResent
	kindInvalid
)

var kindNames = [...]string{"run", "model_call", "tool_call", "other", "resent", "invalid"}

func kindOf(kind genai.Kind) int {
	switch kind {
	case genai.Run:
		return kindRun
	case genai.ModelCall:
		return kindModelCall
	case genai.ToolCall:
		return kindToolCall
	default:
		return kindOther
	}
}

const (
	limitSessions = iota
	limitTraces
	limitSpans
	limitTraceSize
	limitTools
	limitBudgetKeys
	limitMemory
	limitCallClaims
	limitTextBytes
	limitResourceBytes
	limitSpendHistory
	limitHolds
)

var limitNames = [...]string{
	"max_sessions", "max_traces", "max_spans", "trace_size", "tools", "budget_keys", "max_memory_mib", "call_claims", "text_bytes", "resource_bytes",
	"spend_history", "holds",
}

// counts gathers a batch's figures, so that the meter is called a few times a batch and not for every span.
type counts struct {
	spans     [len(kindNames)]int64
	limitHits [len(limitNames)]int64
	usage     []usageCount
	// whileOpen has the model calls whose session's breaker was open.
	whileOpen map[detect.SpanRef]blindspot.Opened
}

func (c *counts) addEviction(exceeded state.Size, limit int) {
	switch {
	case exceeded.Bytes > 0:
		c.limitHits[limitMemory]++
	case exceeded.Spans > 0:
		c.limitHits[limitSpans]++
	default:
		c.limitHits[limit]++
	}
}

func (b *batch) countTraces() {
	for _, exceeded := range b.traces.Evictions {
		b.counts.addEviction(exceeded, limitTraces)
	}
	b.counts.limitHits[limitTraceSize] += b.traces.Filled
}

func (b *batch) countSpans() {
	b.counts.spans[kindOther] += b.in.Others
	b.counts.spans[kindInvalid] += b.in.Invalid
	b.counts.limitHits[limitTextBytes] += b.in.LongTexts
	b.counts.limitHits[limitResourceBytes] += b.in.LargeResources
	for i := range b.in.Spans {
		switch span := &b.in.Spans[i].Span; {
		case span.Arrival == tracetree.Resent:
			b.counts.spans[kindResent]++
		case span.Arrival == tracetree.LinkedAsRoot || span.Malformed:
			b.counts.spans[kindInvalid]++
		default:
			b.counts.spans[kindOf(span.Kind)]++
		}
	}
}

// report also empties the counts.
func (c *counts) report(meter Meter) {
	for kind, n := range c.spans {
		if n > 0 {
			meter.Spans(kindNames[kind], n)
		}
	}
	for limit, n := range c.limitHits {
		if n > 0 {
			meter.LimitHit(limitNames[limit], n)
		}
	}
	for _, row := range c.usage {
		meter.Usage(row.UsageKey, row.used)
	}
	*c = counts{usage: c.usage[:0]}
}
