package runguardprocessor

import (
	"context"

	"go.opentelemetry.io/collector/component"
)

func (e *engine) startListeners(context.Context, component.Host) error { return nil }
