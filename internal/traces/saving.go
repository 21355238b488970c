package traces

import (
	"encoding/hex"
	"math"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/replica"
	"github.com/otel-runguard/runguard/internal/state"
)

func traceName(id detect.TraceID, closed bool) string {
	if closed {
		return "ledger/" + hex.EncodeToString(id[:])
	}
	return "trace/" + hex.EncodeToString(id[:])
}

// Name is that under which the trace is saved.
func (t *Trace) Name() string { return traceName(t.Tree.ID, t.Closed) }

// Unsaved visits the traces that have changed since it last did.
func (t *Table) Unsaved(visit func(replica.Saved)) {
	unsavedTraces(t.live, false, visit)
	unsavedTraces(t.closed, true, visit)
}

func unsavedTraces(table *state.Table[detect.TraceID, Trace], closed bool, visit func(replica.Saved)) {
	table.Drain(state.Storage, math.MaxInt, func(id detect.TraceID, e *traceEntry) {
		if e == nil {
			visit(replica.Saved{Name: traceName(id, closed)})
			return
		}
		trace := e.Value
		trace.unpack(id)
		visit(replica.Saved{Name: traceName(id, closed), Used: e.Used(), Value: &trace})
		trace.Tree.Saved()
		trace.Book.Saved()
	})
}

// Restore takes in a trace that was saved.
func (b *Batch) Restore(saved *Trace, used int64) {
	b.table.finder.Recall(saved.Tree.ID, saved.Book)
	b.table.Stamps.Pass(saved.Began, b.now)
	for i := range saved.Book.Rows {
		b.table.Stamps.Pass(saved.Book.Rows[i].Entered, b.now)
	}
	if saved.Closed {
		b.putClosed(saved.Tree.ID, saved, saved.owner(), used, state.Loaded)
		return
	}
	saved.tier = tierActive
	if b.now-used >= quietAfter {
		_, unnamed := saved.Tree.Unnamed()
		saved.unnamed = int32(unnamed)
	}
	e := b.table.live.HoldOrAdd(saved.Tree.ID)
	e.Value = *saved
	b.putTrace(e, used, state.Loaded)
}
