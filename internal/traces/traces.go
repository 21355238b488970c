// Package traces keeps each trace's tree with its book in the ledger. It holds the traces that a batch
// has spans for, has the two turn those into changes, and hands the changes to the engine.
package traces

import (
	"sync"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/state"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Trace is a tree, and the ledger's book for it.
type Trace struct {
	// Tree and Book are nil while the trace is packed.
	Tree   *tracetree.Tree
	Book   *ledger.Book
	packed packedTrace
	// Route is that of the latest batch, and of an exported one if there was any.
	Route any
	// waiting has, in a replay, the details of earlier trees whose ancestors have not all come.
	waiting *[]ledger.Detail
	// Began is the stamp of the trace's first batch.
	Began int64
	// unnamed is how many model calls have been counted as lacking a session id.
	unnamed int32
	// Gated is set once spans of the trace have come through the gate, and Closed while it is in the table of those.
	Gated, Closed bool
	tier          uint8
}

type traceEntry = state.Entry[detect.TraceID, Trace]

// Settings is a Table's.
type Settings struct {
	Live, Closed state.Size
	// ResponseBytes is the memory for finding calls by their response id.
	ResponseBytes int
	Readers       state.Readers
	IdleTimeout   int64
	// CallWindow is how many tool calls a run keeps.
	CallWindow int
	Stamps     *ledger.Stamps
	Pricer     *pricing.Pricer
	// OnFinal, if set, is given every GenAI span once its session can no longer change.
	OnFinal func(*ledger.Detail)
}

// Table has all traces. It is safe for concurrent use.
type Table struct {
	Settings
	// closed has the rows of the traces that have left live.
	live, closed *state.Table[detect.TraceID, Trace]
	links        *tracetree.Links
	finder       *ledger.Finder
	// whole is held for reading while a batch holds traces.
	whole sync.RWMutex
}

// NewTable returns an empty one.
func NewTable(settings Settings) *Table {
	return &Table{
		Settings: settings, links: new(tracetree.Links), finder: ledger.NewFinder(settings.ResponseBytes),
		live:   state.NewTable[detect.TraceID, Trace](settings.Live, settings.Readers, tracetree.HashTrace),
		closed: state.NewTable[detect.TraceID, Trace](settings.Closed, settings.Readers, tracetree.HashTrace),
	}
}

// Pause waits for a moment between batches, which lasts until resume is called.
func (t *Table) Pause() (resume func()) {
	t.whole.Lock()
	return t.whole.Unlock
}

// Len returns how many traces have not been closed.
func (t *Table) Len() int { return t.live.Len() }

// With calls use with a trace that has not been closed, if there is one.
func (t *Table) With(id detect.TraceID, use func(*Trace)) {
	t.live.With(id, func(e *traceEntry) {
		trace := e.Value
		trace.unpack(id)
		use(&trace)
	})
}
