package main

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/connector/spanmetricsconnector"
	"github.com/open-telemetry/opentelemetry-collector-contrib/processor/tailsamplingprocessor"
	"github.com/open-telemetry/opentelemetry-collector-contrib/processor/transformprocessor"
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

// transform does the simplest part of RunGuard's work as one would without it: it prices eight models, and hashes each tool call.
func transform() subject {
	var statements []any
	for i, model := range []string{"gpt-4o", "gpt-4o-mini", "gpt-4.1", "gpt-5", "gpt-5-mini", "claude-sonnet-4-5", "claude-haiku-4-5", "gemini-2.5-pro"} {
		statements = append(statements, fmt.Sprintf(`set(span.attributes["cost"], Double(span.attributes["gen_ai.usage.input_tokens"]) * 0.00000%d + `+
			`Double(span.attributes["gen_ai.usage.output_tokens"]) * 0.0000%d) where span.attributes["gen_ai.request.model"] == %q `+
			`and span.attributes["gen_ai.usage.input_tokens"] != nil and span.attributes["gen_ai.usage.output_tokens"] != nil`, i+1, i+1, model))
	}
	statements = append(statements, `set(span.attributes["call"], SHA256(Concat([span.attributes["gen_ai.tool.name"], `+
		`span.attributes["gen_ai.tool.call.arguments"], span.attributes["gen_ai.tool.call.result"]], "|"))) where span.attributes["gen_ai.tool.name"] != nil`)
	return startedProcessor(transformprocessor.NewFactory(), map[string]any{"error_mode": "propagate", "trace_statements": statements})
}

// codec is what any collector does to a span that it receives and exports.
func codec() subject {
	return subject{drain: func() {}, stop: func() {}, consume: func(batch ptrace.Traces) { decoded([]ptrace.Traces{batch}) }}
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
