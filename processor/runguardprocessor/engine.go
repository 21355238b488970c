package runguardprocessor

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/processor"
	"go.uber.org/zap"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/guard"
)

const (
	sweepEvery = time.Second
	// stopTimeout bounds each step of a shutdown, whose own context may already be cancelled.
	stopTimeout = 5 * time.Second
)

// engine is what one configured processor owns, however many pipelines name it:
// state, listeners and telemetry.
type engine struct {
	config    *Config
	settings  processor.Settings
	guard     *guard.Guard
	telemetry *telemetry
	// dispatch takes new trips. With shared state it has them claimed before they reach report.
	dispatch func([]guard.Trip)
	// stops undoes what start did, and runs last to first.
	stops []func(context.Context)

	forgetting forgetting

	mu     sync.RWMutex
	queues []*tripQueue
}

func newEngine(set processor.Settings, config *Config) (*engine, error) {
	telemetry, err := newTelemetry(set)
	if err != nil {
		return nil, err
	}
	telemetry.attributes = config.Metrics.Attributes
	e := &engine{config: config, settings: set, telemetry: telemetry}
	e.dispatch = e.report
	e.guard, err = guard.New(&config.Config, guard.Options{
		Meter: telemetry, OnWarningEnd: telemetry.warningEnded, OnPanic: e.logPanic, OnForget: e.logForgotten, OnGuess: e.logGuess,
		MemoryLimit: processMemory(),
		Saved:       config.Storage != nil, Synced: config.SharedState != nil, MetricLabels: config.Metrics.Attributes,
	})
	if err != nil {
		return nil, err
	}
	return e, telemetry.watch(e.guard)
}

func (e *engine) start(ctx context.Context, host component.Host) error {
	if err := e.startState(ctx, host); err != nil {
		return err
	}
	e.warnOfSettings()
	e.warnOfOldPrices()
	e.startSweeping()
	if err := e.startListeners(ctx, host); err != nil {
		return err
	}
	e.settings.Logger.Info("RunGuard is watching", zap.String("mode", string(e.config.Mode)), zap.String("prices_of", e.guard.PricesDate()))
	return nil
}

func (e *engine) warnOfSettings() {
	for _, b := range e.guard.Budgets() {
		if b.Period != budget.Hour && e.config.Storage == nil && e.config.SharedState == nil {
			e.settings.Logger.Warn("A restart or reload will forget this budget's spend; set storage or shared_state", zap.String("budget", b.Name))
		}
	}
}

func (e *engine) stop(ctx context.Context) {
	for _, stop := range slices.Backward(e.stops) {
		step, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
		stop(step)
		cancel()
	}
}

func (e *engine) startSweeping() {
	done := make(chan struct{})
	var sweeper sync.WaitGroup
	sweeper.Go(func() {
		ticker := time.NewTicker(sweepEvery)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				e.dispatch(e.guard.Sweep())
			case <-done:
				return
			}
		}
	})
	e.stops = append(e.stops, func(context.Context) {
		close(done)
		sweeper.Wait()
	})
}

// logPanic leaves out the panic's value, which could hold a span's content.
func (e *engine) logPanic(any) {
	e.settings.Logger.Error("RunGuard skipped some spans and passed them on; please report this bug", zap.Stack("stack"))
}

// report counts, logs and queues trips. It never blocks.
func (e *engine) report(trips []guard.Trip) {
	if len(trips) == 0 {
		return
	}
	e.guard.Remember(trips)
	e.mu.RLock()
	defer e.mu.RUnlock()
	for i := range trips {
		trip := &trips[i]
		e.telemetry.tripped(trip)
		if line := e.settings.Logger.Check(zap.WarnLevel, "RunGuard tripped"); line != nil {
			line.Write(tripFields(trip)...)
		}
		way, _ := trip.Route.(*route)
		if way == nil {
			way = &route{}
		}
		queue := way.trips
		if !slices.Contains(e.queues, queue) {
			if len(e.queues) == 0 {
				e.telemetry.tripsDropped(1)
				continue
			}
			queue = e.queues[0]
		}
		queue.add(queuedTrip{trip, way})
	}
}

func (e *engine) addQueue(q *tripQueue) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.queues = append(e.queues, q)
}

func (e *engine) removeQueue(q *tripQueue) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.queues = slices.DeleteFunc(e.queues, func(o *tripQueue) bool { return o == q })
}

func (e *engine) hasQueue(q *tripQueue) bool {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return slices.Contains(e.queues, q)
}

func (e *engine) queueCount() int {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return len(e.queues)
}
