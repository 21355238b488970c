package runguardprocessor

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"

	"github.com/otel-runguard/runguard/internal/store"
)

const (
	// syncEvery lets a trip that takes three rounds to find and spread reach every gate well within a second.
	syncEvery      = 100 * time.Millisecond
	syncAfterError = 500 * time.Millisecond
)

func (e *engine) startSyncing(host component.Host) error {
	provider, err := findExtension[store.ServerProvider](host, *e.config.SharedState, "runguard_valkey")
	if err != nil {
		return err
	}
	health := e.watchStore("shared_state",
		"RunGuard cannot share its state; this collector goes on detecting by itself, and will catch up",
		"RunGuard is sharing its state again")
	damage := e.watchStore("shared_state", "RunGuard skipped shared state that it cannot read", "")
	server := provider.Server(e.settings.ID.String())
	syncer := store.NewSyncer(e.guard, server, e.report, damage.note)
	e.dispatch = syncer.Dispatch

	// catchUp syncs until nothing is due, and returns how long to wait before the next time.
	catchUp := func(ctx context.Context) time.Duration {
		for {
			// A round is never cut short: that would lose the answer to a claim.
			more, err := syncer.Sync(context.WithoutCancel(ctx))
			health.note(err)
			if err != nil {
				return syncAfterError
			} else if !more || ctx.Err() != nil {
				return syncEvery
			}
		}
	}
	// A new collector knows the open breakers before its gate answers.
	starting, started := context.WithTimeout(context.Background(), stopTimeout)
	defer started()
	wait := catchUp(starting)

	running, stop := context.WithCancel(context.Background())
	var syncing sync.WaitGroup
	syncing.Go(func() {
		for {
			select {
			case <-time.After(wait):
				wait = catchUp(running)
			case <-running.Done():
				return
			}
		}
	})
	e.stops = append(e.stops, func(ctx context.Context) {
		stop()
		syncing.Wait()
		syncer.Stop()
		// The second time sends the breakers that the first one's merges opened.
		if catchUp(ctx) == syncEvery {
			catchUp(ctx)
		}
		server.Close()
	})
	return nil
}
