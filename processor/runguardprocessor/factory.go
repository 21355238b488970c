package runguardprocessor

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/processor"

	"github.com/otel-runguard/runguard/processor/runguardprocessor/internal/metadata"
)

// NewFactory returns the factory of the runguard processor.
func NewFactory() processor.Factory {
	shared := &engines{running: map[engineKey]*engine{}}
	create := func(ctx context.Context, set processor.Settings, cfg component.Config, next consumer.Traces) (processor.Traces, error) {
		return newPipeline(ctx, set, cfg.(*Config), next, shared)
	}
	return processor.NewFactory(metadata.Type, createDefaultConfig, processor.WithTraces(create, metadata.TracesStability))
}
