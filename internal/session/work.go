package session

import "sync"

// work is what linking leaves for recording to do. A trace has one only during a batch.
type work struct {
	// unrecorded counts the spans that are linked but not yet recorded.
	unrecorded int
	// awaited are new parents to look for among the ordinary spans.
	awaited []ref
	// adopted have arrived, and still hold what waited on them.
	adopted []ref
	// recount have had a span arrive beneath them after they were counted.
	recount []ref
	// unposted are the shares that have changed since their turn was posted.
	unposted       []shareRef
	lendersChanged bool
}

var spareWork = sync.Pool{New: func() any { return new(work) }}

func (t *Trace) work() *work {
	if t.pending == nil {
		t.pending = spareWork.Get().(*work)
	}
	return t.pending
}

// dropWork gives the work up if it is all done.
func (t *Trace) dropWork() {
	if w := t.work(); w.unrecorded+len(w.awaited)+len(w.adopted)+len(w.recount)+len(w.unposted) == 0 && !w.lendersChanged {
		t.pending = nil
		spareWork.Put(w)
	}
}

// InBatch reports whether spans are linked that are not yet recorded.
func (t *Trace) InBatch() bool { return t.pending != nil && t.pending.unrecorded > 0 }
