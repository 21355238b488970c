//go:build integration

package integration

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/test/harness"
)

const alertingContrib = "otelcol-runguard-contrib"

// startAlertingBackend takes OTLP, writes the traces to a file, and serves the metrics at the address returned.
func startAlertingBackend(t *testing.T) (*harness.Collector, string) {
	t.Helper()
	metrics := harness.FreeAddress(t)
	return harness.StartCollectorWith(t, harness.CollectorOptions{Binary: alertingContrib, Configs: []string{fmt.Sprintf(`
exporters:
  prometheus: {endpoint: %q}
service:
  pipelines:
    traces: {processors: []}
    metrics: {receivers: [otlp], exporters: [prometheus]}
`, metrics)}}), metrics
}

// startAlertingExample runs a config of deploy/collector on free ports, with pairs of old and new text replaced.
func startAlertingExample(t *testing.T, name string, backend *harness.Collector, env []string, pairs ...string) *harness.Collector {
	t.Helper()
	return harness.StartCollectorWith(t, harness.CollectorOptions{
		Binary: alertingContrib, Shipped: true,
		Configs: []string{alertingShipped(t, "deploy/collector/"+name, pairs...), alertingReader("without_type_suffix: true")},
		Env:     append(env, "OTLP_BACKEND=http://"+backend.OTLP),
	})
}

// alertingSpansByTrace leaves out trip spans.
func alertingSpansByTrace(requests ...ptrace.Traces) map[pcommon.TraceID][]pcommon.SpanID {
	traces := map[pcommon.TraceID][]pcommon.SpanID{}
	for _, span := range harness.Spans(requests...) {
		if span.Name() != "runguard.trip" {
			traces[span.TraceID()] = append(traces[span.TraceID()], span.SpanID())
		}
	}
	return traces
}

// alertingDrain stops both collectors, and returns all that the backend got.
func alertingDrain(t *testing.T, collector, backend *harness.Collector) []ptrace.Traces {
	t.Helper()
	require.NoError(t, collector.Stop())
	require.NoError(t, backend.Stop())
	return backend.Exported()
}

func TestAlertingTripSpansBecomeMetricsThatPage(t *testing.T) {
	t.Parallel()
	backend, metrics := startAlertingBackend(t)
	first := startAlertingExample(t, "trip-metrics.yaml", backend, nil)
	second := startAlertingExample(t, "trip-metrics.yaml", backend, nil)
	stack := startAlertingStack(t, first.Admin, metrics)
	const trips = `sum(runguard_trips_total{service="storm-in-one-run", detector="tool_storm", pattern="repeat", action="block"})`

	alertingPlay(t, first, alertingHealthy(t)...)
	alertingPlay(t, first, "storm_in_one_run", "storm_queue")
	stack.await(trips, 1)
	stack.awaitWebhook("/page RunGuardBreakerOpened storm-in-one-run tool_storm", "/ticket RunGuardToolOutage storm-queue tool_outage")

	// A second session of the same service trips in the same way, and the same happens on another collector.
	again := harness.Recording(t, "traces/pydantic-ai/storm_in_one_run.jsonl")
	for _, span := range harness.Spans(again...) {
		span.SetTraceID(pcommon.TraceID{1})
		span.Attributes().PutStr("runguard.session.id", "another")
	}
	first.Send(again...)
	second.Send(again...)
	stack.await(trips, 3)
	assert.Len(t, stack.query(`runguard_trips_total`), 3, "two series of the first collector and one of the second")
	harness.Await(t, "the trip spans", func() bool { return len(backend.Trips()) == 4 })
}

func TestAlertingTailSamplingKeepsTrippedTracesWhole(t *testing.T) {
	t.Parallel()
	backend, _ := startAlertingBackend(t)
	collector := startAlertingExample(t, "tail-sampling.yaml", backend, nil)
	healthy := alertingSpansByTrace(alertingPlay(t, collector, alertingHealthy(t)...)...)
	runaways := []string{"cascade_stuck", "storm_in_one_run", "recursion_unwinds", "drift_growing_payloads", "budget_spent_slowly", "storm_queue"}
	sent := alertingSpansByTrace(alertingPlay(t, collector, runaways...)...)
	harness.Await(t, "a trip of each runaway", func() bool { return len(backend.Trips()) >= len(runaways) })

	exported := alertingDrain(t, collector, backend)
	kept := alertingSpansByTrace(exported...)
	for _, span := range harness.Spans(exported...) {
		if span.Name() == "runguard.trip" {
			assert.ElementsMatch(t, sent[span.TraceID()], kept[span.TraceID()], span.Status().Message())
		}
	}
	var healthyKept int
	for trace := range healthy {
		if kept[trace] != nil {
			healthyKept++
		}
	}
	assert.Positive(t, healthyKept)
	assert.Less(t, healthyKept, len(healthy)/3)
}

func TestAlertingTailSamplingKeepsATripThatComesAfterTheWait(t *testing.T) {
	t.Parallel()
	backend, _ := startAlertingBackend(t)
	collector := startAlertingExample(t, "tail-sampling.yaml", backend, []string{"SAMPLING_PERCENTAGE=0"},
		"decision_wait: 10m", "decision_wait: 4s", "decision_wait_after_root_received: 1m", "decision_wait_after_root_received: 3s")
	requests := harness.Recording(t, "traces/pydantic-ai/storm_in_one_run.jsonl")
	early, late := requests[0], requests[1:]

	collector.Send(early)
	gaveUp := regexp.MustCompile(`(?m)^otelcol_processor_tail_sampling_global_count_traces_sampled\{.*sampled="false".* 1$`)
	harness.Await(t, "the sampler to give up on the trace", func() bool { return gaveUp.MatchString(collector.Scrape()) })
	collector.Send(late...)
	harness.Await(t, "the trip", func() bool { return len(backend.Trips()) == 1 })

	// What the sampler had given up on is lost, and the rest is kept.
	kept := alertingSpansByTrace(alertingDrain(t, collector, backend)...)
	require.Len(t, kept, 1)
	for trace, spans := range alertingSpansByTrace(late...) {
		assert.ElementsMatch(t, spans, kept[trace])
	}
}
