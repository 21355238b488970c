package flood

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/otel-runguard/runguard/processor/runguardprocessor"
	"github.com/otel-runguard/runguard/test/harness"
)

// proxiedService makes its calls through the proxy, and sends no spans.
const proxiedService = "soak-proxied"

// tally is a next consumer that counts spans and keeps none.
type tally struct{ spans, trips, proxiedCalls atomic.Int64 }

func (*tally) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

func (c *tally) ConsumeTraces(_ context.Context, traces ptrace.Traces) error {
	for resource, span := range harness.Spans(traces) {
		service, named := resource.Attributes().Get("service.name")
		switch {
		case span.Name() == "runguard.trip":
			c.trips.Add(1)
		case !named || service.Str() != proxiedService:
			c.spans.Add(1)
		case span.Kind() == ptrace.SpanKindClient:
			c.proxiedCalls.Add(1)
		}
	}
	return nil
}

// startSmall starts the processor with limits that a quick test can fill.
func startSmall(t testing.TB, telemetry component.TelemetrySettings, next consumer.Traces) (p processor.Traces, stop func()) {
	factory := runguardprocessor.NewFactory()
	config := factory.CreateDefaultConfig()
	// Only the memory bounds the rows of closed traces, and the days of spend.
	limits := map[string]any{"max_sessions": 1000, "max_traces": 1000, "max_spans": 25_000, "max_memory_mib": 40}
	require.NoError(t, confmap.NewFromStringMap(map[string]any{"limits": limits}).Unmarshal(config))
	p, err := factory.CreateTraces(t.Context(), processor.Settings{ID: component.NewID(factory.Type()), TelemetrySettings: telemetry}, config, next)
	require.NoError(t, err)
	require.NoError(t, p.Start(t.Context(), componenttest.NewNopHost()))
	return p, func() { require.NoError(t, p.Shutdown(t.Context())) }
}

func liveMegabytes() float64 {
	runtime.GC()
	runtime.GC() // The second empties the pools.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

func labelValues(t *testing.T, telemetry *componenttest.Telemetry) (values []string) {
	for _, name := range []string{"limit_hits", "spans", "trips"} {
		if metric, err := telemetry.GetMetric("otelcol_processor_runguard_" + name); err == nil {
			for _, point := range metric.Data.(metricdata.Sum[int64]).DataPoints {
				for _, label := range point.Attributes.ToSlice() {
					values = append(values, label.Value.AsString())
				}
			}
		}
	}
	require.NoError(t, telemetry.Shutdown(t.Context()))
	return values
}

func TestMemoryLevelsOffAndEverySpanPasses(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow under the race detector")
	}
	// A trace's memory rises and falls each time that it fills, so the last third is held against the peak before it.
	const parts, slackMB, mostMB = 12, 1.5, 30
	// The first use loads what a process then keeps, such as the prices.
	first, stop := startSmall(t, componenttest.NewNopTelemetrySettings(), &tally{})
	for request := range floods[0].requests(0, 1) {
		require.NoError(t, first.ConsumeTraces(t.Context(), request))
	}
	stop()
	for _, f := range floods {
		t.Run(f.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				telemetry, next := componenttest.NewTelemetry(), &tally{}
				settings := telemetry.NewTelemetrySettings()
				settings.TracerProvider = componenttest.NewNopTelemetrySettings().TracerProvider
				core, faults := observer.New(zap.ErrorLevel)
				settings.Logger = zap.New(core)
				before := liveMegabytes()
				p, stop := startSmall(t, settings, next)
				var peaks [2]float64
				for part := range parts {
					for request := range f.requests(f.small*part/parts, f.small*(part+1)/parts) {
						require.NoError(t, p.ConsumeTraces(t.Context(), request))
						synctest.Wait()
					}
					late := 3 * part / parts / 2
					peaks[late] = max(peaks[late], liveMegabytes()-before)
				}
				stop()
				t.Logf("%.1f MB, then %.1f MB", peaks[0], peaks[1])
				assert.Less(t, peaks[1], peaks[0]+slackMB)
				assert.Less(t, peaks[1], float64(mostMB))
				assert.EqualValues(t, f.small, next.spans.Load())
				assert.Empty(t, faults.All())
				assert.Contains(t, labelValues(t, telemetry), f.shows)
				assert.Less(t, liveMegabytes()-before, slackMB, "shutdown must free the state")
			})
		})
	}
}

// BenchmarkFlood shows that the time for a span does not grow with the size of the flood.
func BenchmarkFlood(b *testing.B) {
	for _, f := range floods {
		for _, size := range []int{f.small, 10 * f.small} {
			b.Run(fmt.Sprintf("%s/%d", f.name, size), func(b *testing.B) {
				for b.Loop() {
					p, stop := startSmall(b, componenttest.NewNopTelemetrySettings(), &tally{})
					for request := range f.requests(0, size) {
						require.NoError(b, p.ConsumeTraces(b.Context(), request))
					}
					stop()
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*size), "ns/span")
			})
		}
	}
}
