package traces

import (
	"bytes"
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/state"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// traceWork is a trace that a batch holds, with the spans for it.
type traceWork struct {
	id    detect.TraceID
	spans []*tracetree.Span
	// links are ordinary spans, which matter only if the tree waits for them.
	links []int
	entry *traceEntry
	// keeps is set to put the trace back as changed, last used at used, and gone to close it. With neither it stays as it was.
	used        int64
	keeps, gone bool
}

// update holds traces, has build change each, and applies all that comes of it. A save or a reset sees all of that or none.
func (b *Batch) update(traces []*traceWork, build func(*traceWork)) {
	if len(traces) == 0 {
		return
	}
	b.table.whole.RLock()
	defer b.table.whole.RUnlock()
	byID := slices.Clone(traces)
	slices.SortFunc(byID, func(a, b *traceWork) int { return bytes.Compare(a.id[:], b.id[:]) })
	for _, w := range byID {
		w.entry = b.table.live.HoldOrAdd(w.id)
	}
	b.clerk.Stamp = b.table.Stamps.Next(b.now)
	// The order of their spans leaves the changes nearly in order of time.
	for _, w := range traces {
		build(w)
	}
	b.apply(b.clerk.Stamp)
	for _, w := range traces {
		switch t := &w.entry.Value; {
		case w.gone:
			b.close(w.entry)
			b.table.live.Drop(w.entry)
		case w.keeps:
			b.putTrace(w.entry, w.used, state.Storage)
		default:
			t.dropCopy()
			b.table.live.Release(w.entry)
		}
	}
}

func (t *Trace) owner() state.Owner {
	owner := state.Owner{Scope: t.Tree.Scope}
	if len(t.Tree.Groups) > 0 {
		owner.Service = t.Tree.Groups[0].Service
	} else if len(t.Book.Places) > 0 {
		owner.Service = t.Book.Places[0].Service
	}
	return owner
}

// standing packs the trace if it can, and says where it then stands.
func (b *Batch) standing(t *Trace, owner state.Owner, used int64) state.Standing {
	standing := state.Standing{Owner: owner, Tier: int(t.tier), Used: used}
	if t.Tree != nil {
		standing.Spans = t.Tree.Spans()
		t.pack(&b.packer)
	}
	standing.Bytes = t.bytes()
	return standing
}

func (b *Batch) putTrace(e *traceEntry, used int64, changedFor state.Readers) {
	b.table.live.Put(e, b.standing(&e.Value, e.Value.owner(), used), changedFor, b.evict)
}

func (b *Batch) evict(e *traceEntry, limit state.Size) {
	// One that has long been quiet loses nothing but its turns by being closed.
	if !e.Value.isPacked() || b.now-e.Used() < Lifetime {
		b.Evictions = append(b.Evictions, limit)
	}
	b.close(e)
}
