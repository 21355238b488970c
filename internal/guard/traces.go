package guard

import (
	"bytes"
	"slices"
	"time"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/session"
	"github.com/otel-runguard/runguard/internal/state"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

const (
	// quietAfter is how long without a span a trace's turns count as finished.
	quietAfter = int64(30 * time.Second)
	// traceLifetime is how long resent spans are recognised once a trace's runs have ended.
	traceLifetime = int64(10 * time.Minute)
	receiptBytes  = 80
)

// A trace's tier, in the order of eviction.
const (
	tierEnded = iota
	tierStillOpen
	tierActive
)

// Trace is a tree, and what its sessions hold of it.
type Trace struct {
	// Tree and Receipts are nil while the trace is packed.
	Tree     *tracetree.Tree
	Receipts session.Receipts
	packed   packedTrace
	route    any
	// unnamed is how many model calls have been counted as lacking a session id.
	unnamed int32
	// Gated is set once spans of the trace have come through the gate.
	Gated bool
	tier  uint8
	// waits is what the tree said when it was packed.
	waits bool
}

// traceWork is a trace that a batch holds, with the spans for it.
type traceWork struct {
	id    detect.TraceID
	spans []*tracetree.Span
	// links are ordinary spans, which matter only if the tree waits for them.
	links []int
	entry *state.Entry[detect.TraceID, Trace]
	// used is the trace's new time of last use, and gone is set to forget it. Neither is set to leave it as it is.
	used        int64
	keeps, gone bool
}

// update holds traces, has build change each, and applies all that comes of it. A save sees all of that or none.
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
	// The order of their spans leaves the changes nearly in order of time.
	for _, w := range traces {
		build(w)
	}
	b.apply()
	for _, w := range traces {
		switch t := &w.entry.Value; {
		case w.gone:
			if t.waits {
				t.unpack(w.id)
			}
			b.forgotten = append(b.forgotten, t)
			b.g.traces.Drop(w.entry)
		case w.keeps:
			b.putTrace(w.entry, w.used, state.Storage)
		default:
			t.dropCopy()
			b.g.traces.Release(w.entry)
		}
	}
}

func (b *batch) putTrace(e *state.Entry[detect.TraceID, Trace], used int64, changedFor state.Readers) {
	t := &e.Value
	standing := state.Standing{Owner: state.Owner{Scope: t.Tree.Scope}, Tier: int(t.tier), Used: used, Spans: t.Tree.Spans()}
	if len(t.Tree.Groups) > 0 {
		standing.Owner.Service = t.Tree.Groups[0].Service
	}
	standing.Bytes = t.pack()
	for _, evicted := range b.g.traces.Put(e, standing, changedFor) {
		b.countEviction(evicted.Limit, limitTraces)
		b.forgotten = append(b.forgotten, evicted.Value)
	}
}

func (b *batch) addSpans(w *traceWork) {
	t := &w.entry.Value
	t.unpack(w.id)
	spans := b.withoutGated(w)
	if t.Tree == nil && len(spans) == 0 {
		return
	} else if t.Tree == nil {
		t.Tree = tracetree.New(w.id, spans[0].Origin.Scope, len(spans), b.g.options.OnFinal != nil)
	}
	for _, i := range w.links {
		link := &b.ordinary[i]
		// A root names the calls beneath it even if a span between them never comes.
		namesCalls := link.Parent == 0 && t.Tree.Root == 0 && (link.Key != nil || link.Labels != nil)
		if namesCalls || t.Tree.Awaits(link.ID) {
			spans = append(spans, &tracetree.Span{ID: link.ID, Parent: link.Parent, Start: link.End, End: link.End, Key: link.Key, Labels: link.Labels})
		}
	}
	for rest := spans; len(rest) > 0; {
		adding := rest
		if !b.build(t, func() { rest = b.builder.Add(t.Tree, adding) }) {
			// Nothing of it has been applied, and the tree cannot be trusted any more.
			t.Tree, w.keeps, w.used = t.Tree.Continue(adding), true, b.now
			for _, span := range adding {
				span.Arrival = tracetree.Resent
			}
			return
		}
		if len(rest) > 0 {
			b.continueTrace(t)
		}
	}
	if slices.ContainsFunc(spans, func(s *tracetree.Span) bool { return s.Arrival != tracetree.Resent }) {
		t.Gated, t.tier, w.keeps, w.used = t.Gated || b.from.Gate, tierActive, true, b.now
		if !b.from.Gate || t.route == nil {
			t.route = b.from.Route
		}
	}
}

// continueTrace replaces a full tree with an empty one, so that the trace's spend is still counted.
func (b *batch) continueTrace(t *Trace) {
	b.counts.limitHits[limitTraceSize]++
	full := new(*t)
	full.tier = tierActive
	for i := range b.causes {
		if b.causes[i].trace == t {
			b.causes[i].trace = full
		}
	}
	b.forgotten = append(b.forgotten, full)
	t.Tree, t.Receipts, t.unnamed = full.Tree.Continue(nil), nil, 0
}

// build queues the changes that grow makes to a trace, or none of them if it panics.
func (b *batch) build(t *Trace, grow func()) bool {
	first := len(b.builder.Changes)
	if !b.survives(grow) {
		return false
	}
	for i := first; i < len(b.builder.Changes); i++ {
		b.causes = append(b.causes, cause{&b.builder.Changes[i], t, i})
	}
	return true
}

// quieten ends the turns of a trace that has gone quiet. Unless it is kept, nothing else about it matters.
func (b *batch) quieten(t *Trace, kept bool) {
	t.tier = tierEnded
	b.build(t, func() {
		if (kept || t.Tree.Waits()) && b.builder.Quiet(t.Tree) {
			t.tier = tierStillOpen
		}
		// Counted this late because a session id may be on the root alone.
		if service, calls := t.Tree.Unnamed(); calls > int64(t.unnamed) {
			b.noteUnnamed(service, calls-int64(t.unnamed))
			t.unnamed = int32(calls)
		}
	})
}

// finishForgotten gives the traces that have left the table their last word.
func (b *batch) finishForgotten() {
	b.followSpans = false
	for _, t := range b.forgotten {
		if t.tier == tierActive {
			b.quieten(t, false)
		}
		if t.Tree != nil && t.Tree.Waits() {
			b.builder.Forget(t.Tree)
		}
	}
	b.apply()
	for _, t := range b.forgotten {
		if report := b.g.options.OnFinal; report != nil {
			for detail := range t.Tree.Report() {
				report(detail)
			}
		}
	}
	b.forgotten = nil
}
