package traces

import (
	"cmp"

	"github.com/otel-runguard/runguard/internal/compact"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/intake"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/reuse"
	"github.com/otel-runguard/runguard/internal/state"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Cause is a change that waits to be applied, or is being.
type Cause struct {
	*tracetree.Change
	Trace *Trace
	// Number is its place in the batch.
	Number int
}

// Compare puts the earlier first.
func (c Cause) Compare(o Cause) int {
	if c.Time != o.Time {
		return cmp.Compare(c.Time, o.Time)
	}
	return c.Number - o.Number
}

// Engine is what a Batch works for.
type Engine interface {
	// Survives runs do, and reports false if that had a bug.
	Survives(do func()) bool
	// Apply gives changes to their records. The stamp is the ledger's, or zero if no trace is held.
	Apply(causes []Cause, stamp int64)
	// ResetAt returns when a session was last reset, or zero.
	ResetAt(*tracetree.Key) int64
}

// Source says where spans came from.
type Source struct {
	Route any
	Gate  bool
	// Postpone, if set, is offered each span that may also have reached another collector's gate, and reports whether it takes it.
	Postpone func(detect.TraceID, *tracetree.Span) bool
}

// Unnamed is model calls whose trace has turned out to name no session.
type Unnamed struct {
	Service string
	Calls   int64
}

// Notes is what a batch has met on its way.
type Notes struct {
	// Evictions has the limit that each evicted trace exceeded, and Filled counts the trees that were full.
	Evictions []state.Size
	Filled    int64
	Unnamed   []Unnamed
}

// Batch is the working memory of one call of the engine. It takes Begin, any work, and then Finish.
type Batch struct {
	Notes
	table  *Table
	engine Engine
	now    int64
	in     *intake.Batch
	from   Source

	sorter  traceSorter
	builder tracetree.Builder
	clerk   ledger.Clerk
	packer  compact.Codec
	// twins has, for a span, those in other traces that may be the same call.
	twins  map[detect.SpanRef][]detect.SpanRef
	causes reuse.List[Cause]
	// finals are the details of spans whose session can no longer change.
	finals []ledger.Detail
}

// NewBatch returns one that serves one call after another.
func (t *Table) NewBatch(engine Engine) *Batch {
	b := &Batch{
		table: t, engine: engine, sorter: traceSorter{byID: map[detect.TraceID]*traceWork{}},
		builder: tracetree.Builder{CallWindow: t.CallWindow, KeepsDetails: t.OnFinal != nil, Links: t.links},
	}
	b.clerk = ledger.Clerk{Tree: &b.builder, ResetAt: engine.ResetAt, Price: t.Pricer.Cost}
	return b
}

// Begin starts a call at a time on the collector's clock.
func (b *Batch) Begin(now int64) { b.now, b.Notes = now, Notes{Evictions: b.Evictions[:0]} }

// Room returns how many changes the working memory has room for.
func (b *Batch) Room() int { return cap(b.causes) }

// Finish applies the last words of the traces that have been closed, and lets go of the spans.
func (b *Batch) Finish() {
	b.apply(0)
	for i := range b.finals {
		b.table.OnFinal(&b.finals[i])
	}
	b.sorter.clear()
	b.finals, b.in, b.from = nil, nil, Source{}
}

func (b *Batch) apply(stamp int64) {
	if len(b.causes) > 0 {
		b.engine.Apply(b.causes, stamp)
	}
	b.causes.Clear()
	b.builder.Clear()
	b.clerk.Clear()
}
