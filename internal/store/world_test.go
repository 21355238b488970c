package store

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/query"
	st "github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/test/harness"
)

var epoch = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func eachRecording(t *testing.T, test func(*testing.T, []ptrace.Traces)) {
	names, err := fs.Glob(os.DirFS(harness.Path("testdata")), "*/*/*.jsonl")
	require.NoError(t, err)
	require.NotEmpty(t, names)
	for i, name := range names {
		if !testing.Short() || i%8 == 0 {
			t.Run(name, func(t *testing.T) { test(t, harness.Recording(t, name)) })
		}
	}
}

func newEngine(t testing.TB, options guard.Options, configure func(*guard.Config)) *guard.Guard {
	config := guard.DefaultConfig()
	config.Limits.MaxSessions, config.Limits.MaxTraces = 1000, 1000
	if configure != nil {
		configure(&config)
	}
	engine, err := guard.New(&config, options)
	require.NoError(t, err)
	return engine
}

// memoryDisk applies a batch whole or not at all, as file_storage does.
type memoryDisk struct {
	storage.Client
	values map[string][]byte
	// refuses, if set, may fail a batch for one of its operations.
	refuses func(*storage.Operation) error
	written []string
}

func (d *memoryDisk) Batch(_ context.Context, operations ...*storage.Operation) error {
	for _, operation := range operations {
		if d.refuses != nil {
			if err := d.refuses(operation); err != nil {
				return err
			}
		}
	}
	for _, operation := range operations {
		d.written = append(d.written, operation.Key)
		if operation.Type == storage.Delete {
			delete(d.values, operation.Key)
		} else {
			d.values[operation.Key] = operation.Value
		}
	}
	return nil
}

func (d *memoryDisk) Walk(_ context.Context, visit storage.WalkFunc) error {
	for name, value := range d.values {
		lent := slices.Clone(value)
		if _, err := visit(name, lent); err != nil {
			return err
		}
		clear(lent)
	}
	return nil
}

func (d *memoryDisk) names(kind string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(d.values)), func(name string) bool { return !strings.HasPrefix(name, kind) })
}

// collector is an engine with a disk, and a clock that the test moves.
type collector struct {
	*guard.Guard
	t         testing.TB
	now       time.Time
	configure func(*guard.Config)
	disk      *memoryDisk
	saver     *Saver
	loaded    Loaded
	trips     []guard.Trip
}

func newCollector(t testing.TB, configure func(*guard.Config)) *collector {
	c := &collector{t: t, now: epoch, configure: configure, disk: &memoryDisk{values: map[string][]byte{}}}
	require.NoError(t, c.start())
	return c
}

func (c *collector) start() (err error) {
	c.Guard = newEngine(c.t, guard.Options{Saved: true, Now: func() time.Time { return c.now }}, c.configure)
	c.saver, c.loaded, err = Load(c.t.Context(), c.Guard, c.disk)
	return err
}

func (c *collector) save() { require.NoError(c.t, c.saver.Save(c.t.Context())) }

func (c *collector) restart() {
	c.save()
	require.NoError(c.t, c.start())
	require.NoError(c.t, c.loaded.Damage)
}

func (c *collector) observe(requests ...ptrace.Traces) {
	for _, request := range requests {
		st.CatchUp(&c.now, request)
		c.trips = append(c.trips, c.Observe(request, guard.Source{})...)
	}
}

func (c *collector) wait(d time.Duration) {
	c.now = c.now.Add(d)
	c.trips = append(c.trips, c.Sweep()...)
}

// figures is what a user can see of a session.
type figures struct {
	Service string
	Totals  pricing.Totals
	Turns   int
	Breaker breaker.State
}

func figuresOf(engine *guard.Guard) map[string]figures {
	all := map[string]figures{}
	for s := range engine.Sessions() {
		if s.Totals != (pricing.Totals{}) || s.Breaker.State != breaker.Closed {
			// Earlier releases did not keep these.
			s.Totals.Guessed, s.Totals.CachedTokens = 0, 0
			all[s.ID] = figures{s.Service, s.Totals, s.Turns, s.Breaker.State}
		}
	}
	return all
}

func describe(trips []guard.Trip) (lines []string) {
	for _, trip := range trips {
		id := ""
		if trip.Session != nil {
			id = trip.Session.ID
		}
		lines = append(lines, fmt.Sprintf("%s/%s %s in session %q", trip.Detector, trip.Pattern, trip.Action, id))
	}
	return lines
}

func recording(t testing.TB, name string) []ptrace.Traces {
	return harness.Recording(t, "traces/pydantic-ai/"+name+".jsonl")
}

// ask and cost are for the session "s".
func (c *collector) ask() query.Decision {
	decision, _ := c.Decide(query.Query{SessionIDs: []string{"s"}})
	return decision
}

func (c *collector) cost() float64 { return figuresOf(c.Guard)["s"].Totals.Cost.USD() }

func paid(usd float64) st.Node { return st.Chat(10, 10).Costing(usd) }
