// Package guard is the engine: spans in, trips out. The processor and the
// command line both call it, so they cannot disagree.
//
// Spans are parsed without a lock. After that a goroutine holds at most one
// trace shard and, inside it, one session shard and then one tool shard, and does no I/O.
package guard

import (
	"errors"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/session"
)

// Options is what the engine's owner provides. The zero value is a live engine that reports nothing but trips.
type Options struct {
	// Now is the collector's clock. It defaults to time.Now.
	Now func() time.Time
	// SpanTime runs cooldowns and expiry on the times in the spans, to replay
	// recorded traces. Calls must then not overlap.
	SpanTime bool
	Meter    Meter
	// OnFinal is given every GenAI span once its trace is forgotten, and its session can no longer change.
	OnFinal func(session.Detail)
	// OnPanic is told of a bug that made the engine skip a span.
	OnPanic func(cause any)
	// Saved and Shared keep track of changes for Unsaved and Unshared.
	Saved, Shared bool
}

// Source says where a batch came from.
type Source struct {
	// Route comes back in the trips that the batch's spans lead to, even later ones.
	Route any
	// Gate is set for spans that were posted to the gate.
	Gate bool
}

// Guard is safe for concurrent use.
type Guard struct {
	options     Options
	policies    *policies
	reader      *genai.Reader
	pricer      *pricing.Pricer
	sessionKeys []string
	scopeKeys   []string
	cooldown    int64
	idleTimeout int64
	// runWindow and sessionWindow are how many tool calls are kept.
	runWindow, sessionWindow int

	traces   traceTable
	sessions table[uint64, liveSession]
	tools    table[uint64, liveTool]
	clock    spanClock
	batches  sync.Pool
}

// New returns an engine with no state.
func New(config *Config, options Options) (*Guard, error) {
	if err := errors.Join(config.Check(), config.Pricing.Validate()); err != nil {
		return nil, err
	}
	policies, err := config.policies()
	if err != nil {
		return nil, err
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	if options.Meter == nil {
		options.Meter = noMeter{}
	}
	g := &Guard{
		options:     options,
		policies:    policies,
		reader:      genai.NewReader(config.Session.Keys),
		pricer:      pricing.New(config.Pricing),
		sessionKeys: config.Session.Keys,
		scopeKeys:   config.Session.Scope,
		cooldown:    int64(config.Breaker.Cooldown),
		idleTimeout: int64(config.Session.IdleTimeout),
	}
	g.runWindow, g.sessionWindow = policies.base.detectors.ToolStorm.Windows()
	for _, own := range policies.byService {
		run, sessions := own.detectors.ToolStorm.Windows()
		g.runWindow, g.sessionWindow = max(g.runWindow, run), max(g.sessionWindow, sessions)
	}
	var saved, shared readers
	if options.Saved {
		saved = forStorage
	}
	if options.Shared {
		shared = forPeers
	}
	g.traces = newTraceTable(config.Limits, saved)
	g.sessions = newTable[uint64, liveSession](config.Limits.MaxSessions, shardsFor(config.Limits.MaxSessions), saved|shared)
	g.tools = newTable[uint64, liveTool](maxTools, shardsFor(maxTools), saved|shared)
	g.batches.New = func() any { return &batch{g: g, ordinary: make([][]ordinarySpan, len(g.traces))} }
	return g, nil
}

// Observe reads a batch whole and returns the trips that it completes. It
// neither changes nor keeps the batch.
func (g *Guard) Observe(traces ptrace.Traces, from Source) []Trip {
	b := g.begin()
	b.from = from
	b.read(traces)
	if g.options.SpanTime {
		g.clock.advance(b.latestEnd())
		b.now = g.clock.now
	}
	b.link()
	b.record()
	return b.end()
}

func (g *Guard) begin() *batch {
	b := g.batches.Get().(*batch)
	if g.options.SpanTime {
		b.now, b.at = g.clock.now, g.clock.mark
	} else {
		b.now = g.options.Now().UnixNano()
		b.at = b.now
	}
	return b
}

// spanClock ages state during a replay. It follows the spans forward, by at
// most maxStep a batch, so that files out of order and wrong clocks expire nothing early.
type spanClock struct {
	now int64
	// mark is the span time that now stands for.
	mark int64
}

const (
	maxStep  = int64(time.Minute)
	jumpBack = int64(time.Hour)
)

func (c *spanClock) advance(end int64) {
	switch {
	case end > c.mark:
		c.now += min(end-c.mark, maxStep)
		c.mark = end
	case end != 0 && c.mark-end > jumpBack:
		c.mark = end
	}
}
