package runguardproxyreceiver

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/receiver"

	"github.com/otel-runguard/runguard/receiver/runguardproxyreceiver/internal/metadata"
)

// NewFactory returns the factory of the runguard_proxy receiver.
func NewFactory() receiver.Factory {
	create := func(_ context.Context, set receiver.Settings, cfg component.Config, next consumer.Traces) (receiver.Traces, error) {
		return newProxy(set, cfg.(*Config), next)
	}
	return receiver.NewFactory(metadata.Type, createDefaultConfig, receiver.WithTraces(create, metadata.TracesStability))
}
