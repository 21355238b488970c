package ledger

import (
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// keptCalls is how many model calls recentCalls holds, and also how many services.
const keptCalls = 4096

// recentCalls finds a duplicate in the same service, which may have no response id.
type recentCalls struct {
	calls []recentCall
	// added counts the calls so far. Call n, from 1, is at n%keptCalls.
	added    int
	services map[string]*serviceCalls
}

type serviceCalls struct {
	newest int
	// recorder made the first of them, and manyRecorders is set once another has made one.
	recorder      uint32
	manyRecorders bool
}

type recentCall struct {
	Row
	trace detect.TraceID
	model string
	// previous is the number of the service's call before.
	previous int
	// session is the hash of the span's own key, or zero.
	session uint64
	batch   uint32
	// matched is set once it has a duplicate.
	root, gated, matched bool
	// span is set while the call's batch is in hand.
	span *tracetree.Span
}

func (c *recentCall) ref() detect.SpanRef { return detect.SpanRef{Trace: c.trace, Span: c.Span} }

func (c *recentCall) isSameCall(o *recentCall) bool {
	return isSameCall(sighting{Row: &c.Row, model: c.model}, sighting{Row: &o.Row, model: o.model})
}

func (r *recentCalls) release(first int) {
	for n := max(first, r.added-keptCalls+1); n <= r.added; n++ {
		r.calls[n%keptCalls].span = nil
	}
}

// add also reports whether any of the service's calls could be a duplicate.
func (r *recentCalls) add(trace detect.TraceID, span *tracetree.Span, batch uint32) (*recentCall, bool) {
	if r.calls == nil {
		r.calls, r.services = make([]recentCall, keptCalls), map[string]*serviceCalls{}
	}
	r.added++
	call := &r.calls[r.added%keptCalls]
	*call = recentCall{trace: trace, model: span.Model, batch: batch, root: span.Parent == 0, gated: span.Gated, span: span}
	call.describe(span)
	if span.Key != nil {
		call.session = span.Key.Hash
	}
	service := r.services[span.Origin.Service]
	if service == nil {
		if len(r.services) == keptCalls {
			clear(r.services)
		}
		service = &serviceCalls{recorder: call.Recorder}
		r.services[span.Origin.Service] = service
	}
	service.manyRecorders = service.manyRecorders || call.Recorder != service.recorder
	call.previous, service.newest = service.newest, r.added
	return call, service.manyRecorders
}

// match appends the pair that a call makes, if it does.
func (r *recentCalls) match(call *recentCall, pairs []Pair) []Pair {
	var found *recentCall
	for n, steps := call.previous, 0; n > max(0, r.added-keptCalls) && steps < 4*duplicateReach; steps++ {
		other := &r.calls[n%keptCalls]
		n = other.previous
		switch {
		case !other.overlaps(&call.Row):
		case other.ref() == call.ref():
			call.matched = true
			return pairs
		case other.trace == call.trace:
			// Its book will see to that, and neither is left for a call in another trace.
			if call.isSameCall(other) {
				call.matched, other.matched = true, true
				return pairs
			}
		case found == nil && call.duplicates(other):
			found = other
		}
	}
	if found == nil {
		return pairs
	}
	longer, shorter := call.byLength(found)
	longer.matched, shorter.matched = true, true
	if shorter.span != nil {
		shorter.span.Silent = true
	}
	return append(pairs, Pair{call.ref(), found.ref(), found.batch})
}

func (c *recentCall) duplicates(o *recentCall) bool {
	if o.matched || !c.isSameCall(o) {
		return false
	}
	// Equal counts are weak evidence, so the shorter must not be in a session of its own.
	longer, shorter := c.byLength(o)
	return longer.gated || shorter.session != 0 && shorter.session == longer.session || shorter.session == 0 && shorter.root
}

func (c *recentCall) byLength(o *recentCall) (longer, shorter *recentCall) {
	if c.End-c.Start > o.End-o.Start {
		return c, o
	}
	return o, c
}
