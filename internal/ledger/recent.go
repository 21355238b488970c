package ledger

import (
	"iter"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// keptCalls is how many model calls recentCalls holds, and also how many services.
const keptCalls = 4096

// recentCalls finds a duplicate that may have no response id: in the same service, or between any service and the proxy.
type recentCalls struct {
	calls []recentCall
	// added counts the calls so far. Call n, from 1, is at n%keptCalls.
	added    int
	services map[string]*serviceCalls
	// proxied is the number of the newest call that the proxy saw.
	proxied int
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
	// previous is the number of the service's call before, and proxied that of the proxy's.
	previous, proxied int
	// session is the hash of the span's own key, or zero.
	session uint64
	batch   uint32
	// matched is set once it has a duplicate.
	root, gated, guessed, matched bool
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
	*call = recentCall{trace: trace, model: span.Model, batch: batch, root: span.Parent == 0, gated: span.Gated, guessed: span.GuessedSession, span: span}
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
	call.proxied = r.proxied
	if call.is(Proxied) {
		r.proxied = r.added
	}
	return call, service.manyRecorders || r.proxied > r.forgotten()
}

// forgotten is the number of the newest call that is no longer held.
func (r *recentCalls) forgotten() int { return max(0, r.added-keptCalls) }

// candidates yields the earlier calls of a call's service, and then those on the other side of the proxy, each newest first.
func (r *recentCalls) candidates(call *recentCall) iter.Seq2[*recentCall, bool] {
	return func(yield func(other *recentCall, sameService bool) bool) {
		for n, steps := call.previous, 0; n > r.forgotten() && steps < 4*duplicateReach; steps++ {
			if !yield(&r.calls[n%keptCalls], true) {
				return
			}
			n = r.calls[n%keptCalls].previous
		}
		for n, steps := call.proxied, 0; !call.is(Proxied) && n > r.forgotten() && steps < 4*duplicateReach; steps++ {
			if !yield(&r.calls[n%keptCalls], false) {
				return
			}
			n = r.calls[n%keptCalls].proxied
		}
		// The proxy tells of a call at once, so an app's span is seldom much earlier.
		for n := r.added - 1; call.is(Proxied) && n > max(r.forgotten(), r.added-duplicateReach); n-- {
			if !yield(&r.calls[n%keptCalls], false) {
				return
			}
		}
	}
}

// match appends the pair that a call makes, if it does.
func (r *recentCalls) match(call *recentCall, pairs []Pair) []Pair {
	var found *recentCall
	for other, sameService := range r.candidates(call) {
		switch {
		case !other.overlaps(&call.Row) || !sameService && (!call.whole() || !other.whole()):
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
	if c.is(Proxied) || o.is(Proxied) {
		return c.guessed || o.guessed || c.session == 0 || o.session == 0 || c.session == o.session
	}
	longer, shorter := c.byLength(o)
	return longer.gated || shorter.session != 0 && shorter.session == longer.session || shorter.session == 0 && shorter.root
}

func (c *recentCall) byLength(o *recentCall) (longer, shorter *recentCall) {
	if c.End-c.Start > o.End-o.Start {
		return c, o
	}
	return o, c
}
