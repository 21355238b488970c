package runguardprocessor

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/otel-runguard/runguard/processor/runguardprocessor/internal/metadata"
	"github.com/otel-runguard/runguard/test/harness"
)

// rig is one configured processor, with its metrics and logs at hand.
type rig struct {
	t         *testing.T
	factory   processor.Factory
	config    component.Config
	settings  processor.Settings
	telemetry *componenttest.Telemetry
	logs      *observer.ObservedLogs
}

func newRig(t *testing.T, config map[string]any) *rig {
	r := &rig{t: t, factory: NewFactory(), telemetry: componenttest.NewTelemetry()}
	t.Cleanup(func() { require.NoError(t, r.telemetry.Shutdown(context.WithoutCancel(t.Context()))) })
	r.config = r.factory.CreateDefaultConfig()
	require.NoError(t, confmap.NewFromStringMap(config).Unmarshal(r.config))
	core, logs := observer.New(zap.DebugLevel)
	r.settings = processor.Settings{ID: component.NewID(metadata.Type), TelemetrySettings: r.telemetry.NewTelemetrySettings()}
	r.settings.Logger, r.logs = zap.New(core), logs
	return r
}

// pipeline starts the processor in one more pipeline.
func (r *rig) pipeline(next consumer.Traces) processor.Traces {
	p, err := r.factory.CreateTraces(r.t.Context(), r.settings, r.config, next)
	require.NoError(r.t, err)
	require.NoError(r.t, p.Start(r.t.Context(), componenttest.NewNopHost()))
	r.t.Cleanup(func() { r.stop(p) })
	return p
}

func (r *rig) stop(p processor.Traces) {
	cancelled, cancel := context.WithCancel(r.t.Context())
	cancel()
	require.NoError(r.t, p.Shutdown(cancelled))
}

func (r *rig) send(p processor.Traces, requests ...ptrace.Traces) {
	for _, request := range requests {
		require.NoError(r.t, p.ConsumeTraces(r.t.Context(), request))
	}
}

// counter returns a counter's value for each value of one of its labels.
func (r *rig) counter(name, label string) map[string]int64 {
	values := map[string]int64{}
	if metric, err := r.telemetry.GetMetric("otelcol_processor_runguard_" + name); err == nil {
		for _, point := range metric.Data.(metricdata.Sum[int64]).DataPoints {
			value, _ := point.Attributes.Value(attribute.Key(label))
			values[value.AsString()] += point.Value
		}
	}
	return values
}

func pydanticRecording(t *testing.T, name string) []ptrace.Traces {
	return harness.Recording(t, "traces/pydantic-ai/"+name+".jsonl")
}

func tripSpansIn(requests []ptrace.Traces) (trips []ptrace.Span) {
	for _, span := range harness.Spans(requests...) {
		if span.Name() == tripSpanName {
			trips = append(trips, span)
		}
	}
	return trips
}

// costlyCalls is model calls that each spend a session's whole default budget.
func costlyCalls(service string, firstSession, count int) ptrace.Traces {
	traces := ptrace.NewTraces()
	group := traces.ResourceSpans().AppendEmpty()
	group.Resource().Attributes().PutStr("service.name", service)
	spans := group.ScopeSpans().AppendEmpty().Spans()
	for i := range count {
		span, id := spans.AppendEmpty(), spanID(uint64(1+firstSession+i))
		span.SetTraceID([16]byte(append(id[:], id[:]...)))
		span.SetSpanID(id)
		span.SetStartTimestamp(1)
		span.SetEndTimestamp(2)
		span.Attributes().PutStr("gen_ai.operation.name", "chat")
		span.Attributes().PutDouble("operation.cost", 6)
	}
	return traces
}
