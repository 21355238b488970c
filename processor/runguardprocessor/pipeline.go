package runguardprocessor

import (
	"context"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/collector/processor/processorhelper"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/guard"
)

// pipeline is the processor as one pipeline sees it: its own next consumer and
// trip queue, around an engine that other pipelines may share.
type pipeline struct {
	settings processor.Settings
	config   *Config
	engines  *engines
	next     consumer.Traces

	// engine and trips are set from Start on.
	engine *engine
	trips  *tripQueue
}

// route is the way out for the trips that a request's spans lead to.
type route struct {
	// trips is nil for a request to the gate, which belongs to no pipeline.
	trips  *tripQueue
	client client.Info
}

func newPipeline(ctx context.Context, set processor.Settings, cfg *Config, next consumer.Traces, shared *engines) (processor.Traces, error) {
	p := &pipeline{settings: set, config: cfg, engines: shared, next: next}
	return processorhelper.NewTraces(ctx, set, cfg, next, p.process,
		processorhelper.WithCapabilities(consumer.Capabilities{MutatesData: cfg.Annotate}),
		processorhelper.WithStart(p.start),
		processorhelper.WithShutdown(p.shutdown),
	)
}

func (p *pipeline) start(ctx context.Context, host component.Host) error {
	return p.engines.join(ctx, host, p)
}

// shutdown never fails, because an error here ends the process during a reload.
func (p *pipeline) shutdown(ctx context.Context) error {
	p.engines.leave(ctx, p)
	return nil
}

// process judges before it forwards, so the gate reflects every export that has been acknowledged.
func (p *pipeline) process(ctx context.Context, traces ptrace.Traces) (ptrace.Traces, error) {
	from := guard.Source{Route: &route{p.trips, client.FromContext(ctx)}}
	if p.config.Annotate {
		from.Costs = map[detect.SpanRef]guard.Cost{}
	}
	p.engine.dispatch(p.engine.guard.Observe(traces, from))
	if len(from.Costs) > 0 {
		annotate(traces, from.Costs)
	}
	return traces, nil
}
