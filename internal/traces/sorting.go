package traces

import (
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/reuse"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// traceSorter sorts a batch's spans by trace.
type traceSorter struct {
	// all and byID have the work that is in room.
	all  reuse.List[*traceWork]
	byID map[detect.TraceID]*traceWork
	room reuse.List[traceWork]
	// spans is in the batch's order, so a trace's first stretch of it needs no copy.
	spans reuse.List[*tracetree.Span]
}

func (s *traceSorter) workFor(id detect.TraceID) *traceWork {
	w := s.byID[id]
	if w == nil {
		w = s.room.Add()
		w.id = id
		s.byID[id] = w
		s.all = append(s.all, w)
	}
	return w
}

func (s *traceSorter) clear() {
	s.all.Clear()
	s.room.Clear()
	s.spans.Clear()
	clear(s.byID)
}

// sortIntoTraces lists the work for each trace that has agent spans, in this batch or before.
func (b *Batch) sortIntoTraces() {
	// Links go in first. Another batch that makes their trace meanwhile then either finds them, or is found here.
	b.table.links.Put(b.in.Ordinary)
	s := &b.sorter
	for i := range b.in.Spans {
		s.spans = append(s.spans, &b.in.Spans[i].Span)
	}
	for from, to := 0, 0; from < len(b.in.Spans); from = to {
		for to < len(b.in.Spans) && b.in.Spans[to].Trace == b.in.Spans[from].Trace {
			to++
		}
		if w := s.workFor(b.in.Spans[from].Trace); w.spans == nil {
			w.spans = s.spans[from:to:to]
		} else {
			w.spans = append(w.spans, s.spans[from:to]...)
		}
	}
	var known *traceWork
	for i := range b.in.Ordinary {
		if id := &b.in.Ordinary[i].Trace; i == 0 || *id != b.in.Ordinary[i-1].Trace {
			known = s.byID[*id]
			if known == nil && (b.table.live.Has(*id) || b.table.closed.Has(*id)) {
				known = s.workFor(*id)
			}
		}
		if known != nil {
			known.links = append(known.links, i)
		}
	}
}
