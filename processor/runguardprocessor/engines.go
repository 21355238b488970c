package runguardprocessor

import (
	"context"
	"sync"

	"go.opentelemetry.io/collector/component"
)

// engineKey has the config as well as the id, so that an engine is never reused after a reload.
type engineKey struct {
	id     component.ID
	config *Config
}

// engines gives the pipelines that name the same processor one engine. The
// Collector makes an instance for each, and its own helper for this is internal.
type engines struct {
	mu      sync.Mutex
	running map[engineKey]*engine
}

func (all *engines) join(ctx context.Context, host component.Host, p *pipeline) error {
	all.mu.Lock()
	defer all.mu.Unlock()
	key := engineKey{p.settings.ID, p.config}
	e, running := all.running[key]
	if !running {
		var err error
		if e, err = newEngine(p.settings, p.config); err != nil {
			return err
		}
		all.running[key] = e
	}
	// The Collector calls Shutdown after a failed Start too, and leave then undoes all this.
	p.engine, p.trips = e, startTripQueue(p.next, e.telemetry, p.settings.Logger)
	e.addQueue(p.trips)
	if running {
		return nil
	}
	return e.start(ctx, host)
}

func (all *engines) leave(ctx context.Context, p *pipeline) {
	all.mu.Lock()
	defer all.mu.Unlock()
	e := p.engine
	if e == nil || !e.hasQueue(p.trips) {
		return
	}
	if e.queueCount() == 1 {
		// The engine's last trips still need a way out.
		e.stop(ctx)
		delete(all.running, engineKey{p.settings.ID, p.config})
		defer e.telemetry.shutdown()
	}
	e.removeQueue(p.trips)
	p.trips.stop()
}
