package traces

import (
	"time"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/state"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// A trace goes quiet, and is later closed: its rows wait for a late span in a table of their
// own, with what is needed to place that span and to know a resent one. Such a span opens it again.

const (
	// quietAfter is how long without a span a trace's turns count as finished.
	quietAfter = int64(30 * time.Second)
	// Lifetime is how long a tree is kept once its root has come and its runs have ended.
	Lifetime = int64(10 * time.Minute)
)

// A trace's tier, in the order of eviction.
const (
	tierEnded = iota
	tierStillOpen
	tierActive
)

// lifetime is how long after its last span a quiet trace of a tier is closed.
func (b *Batch) lifetime(tier uint8) int64 {
	if tier == tierEnded {
		return Lifetime
	}
	return max(Lifetime, b.table.IdleTimeout)
}

// open returns a held trace with its tree and book, which are nil if it is new.
func (b *Batch) open(w *traceWork) *Trace {
	t := &w.entry.Value
	if t.Tree != nil || t.isPacked() {
		t.unpack(w.id)
		return t
	}
	if closed := b.table.closed.Hold(w.id); closed != nil {
		*t = closed.Value
		b.table.closed.Drop(closed)
		t.unpack(w.id)
		if !t.isPacked() {
			// This has all its pages saved under the new name.
			t.replaceTree(nil)
		}
		t.Closed = false
		w.keeps, w.used = true, b.now
	}
	return t
}

// replaceTree gives the trace an empty tree, which carries on with the rows.
func (t *Trace) replaceTree(failed []*tracetree.Span) {
	t.Tree = t.Tree.Continue(failed)
	t.Book = t.Book.Continue(t.Tree)
	t.packed, t.unnamed = packedTrace{}, 0
}

// close gives a trace that is leaving its table its last word, and keeps its rows.
func (b *Batch) close(e *traceEntry) {
	t := &e.Value
	// Rows last for idle_timeout from when their trace was due to close.
	since := min(b.now, e.Used()+b.lifetime(t.tier))
	closed := Trace{packed: t.packed, Began: t.Began, unnamed: t.unnamed, Gated: t.Gated, Closed: true}
	if !t.isPacked() || t.waiting != nil {
		b.engine.Survives(func() { b.shrink(e.Key, t, &closed) })
	}
	if (closed.Tree != nil || closed.isPacked()) && b.now-since < b.table.IdleTimeout {
		b.putClosed(e.Key, &closed, e.Owner(), since, state.Storage)
	}
}

// shrink leaves a closed trace its tree's bare shape, or if that is large only its spans' ids.
func (b *Batch) shrink(id detect.TraceID, t, closed *Trace) {
	t.unpack(id)
	if t.tier == tierActive {
		b.quieten(t, false)
	}
	b.finals = append(b.finals, t.details()...)
	t.Tree.DropRuns()
	closed.Tree, closed.Book, closed.unnamed = t.Tree, t.Book, t.unnamed
	if !closed.packable() {
		closed.replaceTree(nil)
	}
}

func (b *Batch) putClosed(id detect.TraceID, t *Trace, owner state.Owner, used int64, changedFor state.Readers) {
	e := b.table.closed.HoldOrAdd(id)
	e.Value = *t
	standing := b.standing(&e.Value, owner, used)
	// A late span brings its own resource.
	standing.Bytes -= e.Value.packed.dropOrigins()
	b.table.closed.Put(e, standing, changedFor, func(*traceEntry, state.Size) {})
}

// continueTrace replaces a full tree, so that the trace's spend is still counted.
func (b *Batch) continueTrace(t *Trace) {
	b.Filled++
	b.quieten(t, false)
	var waiting []ledger.Detail
	for _, detail := range t.details() {
		if detail.Place.Awaits == 0 {
			b.finals = append(b.finals, detail)
		} else {
			waiting = append(waiting, detail)
		}
	}
	t.replaceTree(nil)
	for i := range waiting {
		seat := &waiting[i].Place.Seat
		*seat = t.Tree.Inherit(*seat, false)
	}
	t.waiting = nil
	if waiting != nil {
		t.waiting = &waiting
	}
}

// details returns those of the trace's spans as they stand now. Only a replay has any.
func (t *Trace) details() (all []ledger.Detail) {
	if t.waiting != nil {
		all = *t.waiting
	}
	for i := range all {
		all[i].Reseat(t.Tree)
	}
	for detail := range t.Book.Report(t.Tree) {
		all = append(all, detail)
	}
	return all
}

// quieten ends the turns of a trace that has gone quiet. Unless it is kept, nothing else about it matters.
func (b *Batch) quieten(t *Trace, kept bool) {
	t.tier = tierEnded
	b.queueChanges(t, func() {
		// A root that is yet to come may name the session and the customer.
		waits := t.Tree.Waits()
		hasOpenRun := false
		if kept || waits {
			hasOpenRun = b.builder.Quiet(t.Tree)
		}
		if hasOpenRun || waits {
			t.tier = tierStillOpen
		}
		// Counted this late because a session id may be on the root alone.
		if service, calls := t.Tree.Unnamed(); calls > int64(t.unnamed) {
			b.Unnamed = append(b.Unnamed, Unnamed{service, calls - int64(t.unnamed)})
			t.unnamed = int32(calls)
		}
	})
}
