package guard

import (
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/intake"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/traces"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Cost is what one span adds to the bill.
type Cost struct {
	Amount pricing.Nanos
	Source pricing.Source
}

// findCosts fills in the source's. It asks the ledger, since a span that is resent, or came through the gate first, is not charged again.
func (b *batch) findCosts() {
	if b.from.Costs == nil {
		return
	}
	calls := map[detect.TraceID]map[uint64]*intake.Span{}
	for i := range b.in.Spans {
		if span := &b.in.Spans[i]; span.Kind == genai.ModelCall {
			if calls[span.Trace] == nil {
				calls[span.Trace] = map[uint64]*intake.Span{}
			}
			calls[span.Trace][span.ID] = span
		}
	}
	for id, wanted := range calls {
		b.g.traces.With(id, func(trace *traces.Trace) { b.findCostsIn(trace.Book, wanted) })
	}
}

func (b *batch) findCostsIn(book *ledger.Book, wanted map[uint64]*intake.Span) {
	for row := range book.Billed() {
		span := wanted[row.Span]
		if span == nil {
			continue
		}
		ref := detect.SpanRef{Trace: span.Trace, Span: span.ID}
		switch {
		case span.Arrival == tracetree.Resent || span.Metered.ModelCalls > 0:
			b.from.Costs[ref] = Cost{row.Totals().Cost, row.Source}
		case span.Metered.Cost > 0:
			// It takes the place of a span that has gone on with a lower cost.
			b.from.Costs[ref] = Cost{span.Metered.Cost, row.Source}
		}
		delete(wanted, row.Span)
		if len(wanted) == 0 {
			return
		}
	}
}
