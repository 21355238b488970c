package guard

import (
	"cmp"
	"encoding/hex"
	"math"
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/records"
	"github.com/otel-runguard/runguard/internal/replica"
	"github.com/otel-runguard/runguard/internal/state"
)

// NameOf returns the name under which a value is saved.
func NameOf(value any) string {
	if trace, ok := value.(*Trace); ok {
		return traceName(trace.Tree.ID, trace.Closed)
	}
	return records.SubjectOf(value).Name()
}

func traceName(id detect.TraceID, closed bool) string {
	if closed {
		return "ledger/" + hex.EncodeToString(id[:])
	}
	return "trace/" + hex.EncodeToString(id[:])
}

// Unsaved visits the records that have changed since it last did, some of them twice. visit must
// encode the record, and do no I/O. Stored together, the last visits show a moment between batches.
func (g *Guard) Unsaved(visit func(replica.Saved)) {
	g.drainUnsaved(visit)
	// Spans wait only for what they changed during the first pass.
	g.whole.Lock()
	defer g.whole.Unlock()
	g.drainUnsaved(visit)
}

func (g *Guard) drainUnsaved(visit func(replica.Saved)) {
	for _, table := range g.tables.All {
		table.Unsaved(visit)
	}
	unsavedTraces(g.traces, false, visit)
	unsavedTraces(g.closed, true, visit)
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

// Restore takes in saved records before any span is observed. What has expired
// or no longer fits comes back from Unsaved as gone.
func (g *Guard) Restore(saved []replica.Saved) {
	slices.SortFunc(saved, func(a, b replica.Saved) int { return cmp.Compare(a.Used, b.Used) })
	b := g.begin()
	defer b.end()
	for _, record := range saved {
		record.Used = min(record.Used, b.now)
		if trace, ok := record.Value.(*Trace); ok {
			b.restoreTrace(trace, record.Used)
		}
		for _, table := range g.tables.All {
			table.Restore(b, record)
		}
	}
	g.tables.FindSurges(b.Times())
}

func (b *batch) restoreTrace(saved *Trace, used int64) {
	b.g.finder.Recall(saved.Tree.ID, saved.Book)
	b.g.tables.Stamps.Pass(saved.Began, b.now)
	for i := range saved.Book.Rows {
		b.g.tables.Stamps.Pass(saved.Book.Rows[i].Entered, b.now)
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
	e := b.g.traces.HoldOrAdd(saved.Tree.ID)
	e.Value = *saved
	b.putTrace(e, used, state.Loaded)
}
