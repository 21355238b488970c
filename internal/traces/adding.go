package traces

import (
	"slices"

	"github.com/otel-runguard/runguard/internal/intake"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Add gives the batch's spans to their traces. It also holds the other traces that have one of their calls.
func (b *Batch) Add(in *intake.Batch, from Source) {
	b.in, b.from = in, from
	b.sortIntoTraces()
	if len(b.in.Spans) > 0 {
		pairs, done := b.table.finder.Find(b.in.All)
		defer done()
		for _, pair := range pairs {
			b.noteTwin(pair.New, pair.Earlier)
			// If both are in this batch, whichever is entered second finds the other.
			b.noteTwin(pair.Earlier, pair.New)
		}
	}
	b.update(b.sorter.all, b.addSpans)
	namings := b.clerk.Namings
	b.twins, b.clerk.Twins, b.clerk.Namings = nil, nil, nil
	for i := range namings {
		b.holdAndCorrect(&namings[i])
	}
}

func (b *Batch) addSpans(w *traceWork) {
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
		t.Began = b.clerk.Stamp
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
			b.correct(b.sorter.byID[correction.Call.Trace], &correction)
		}
		if len(rest) > 0 {
			b.continueTrace(t)
		}
	}
	if slices.ContainsFunc(spans, func(s *tracetree.Span) bool { return s.Arrival != tracetree.Resent }) {
		t.Gated = t.Gated || b.from.Gate
		t.tier = tierActive
		w.keeps, w.used = true, b.now
		if !b.from.Gate || t.Route == nil {
			t.Route = b.from.Route
		}
	}
}

// enter puts spans into a trace, and returns those that its tree had no room for.
func (b *Batch) enter(t *Trace, spans []*tracetree.Span) (rest []*tracetree.Span) {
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
func (b *Batch) build(w *traceWork, adding []*tracetree.Span, grow func()) bool {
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
func (b *Batch) queueChanges(t *Trace, grow func()) bool {
	first := len(b.builder.Changes)
	if !b.engine.Survives(grow) {
		return false
	}
	for i := first; i < len(b.builder.Changes); i++ {
		b.causes = append(b.causes, Cause{&b.builder.Changes[i], t, i})
	}
	return true
}

// withoutGated returns the spans that this collector is to count now. Of one that its app also posts to a gate, that copy counts.
func (b *Batch) withoutGated(w *traceWork) []*tracetree.Span {
	if b.from.Postpone == nil {
		return w.spans
	}
	t := &w.entry.Value
	var links []*tracetree.Span
	spans := slices.DeleteFunc(w.spans, func(span *tracetree.Span) bool {
		if !span.Gated {
			return false
		}
		span.Arrival = tracetree.Resent
		// In a trace that has come through this gate, the gate's copy may follow, and a link would stand in its way.
		if !b.from.Postpone(w.id, span) && !t.Gated {
			b.table.links.Put([]tracetree.Ordinary{{Trace: w.id, ID: span.ID, Link: span.Link()}})
			if t.Tree != nil && t.Tree.Awaits(span.ID) {
				links = append(links, new(span.Link()).Span(span.ID))
			}
		}
		return true
	})
	return append(spans, links...)
}
