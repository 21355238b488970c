// Package guard is the engine: spans in, trips out. The processor and the
// command line both call it, so they cannot disagree.
//
// A batch is read without a lock. Then it holds its traces, has their trees and the ledger turn
// the spans into changes, holds the sessions that those name, and applies and
// judges each one's changes in order of time. Tools, budgets and days come last, one at a time.
// Whoever holds several records takes them in that order, each kind by key, and does no I/O.
package guard

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/blindspot"
	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/intake"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/policy"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/query"
	"github.com/otel-runguard/runguard/internal/records"
	"github.com/otel-runguard/runguard/internal/state"
	"github.com/otel-runguard/runguard/internal/surge"
	"github.com/otel-runguard/runguard/internal/traces"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Options is what the engine's owner provides. The zero value is a live engine that reports nothing but trips.
// Its functions but OnPanic are called with no record held.
type Options struct {
	// Now is the collector's clock. It defaults to time.Now.
	Now func() time.Time
	// SpanTime runs cooldowns and expiry on the times in the spans, to replay
	// recorded traces. Calls must then not overlap.
	SpanTime bool
	Meter    Meter
	// MetricLabels names up to MaxMetricLabels attributes by which the meter is told usage.
	MetricLabels []string
	// MemoryLimit is the process's in bytes, or zero if it has none.
	MemoryLimit uint64
	// OnFinal is given every GenAI span once its trace is forgotten, and its session can no longer change.
	OnFinal func(*ledger.Detail)
	// OnWarningEnd is told whether a warning ended in a block, or else because its pattern did.
	OnWarningEnd func(detector detect.Detector, service string, blocked bool)
	// OnGuess is told once of each model whose price is guessed. A trace may be held.
	OnGuess func(pricing.Guess)
	// OnForget is told of spend and orders for which there was no room.
	OnForget func(Forgotten)
	// OnPanic is told of a bug that made the engine skip something.
	OnPanic func(cause any)
	// Saved and Synced keep track of changes for Unsaved and Unsynced.
	Saved, Synced bool
}

// Source says where a batch came from.
type Source struct {
	// Route comes back in the trips that the batch's spans lead to, even later ones.
	Route any
	// Gate is set for spans that came through the gate.
	Gate bool
	// Costs, unless it is nil, is given those of the model calls that are no duplicates.
	Costs map[detect.SpanRef]Cost
}

// Guard is safe for concurrent use.
type Guard struct {
	*query.View
	options Options
	config  Config
	tables  *records.Tables
	surges  *surge.Watch
	intake  *intake.Reader
	pricer  *pricing.Pricer
	blind   *blindspot.Book
	// sessionWindow is how many tool calls a session keeps.
	sessionWindow int

	traces     *traces.Table
	holds      ledger.Holds
	forecaster ledger.Forecaster

	callClaims callClaims
	forgotAt   atomic.Int64
	clock      spanClock
	batches    sync.Pool
}

// New returns an engine with no state.
func New(config *Config, options Options) (*Guard, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	if options.Meter == nil {
		options.Meter = noMeter{}
	}
	pricer, err := pricing.New(config.Pricing, options.OnGuess)
	if err != nil {
		return nil, err
	}
	g := &Guard{
		options: options, config: *config, pricer: pricer,
		blind: blindspot.NewBook(blindspot.Options{Replay: options.SpanTime, Shared: options.Synced, Meter: options.Meter}),
	}
	g.forecaster.Pricer = pricer
	g.makeTables()
	g.surges = surge.NewWatch(g.tables)
	labelKeys := slices.Compact(slices.Sorted(slices.Values(slices.Concat(g.tables.Budgets.Attributes(), options.MetricLabels))))
	g.intake = intake.NewReader(intake.Settings{
		SessionKeys: config.Session.Keys, ScopeKeys: config.Session.Scope, LabelKeys: labelKeys, Policies: g.tables.Policies, Pricer: pricer,
	})
	g.View = query.New(query.Sources{
		Tables: g.tables, BlindSpots: g.blind, Times: g.times, WithTree: g.withTree, SessionKeys: config.Session.Keys, ScopeKeys: config.Session.Scope,
		Holds: &g.holds, Forecaster: &g.forecaster,
	})
	g.batches.New = func() any { return newBatch(g) }
	return g, nil
}

func (g *Guard) makeTables() {
	c, room := &g.config, g.config.room(g.options.MemoryLimit)
	settings := records.Settings{
		IdleTimeout: int64(c.Session.IdleTimeout), Cooldown: int64(c.Breaker.Cooldown), Grace: c.Breaker.Grace, Replay: g.options.SpanTime,
	}
	// The config has been checked.
	settings.Policies, _ = policy.New(c.Mode, c.Detectors, c.Overrides)
	settings.Budgets, _ = budget.New(c.Budgets)
	if g.options.Saved {
		settings.Readers = state.Storage
	}
	runWindow := 0
	for _, own := range settings.Policies.All() {
		run, sessions := own.Detectors.ToolStorm.Windows()
		runWindow, g.sessionWindow = max(runWindow, run), max(g.sessionWindow, sessions)
	}
	// Traces are saved, but never shared.
	traceReaders := settings.Readers
	if g.options.Synced {
		settings.Readers |= state.Peers | state.Urgent
	}
	g.tables = records.New(settings, room.Room)
	g.traces = traces.NewTable(traces.Settings{
		Live: room.traces, Closed: room.closed, ResponseBytes: room.responses, Readers: traceReaders, IdleTimeout: settings.IdleTimeout,
		CallWindow: runWindow, Stamps: &g.tables.Stamps, Pricer: g.pricer, OnFinal: g.options.OnFinal,
	})
}

// Observe reads a batch whole and returns the trips that it completes. It
// neither changes nor keeps the batch.
func (g *Guard) Observe(request ptrace.Traces, from Source) []Trip {
	b := g.begin()
	b.from = from
	b.in.Read(request, b.at)
	if g.options.SpanTime {
		g.clock.advance(b.in.LatestEnd())
		b.now, b.followSpans = g.clock.now, true
		b.traces.Begin(b.now)
	} else {
		b.in.DateByArrival()
	}
	source := traces.Source{Route: from.Route, Gate: from.Gate}
	if g.options.Synced && !from.Gate {
		source.Postpone = b.postpone
	}
	b.traces.Add(b.in, source)
	b.endHolds()
	b.claimCounted()
	b.countSpans()
	b.Survives(b.findCosts)
	return b.end()
}

// PricesDate returns the day of the price table in use, as YYYY-MM-DD.
func (g *Guard) PricesDate() string { return g.pricer.Date() }

// Intake returns what reads the spans.
func (g *Guard) Intake() *intake.Reader { return g.intake }

func (g *Guard) withTree(id detect.TraceID, use func(*tracetree.Tree)) {
	g.traces.With(id, func(trace *traces.Trace) { use(trace.Tree) })
}
