package spantest

import (
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// CatchUp moves a test's clock no further than it must for a request not to seem to come from a wrong clock.
func CatchUp(now *time.Time, request ptrace.Traces) {
	const believed = 5 * time.Minute
	for _, resource := range request.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				// Tests of unusable times go much further.
				if least := span.EndTimestamp().AsTime().Add(-believed); least.After(*now) && least.Year() < 2100 {
					*now = least
				}
			}
		}
	}
}
