package guard

import (
	"cmp"
	"encoding/hex"
	"math"
	"slices"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/session"
	"github.com/otel-runguard/runguard/internal/state"
	"github.com/otel-runguard/runguard/internal/toolhealth"
)

// Record is one piece of state.
type Record struct {
	// Name is its kind, a slash, and its identity in hex.
	Name string
	// Used is when it was last used, in Unix nanoseconds on the collector's clock.
	Used int64
	// Value is a *Trace, *session.Record, *toolhealth.Record, *budget.Record or *PastTrip. It is nil if the record is gone.
	Value any
}

// NameOf returns the Name of a Record with this value.
func NameOf(value any) string {
	switch v := value.(type) {
	case *Trace:
		return traceName(v.Tree.ID, v.Closed)
	case *session.Record:
		return Subject{SessionKind, sessionKind.hash(v.ID)}.Name()
	case *toolhealth.Record:
		return Subject{ToolKind, toolKind.hash(v.ID)}.Name()
	case *budget.Record:
		return Subject{BudgetKind, v.ID.Hash()}.Name()
	case *PastTrip:
		return Subject{TripKind, v.ID}.Name()
	}
	return ""
}

func traceName(id detect.TraceID, closed bool) string {
	if closed {
		return "ledger/" + hex.EncodeToString(id[:])
	}
	return "trace/" + hex.EncodeToString(id[:])
}

// Unsaved visits the records that have changed since it last did, some of them twice. visit must
// encode the record, and do no I/O. Stored together, the last visits show a moment between batches.
func (g *Guard) Unsaved(visit func(Record)) {
	g.drainUnsaved(visit)
	// Spans wait only for what they changed during the first pass.
	g.whole.Lock()
	defer g.whole.Unlock()
	g.drainUnsaved(visit)
}

func (g *Guard) drainUnsaved(visit func(Record)) {
	for _, k := range g.kinds {
		k.unsaved(visit)
	}
	unsavedTraces(g.traces, false, visit)
	unsavedTraces(g.closed, true, visit)
}

func unsavedTraces(table *state.Table[detect.TraceID, Trace], closed bool, visit func(Record)) {
	table.Drain(state.Storage, math.MaxInt, func(id detect.TraceID, e *traceEntry) {
		if e == nil {
			visit(Record{Name: traceName(id, closed)})
			return
		}
		trace := e.Value
		trace.unpack(id)
		visit(Record{traceName(id, closed), e.Used(), &trace})
		trace.Tree.Saved()
		trace.Book.Saved()
	})
}

func (k *kind[ID, Data]) unsaved(visit func(Record)) {
	k.table.Drain(state.Storage, math.MaxInt, func(hash uint64, e *entry[ID, Data]) {
		record := Record{Name: k.subject(hash).Name()}
		if e != nil {
			record.Used, record.Value = e.Used(), &e.Value.Record
		}
		visit(record)
	})
}

// Restore takes in saved records before any span is observed. What has expired
// or no longer fits comes back from Unsaved as gone.
func (g *Guard) Restore(records []Record) {
	slices.SortFunc(records, func(a, b Record) int { return cmp.Compare(a.Used, b.Used) })
	b := g.begin()
	defer b.end()
	for _, record := range records {
		used := min(record.Used, b.now)
		if saved, ok := record.Value.(*Trace); ok {
			b.restoreTrace(saved, used)
		}
		for _, k := range g.kinds {
			k.restore(b, record.Value, used)
		}
	}
}

func (b *batch) restoreTrace(saved *Trace, used int64) {
	b.g.finder.Recall(saved.Tree.ID, saved.Book)
	b.passStamp(saved.Began)
	for i := range saved.Book.Rows {
		b.passStamp(saved.Book.Rows[i].Entered)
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

func (k *kind[ID, Data]) restore(b *batch, value any, used int64) {
	if saved, ok := value.(*state.Record[ID, Data]); ok {
		b.passStamp(saved.Own.Since)
		e := k.hold(b, saved.ID)
		// The server is read before it is written, since it may be ahead of the disk.
		e.Value.Record, e.Value.peers.sent, e.Value.peers.offered = *saved, saved.Own.Seq, b.g.options.Synced
		k.place(b, e, used, state.Loaded|state.Peers)
	}
}
