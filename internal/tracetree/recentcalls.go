package tracetree

import (
	"iter"
	"sync"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// keptCalls is how many model calls RecentCalls holds, and also how many services.
const keptCalls = 4096

// RecentCalls finds a call's duplicate in another trace. That is where an SDK that traces itself
// puts it, when the framework's span is not the current one. It is safe for concurrent use.
type RecentCalls struct {
	mu    sync.Mutex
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
	sighting
	ref detect.SpanRef
	// previous is the number of the service's call before.
	previous int
	// session is the hash of the span's own key, or zero.
	session     uint64
	root, gated bool
	// matched is set once it has a duplicate, and cut if that is the one that counts.
	matched, cut bool
	usage        pricing.Usage
	price        pricing.Nanos
	// span is set while the call's batch is in hand.
	span *Span
}

// Drop takes in a batch before any tree does. Of two spans for one call, it turns the shorter
// into a mere link, and returns what that changes in earlier batches.
func (r *RecentCalls) Drop(spans iter.Seq2[detect.TraceID, *Span]) (corrections []Correction) {
	r.mu.Lock()
	defer r.release(r.added + 1)
	for trace, span := range spans {
		if span.Kind != genai.ModelCall || span.Refused || span.Presumed || span.Hooked {
			continue
		}
		call, service := r.add(trace, span)
		if service.manyRecorders {
			corrections = r.match(call, corrections)
		}
	}
	return corrections
}

func (r *RecentCalls) release(first int) {
	for n := max(first, r.added-keptCalls+1); n <= r.added; n++ {
		r.calls[n%keptCalls].span = nil
	}
	r.mu.Unlock()
}

func (r *RecentCalls) add(trace detect.TraceID, span *Span) (*recentCall, *serviceCalls) {
	if r.calls == nil {
		r.calls, r.services = make([]recentCall, keptCalls), map[string]*serviceCalls{}
	}
	r.added++
	call := &r.calls[r.added%keptCalls]
	*call = recentCall{}
	call.describe(span)
	service := r.services[span.Origin.Service]
	if service == nil {
		if len(r.services) == keptCalls {
			clear(r.services)
		}
		service = &serviceCalls{recorder: call.Recorder}
		r.services[span.Origin.Service] = service
	}
	call.model, call.input, call.output = span.Model, span.Usage.Input, span.Usage.Output
	call.whole, call.aside = span.HasUsage() && !span.Truncated, span.Failed || span.Auxiliary
	call.ref.Trace, call.ref.Span, call.previous = trace, span.ID, service.newest
	call.root, call.gated, call.usage, call.price, call.span = span.Parent == 0, span.Gated, span.Usage, span.Price, span
	if span.Key != nil {
		call.session = span.Key.Hash
	}
	service.newest, service.manyRecorders = r.added, service.manyRecorders || call.Recorder != service.recorder
	return call, service
}

func (r *RecentCalls) match(call *recentCall, corrections []Correction) []Correction {
	var found *recentCall
	for n, steps := call.previous, 0; n > max(0, r.added-keptCalls) && steps < 4*duplicateReach; steps++ {
		other := &r.calls[n%keptCalls]
		switch n = other.previous; {
		case !other.overlaps(&call.Bill):
		case other.ref == call.ref:
			// It was resent, and is to be treated as before.
			if call.matched, call.cut = true, other.cut; call.cut {
				call.span.Kind = genai.Other
			}
			return corrections
		case other.ref.Trace == call.ref.Trace:
			// Its tree will see to that, and neither is left for a call in another trace.
			if other.Recorder != call.Recorder && isSameCall(&call.sighting, &other.sighting) {
				call.matched, other.matched = true, true
				return corrections
			}
		case found == nil && call.duplicates(other):
			found = other
		}
	}
	if found == nil {
		return corrections
	}
	longer, shorter := call.byLength(found)
	longer.matched, shorter.matched, shorter.cut = true, true, true
	if longer.span == nil && !longer.whole && shorter.whole {
		corrections = append(corrections, Correction{longer.ref, shorter.span})
	}
	if kept := longer.span; kept != nil && shorter.whole {
		kept.Usage, kept.Price, kept.Source = shorter.usage, shorter.price, shorter.Source
		kept.Unmetered = false
	}
	if shorter.span != nil {
		shorter.span.Kind = genai.Other
		return corrections
	}
	longer.span.MeteredElsewhere = true
	return append(corrections, Correction{Call: shorter.ref})
}

func (c *recentCall) duplicates(o *recentCall) bool {
	if o.matched || o.Recorder == c.Recorder || !isSameCall(&c.sighting, &o.sighting) {
		return false
	}
	// The shorter's session loses the call, so it must not be one that a gate relies on to stop it.
	longer, shorter := c.byLength(o)
	return longer.gated || shorter.session != 0 && shorter.session == longer.session || shorter.session == 0 && shorter.root
}

func (c *recentCall) byLength(o *recentCall) (longer, shorter *recentCall) {
	if c.End-c.Start > o.End-o.Start {
		return c, o
	}
	return o, c
}
