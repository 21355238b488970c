package traces

import (
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/ledger"
)

func (b *Batch) noteTwin(span, twin detect.SpanRef) {
	if b.twins == nil {
		b.twins, b.clerk.Twins = map[detect.SpanRef][]detect.SpanRef{}, b.twinsOf
	}
	if !slices.Contains(b.twins[span], twin) {
		b.twins[span] = append(b.twins[span], twin)
	}
	b.sorter.workFor(twin.Trace)
}

func (b *Batch) twinsOf(span uint64) (twins []ledger.Twin) {
	for _, twin := range b.twins[detect.SpanRef{Trace: b.builder.ID, Span: span}] {
		if t := b.open(b.sorter.byID[twin.Trace]); t.Tree != nil {
			twins = append(twins, ledger.Twin{Tree: t.Tree, Book: t.Book, Span: twin.Span})
		}
	}
	return twins
}

// correct changes a row of a trace that is held.
func (b *Batch) correct(w *traceWork, correction *ledger.Correction) {
	b.build(w, nil, func() { b.clerk.Correct(w.entry.Value.Tree, correction) })
	w.keeps, w.used = true, b.now
}

// Disown takes back a call that another collector has counted.
func (b *Batch) Disown(call detect.SpanRef) { b.holdAndCorrect(&ledger.Correction{Call: call}) }

func (b *Batch) holdAndCorrect(correction *ledger.Correction) {
	b.update([]*traceWork{{id: correction.Call.Trace}}, func(w *traceWork) {
		if t := b.open(w); t.Tree != nil {
			b.correct(w, correction)
		}
	})
}
