package guard

import (
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// dropDuplicates keeps a call that is in two traces from counting in both.
func (b *batch) dropDuplicates() {
	if len(b.spans) == 0 {
		return
	}
	corrections := b.g.recentCalls.Drop(func(yield func(detect.TraceID, *tracetree.Span) bool) {
		for i := range b.spans {
			if !yield(b.spans[i].trace, &b.spans[i].Span) {
				return
			}
		}
	})
	for _, correction := range corrections {
		b.correct(correction)
	}
}

func (b *batch) correct(c tracetree.Correction) {
	b.update([]*traceWork{{id: c.Call.Trace}}, func(w *traceWork) {
		t := &w.entry.Value
		if t.unpack(w.id); t.Tree != nil {
			w.keeps, w.used = b.build(t, func() { b.builder.Correct(t.Tree, c) }), b.now
		}
	})
}
