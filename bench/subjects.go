package main

import (
	"context"
	"io"
	"sync/atomic"
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/connector/spanmetricsconnector"
	"github.com/open-telemetry/opentelemetry-collector-contrib/processor/tailsamplingprocessor"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/connector"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/otel-runguard/runguard/processor/runguardprocessor"
)

// subject is a started component. drain returns once its background work is done.
type subject struct {
	consume func(ptrace.Traces)
	drain   func()
	stop    func()
}

// flow counts the spans that a processor owes the next consumer.
type flow struct {
	owed atomic.Int64
	paid chan struct{}
}

func (f *flow) ConsumeTraces(_ context.Context, batch ptrace.Traces) error {
	if f.owed.Add(-int64(batch.SpanCount())) == 0 {
		select {
		case f.paid <- struct{}{}:
		default:
		}
	}
	return nil
}

func (*flow) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

func (f *flow) drain() {
	for f.owed.Load() != 0 {
		select {
		case <-f.paid:
		case <-time.After(time.Minute):
			panic("a processor has lost spans, so its figures would be too low")
		}
	}
}

// telemetry is as in a collector: live metrics, and sampled logs. onLog hears of every entry.
func telemetry(onLog func(zapcore.Entry, zapcore.SamplingDecision)) component.TelemetrySettings {
	settings := componenttest.NewNopTelemetrySettings()
	settings.MeterProvider = sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader()))
	core := zapcore.NewCore(zapcore.NewConsoleEncoder(zap.NewProductionEncoderConfig()), zapcore.AddSync(io.Discard), zap.InfoLevel)
	settings.Logger = zap.New(zapcore.NewSamplerWithOptions(core, 10*time.Second, 10, 100, zapcore.SamplerHook(onLog)))
	return settings
}

func configured(factory component.Factory, settings map[string]any) component.Config {
	config := factory.CreateDefaultConfig()
	check(confmap.NewFromStringMap(settings).Unmarshal(config))
	return config
}

func started(c processor.Traces) subject {
	ctx := context.Background()
	check(c.Start(ctx, componenttest.NewNopHost()))
	return subject{
		consume: func(batch ptrace.Traces) { check(c.ConsumeTraces(ctx, batch)) },
		drain:   func() {},
		stop:    func() { check(c.Shutdown(ctx)) },
	}
}

func startedProcessor(factory processor.Factory, settings map[string]any) subject {
	next := &flow{paid: make(chan struct{}, 1)}
	set := processor.Settings{ID: component.NewID(factory.Type()), TelemetrySettings: telemetry(func(entry zapcore.Entry, _ zapcore.SamplingDecision) {
		if entry.Message == "RunGuard tripped" {
			next.owed.Add(1)
		}
	})}
	s := started(must(factory.CreateTraces(context.Background(), set, configured(factory, settings), next)))
	return subject{drain: next.drain, stop: s.stop, consume: func(batch ptrace.Traces) {
		next.owed.Add(batchSpans)
		s.consume(batch)
	}}
}

func runGuard(settings map[string]any) subject {
	return startedProcessor(runguardprocessor.NewFactory(), settings)
}

// tailSampling has its cheapest policy, and a short wait that keeps few traces in memory.
func tailSampling() subject {
	return startedProcessor(tailsamplingprocessor.NewFactory(), map[string]any{
		"decision_wait": "1s", "num_traces": 2 * *roundSpans,
		"policies": []any{map[string]any{"name": "all", "type": "always_sample"}},
	})
}

func spanMetrics() subject {
	factory := spanmetricsconnector.NewFactory()
	set := connector.Settings{ID: component.NewID(factory.Type()), TelemetrySettings: telemetry(func(zapcore.Entry, zapcore.SamplingDecision) {})}
	return started(must(factory.CreateTracesToMetrics(context.Background(), set, configured(factory, nil), consumertest.NewNop())))
}

// bareWalk is the least that any processor which looks at attributes must do.
func bareWalk() subject {
	walked := 0
	stop := func() {
		if walked == 0 {
			panic("the walk read no attribute, so its figures would be too low")
		}
	}
	return subject{drain: func() {}, stop: stop, consume: func(batch ptrace.Traces) {
		// Nested iterators would allocate.
		for r := range batch.ResourceSpans().Len() {
			scopes := batch.ResourceSpans().At(r).ScopeSpans()
			for s := range scopes.Len() {
				spans := scopes.At(s).Spans()
				for i := range spans.Len() {
					attributes := spans.At(i).Attributes()
					for _, key := range [...]string{"gen_ai.operation.name", "gen_ai.conversation.id", "gen_ai.usage.input_tokens"} {
						if value, ok := attributes.Get(key); ok {
							walked += len(value.Str()) + int(value.Int())
						}
					}
				}
			}
		}
	}}
}
