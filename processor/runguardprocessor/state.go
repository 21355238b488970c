package runguardprocessor

import (
	"context"
	"errors"

	"go.opentelemetry.io/collector/component"
)

func (e *engine) startState(context.Context, component.Host) error {
	if e.config.Storage != nil || e.config.SharedState != nil {
		return errors.New("storage and shared_state are not supported yet")
	}
	return nil
}
