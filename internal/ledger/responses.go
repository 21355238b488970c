package ledger

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/otel-runguard/runguard/internal/compact"
	"github.com/otel-runguard/runguard/internal/detect"
)

const (
	// responseReach is how many earlier calls with one id are looked at. A cache's hits repeat an id.
	responseReach = 512
	// maxSenders is more than the instrumentations and gateways that record one call.
	maxSenders = 4
)

// responseBytes includes a slot in the map.
var responseBytes = compact.SizeOf[response]() + 24

// responses finds calls by their response id. It keeps the latest that it has room for, and holds no pointers.
type responses struct {
	most int
	// calls has call n, from 1, at (n-1)%most. newest has the number of the last with each id.
	calls  []response
	added  int
	newest map[uint64]int
}

type response struct {
	span detect.SpanRef
	id   uint64
	timing
	// back is how many calls earlier the last one with this id is, or zero.
	back uint32
	// sender digests the instrumentation and the service, and pairedWith is the last that had a span for this call.
	sender, pairedWith uint32
	batch              uint32
	// ahead is set for a span that was dated by its arrival, and inWords for one with the text of its reply.
	ahead, inWords bool
}

func newResponse(trace detect.TraceID, row *Row, service string) response {
	return response{
		span: detect.SpanRef{Trace: trace, Span: row.Span}, id: row.Response, timing: row.timing(service),
		sender: short(xxh3.HashStringSeed(service, uint64(row.Recorder))), ahead: row.is(Ahead),
	}
}

// add appends the pairs that a call makes: one with each other sender. toldBefore is set if one
// of those has given the reply's words at another time, so that they would pass for a repeat.
func (r *responses) add(call *response, pairs []Pair) (_ []Pair, toldBefore bool) {
	last := r.newest[call.id]
	senders := append(make([]uint32, 0, maxSenders), call.sender)
	for n, steps := last, 0; n > max(0, r.added-r.most) && steps < responseReach; steps++ {
		other := &r.calls[(n-1)%r.most]
		if other.span == call.span {
			return pairs, toldBefore
		}
		overlaps := other.start <= call.end && call.start <= other.end
		fits := overlaps || call.ahead || other.ahead || call.fitsButForClocks(other.timing)
		if fits && other.pairedWith != call.sender && !slices.Contains(senders, other.sender) {
			other.pairedWith, call.pairedWith = call.sender, other.sender
			senders = append(senders, other.sender)
			toldBefore = toldBefore || !overlaps && other.inWords
			if other.span.Trace != call.span.Trace {
				pairs = append(pairs, Pair{call.span, other.span, other.batch})
			}
		}
		if other.back == 0 || len(senders) == maxSenders {
			break
		}
		n -= int(other.back)
	}
	r.keep(call, last)
	return pairs, toldBefore
}

func (r *responses) keep(call *response, last int) {
	r.added++
	if last != 0 {
		call.back = uint32(r.added - last) //nolint:gosec // The last call is still kept.
	}
	if len(r.calls) < r.most {
		r.calls = append(r.calls, *call)
	} else {
		oldest := &r.calls[(r.added-1)%r.most]
		if r.newest[oldest.id] == r.added-r.most {
			delete(r.newest, oldest.id)
		}
		*oldest = *call
	}
	if r.newest == nil {
		r.newest = map[uint64]int{}
	}
	r.newest[call.id] = r.added
}
