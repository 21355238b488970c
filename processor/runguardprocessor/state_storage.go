package runguardprocessor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.uber.org/zap"

	"github.com/otel-runguard/runguard/internal/store"
)

const (
	saveEvery = time.Second
	// slowSave is when a save has taken so long that a crash would lose more than 5 seconds.
	slowSave = 4 * time.Second
	// lastSaveTimeout is how long a hung disk can hold up a shutdown.
	lastSaveTimeout = 20 * time.Second
)

var (
	errCannotList = errors.New("cannot list its keys, which RunGuard needs; use file_storage")
	errSlowDisk   = fmt.Errorf("the storage has not answered for %s", slowSave)
)

// saving keeps an engine's state in a storage extension.
type saving struct {
	health *storeHealth
	logger *zap.Logger
	// client is nil if the storage could not be opened.
	client storage.Client
	save   func(context.Context) error
}

func (e *engine) startSaving(ctx context.Context, host component.Host) error {
	extension, err := findExtension[storage.Extension](host, *e.config.Storage, "storage")
	if err != nil {
		return err
	}
	s := &saving{logger: e.settings.Logger, health: e.watchStore("storage",
		"RunGuard cannot save its state; detection goes on in memory, and a restart would forget what is unsaved",
		"RunGuard is saving its state again")}
	err = surviveDamage(func() error { return s.load(ctx, extension, e) })
	if errors.Is(err, errCannotList) {
		s.close(ctx)
		return fmt.Errorf("%q %w", e.config.Storage, err)
	} else if err != nil {
		// Each save that is missed counts, so that an alert lasts as long as the fault.
		unread := fmt.Errorf("the saved state was not loaded, and is left as it is until a restart or reload: %w", err)
		s.save = func(context.Context) error { return unread }
		s.health.note(unread)
	}

	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		s.run(stopping)
	}()
	e.stops = append(e.stops, func(context.Context) {
		close(stopping)
		select {
		case <-stopped:
		case <-time.After(lastSaveTimeout):
			s.logger.Error("RunGuard gave up waiting for its storage, and its latest state may be lost")
		}
	})
	return nil
}

func (s *saving) load(ctx context.Context, extension storage.Extension, e *engine) error {
	client, err := extension.GetClient(ctx, component.KindProcessor, e.settings.ID, "")
	if err != nil {
		return err
	}
	s.client = client
	disk, ok := client.(store.Disk)
	if !ok {
		return errCannotList
	}
	saver, loaded, err := store.Load(ctx, e.guard, disk)
	if err != nil {
		return err
	}
	if loaded.Damaged > 0 {
		e.telemetry.stateFailed("storage")
		s.logger.Warn("RunGuard skipped damaged records in its saved state", zap.Int("records", loaded.Damaged), zap.Error(loaded.Damage))
	}
	s.logger.Info("RunGuard loaded its saved state", zap.Int("records", loaded.Records))
	s.save = saver.Save
	return nil
}

// run saves at intervals, and once more when it is stopped.
func (s *saving) run(stopping <-chan struct{}) {
	ctx := context.Background()
	defer s.close(ctx)
	ticker := time.NewTicker(saveEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			s.saveOnce(ctx)
		case <-stopping:
			s.saveOnce(ctx)
			return
		}
	}
}

// saveOnce also reports a disk that hangs, which gives no error of its own.
func (s *saving) saveOnce(ctx context.Context) {
	outcome := make(chan error)
	go func() { outcome <- surviveDamage(func() error { return s.save(ctx) }) }()
	for {
		select {
		case err := <-outcome:
			s.health.note(err)
			return
		case <-time.After(slowSave):
			s.health.note(errSlowDisk)
		}
	}
}

func (s *saving) close(ctx context.Context) {
	if s.client == nil {
		return
	}
	if err := surviveDamage(func() error { return s.client.Close(ctx) }); err != nil {
		s.logger.Warn("RunGuard could not close its storage", zap.Error(err))
	}
}

// surviveDamage makes an error of the panic with which file_storage meets some damage to its file.
func surviveDamage(use func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the storage's file seems to be damaged: %v", cause)
		}
	}()
	return use()
}
