package runguardprocessor

import (
	"encoding/binary"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/guard"
)

const costKey, costSourceKey = "runguard.cost_usd", "runguard.cost.source"

// annotate puts each cost on its span. A span that is there twice gets it once.
func annotate(traces ptrace.Traces, costs map[detect.SpanRef]guard.Cost) {
	for _, group := range traces.ResourceSpans().All() {
		for _, scoped := range group.ScopeSpans().All() {
			for _, span := range scoped.Spans().All() {
				id := span.SpanID()
				ref := detect.SpanRef{Trace: span.TraceID(), Span: binary.BigEndian.Uint64(id[:])}
				if cost, counts := costs[ref]; counts {
					span.Attributes().PutDouble(costKey, cost.Amount.USD())
					span.Attributes().PutStr(costSourceKey, cost.Source.String())
					delete(costs, ref)
				}
			}
		}
	}
}
