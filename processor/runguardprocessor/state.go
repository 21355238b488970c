package runguardprocessor

import (
	"context"
	"fmt"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.uber.org/zap"
)

// warnEvery is how often a store that keeps failing is logged.
const warnEvery = time.Minute

// startState fails only on a wrong config. A store that does not work must not keep spans from flowing.
func (e *engine) startState(ctx context.Context, host component.Host) error {
	if e.config.Storage != nil {
		if err := e.startSaving(ctx, host); err != nil {
			return fmt.Errorf("storage: %w", err)
		}
	}
	if e.config.SharedState != nil {
		if err := e.startSyncing(host); err != nil {
			return fmt.Errorf("shared_state: %w", err)
		}
	}
	return nil
}

func findExtension[T any](host component.Host, id component.ID, kind string) (extension T, err error) {
	found, ok := host.GetExtensions()[id]
	if !ok {
		return extension, fmt.Errorf("there is no extension %q; define it under extensions and list it in service.extensions", id)
	}
	extension, ok = found.(T)
	if !ok {
		return extension, fmt.Errorf("%q is not a %s extension", id, kind)
	}
	return extension, nil
}

// storeHealth counts every failure of a store, and logs few of them.
type storeHealth struct {
	telemetry *telemetry
	logger    *zap.Logger
	// store is the config key. warning and relief are the log messages.
	store, warning, relief string

	mu       sync.Mutex
	warnedAt time.Time
	// warned is set from a warning until its relief.
	warned bool
}

func (e *engine) watchStore(store, warning, relief string) *storeHealth {
	// A counter has no series until it is added to, and increase() would miss its first event.
	e.telemetry.add(e.telemetry.metrics.ProcessorRunguardStateErrors, 0, "store", store)
	return &storeHealth{telemetry: e.telemetry, logger: e.settings.Logger, store: store, warning: warning, relief: relief}
}

// note takes the outcome of an attempt to use the store.
func (h *storeHealth) note(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil {
		if h.warned {
			h.logger.Info(h.relief)
		}
		h.warned = false
		return
	}
	h.telemetry.stateFailed(h.store)
	if time.Since(h.warnedAt) >= warnEvery {
		h.warnedAt, h.warned = time.Now(), true
		h.logger.Warn(h.warning, zap.Error(err))
	}
}
