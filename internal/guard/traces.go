package guard

import (
	"bytes"
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/state"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Trace is a tree, and the ledger's book for it.
type Trace struct {
	// Tree and Book are nil while the trace is packed.
	Tree   *tracetree.Tree
	Book   *ledger.Book
	packed packedTrace
	route  any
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

// traceWork is a trace that a batch holds, with the spans for it.
type traceWork struct {
	id    detect.TraceID
	spans []*tracetree.Span
	// links are ordinary spans, which matter only if the tree waits for them.
	links []int
	entry *traceEntry
	// used is the trace's new time of last use, and gone is set to close it. Neither is set to leave it as it is.
	used        int64
	keeps, gone bool
}

// update holds traces, has build change each, and applies all that comes of it. A save or a reset sees all of that or none.
func (b *batch) update(traces []*traceWork, build func(*traceWork)) {
	if len(traces) == 0 {
		return
	}
	b.g.whole.RLock()
	defer b.g.whole.RUnlock()
	byID := slices.Clone(traces)
	slices.SortFunc(byID, func(a, b *traceWork) int { return bytes.Compare(a.id[:], b.id[:]) })
	for _, w := range byID {
		w.entry = b.g.traces.HoldOrAdd(w.id)
	}
	b.stamp = b.g.tables.Stamps.Next(b.now)
	b.clerk.Stamp = b.stamp
	// The order of their spans leaves the changes nearly in order of time.
	for _, w := range traces {
		build(w)
	}
	b.apply()
	b.stamp = 0
	for _, w := range traces {
		switch t := &w.entry.Value; {
		case w.gone:
			b.close(w.entry)
			b.g.traces.Drop(w.entry)
		case w.keeps:
			b.putTrace(w.entry, w.used, state.Storage)
		default:
			t.dropCopy()
			b.g.traces.Release(w.entry)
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
func (b *batch) standing(t *Trace, owner state.Owner, used int64) state.Standing {
	standing := state.Standing{Owner: owner, Tier: int(t.tier), Used: used}
	if t.Tree != nil {
		standing.Spans = t.Tree.Spans()
		t.pack(&b.packer)
	}
	standing.Bytes = t.bytes()
	return standing
}

func (b *batch) putTrace(e *traceEntry, used int64, changedFor state.Readers) {
	for _, evicted := range b.g.traces.Put(e, b.standing(&e.Value, e.Value.owner(), used), changedFor) {
		// One that has long been quiet loses nothing but its turns by being closed.
		if !evicted.Value.isPacked() || b.now-evicted.Used() < traceLifetime {
			b.countEviction(evicted.Limit, limitTraces)
		}
		b.close(evicted.Entry)
	}
}

func (b *batch) addSpans(w *traceWork) {
	if len(w.spans)+len(w.links) == 0 {
		return
	}
	t := b.open(w)
	spans := b.withoutGated(w)
	if t.Tree == nil && len(spans) == 0 {
		return
	}
	if t.Tree == nil {
		t.Tree, t.Book = tracetree.New(w.id, spans[0].Origin.Scope, len(spans)), &ledger.Book{}
		t.Began = b.stamp
	}
	for _, i := range w.links {
		link := &b.in.Ordinary[i]
		// A root names the calls beneath it even if a span between them never comes.
		namesCalls := link.Parent == 0 && !t.Tree.Rooted && (link.Key != nil || link.Labels != nil)
		if namesCalls || t.Tree.Awaits(link.ID) {
			spans = append(spans, link.Span(link.ID))
		}
	}
	for rest := spans; len(rest) > 0; {
		adding := rest
		if !b.build(w, adding, func() { rest = b.enter(t, adding) }) {
			return
		}
		for _, correction := range b.clerk.Corrections {
			b.correct(b.traces.byID[correction.Call.Trace], &correction)
		}
		if len(rest) > 0 {
			b.continueTrace(t)
		}
	}
	if slices.ContainsFunc(spans, func(s *tracetree.Span) bool { return s.Arrival != tracetree.Resent }) {
		t.Gated, t.tier = t.Gated || b.from.Gate, tierActive
		w.keeps, w.used = true, b.now
		if !b.from.Gate || t.route == nil {
			t.route = b.from.Route
		}
	}
}

// enter puts spans into a trace, and returns those that its tree had no room for.
func (b *batch) enter(t *Trace, spans []*tracetree.Span) (rest []*tracetree.Span) {
	linked, rest := b.builder.Link(t.Tree, spans)
	b.clerk.Enter(linked)
	for i, span := range linked {
		if b.builder.Count(linked[i:]) {
			b.clerk.Charge(span)
			b.builder.Record(span)
		}
	}
	b.builder.EndTurns()
	return rest
}

// build queues the changes that grow makes to a held trace. If that panics, the spans
// that it was adding count as never seen, and the tree cannot be trusted any more.
func (b *batch) build(w *traceWork, adding []*tracetree.Span, grow func()) bool {
	t := &w.entry.Value
	b.clerk.Open(t.Book)
	if b.queueChanges(t, grow) {
		return true
	}
	b.clerk.Undo()
	t.replaceTree(adding)
	w.keeps, w.used = true, b.now
	for _, span := range adding {
		span.Arrival = tracetree.Resent
	}
	return false
}

// queueChanges queues those that grow makes, or none of them if it panics.
func (b *batch) queueChanges(t *Trace, grow func()) bool {
	first := len(b.builder.Changes)
	if !b.Survives(grow) {
		return false
	}
	for i := first; i < len(b.builder.Changes); i++ {
		b.causes = append(b.causes, cause{&b.builder.Changes[i], t, i})
	}
	return true
}

func (g *Guard) withTree(id detect.TraceID, use func(*tracetree.Tree)) {
	g.traces.With(id, func(e *traceEntry) {
		trace := e.Value
		trace.unpack(id)
		use(trace.Tree)
	})
}
