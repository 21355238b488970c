package guard

import (
	"time"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/compact"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/reuse"
	"github.com/otel-runguard/runguard/internal/toolhealth"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// keptSpans is the largest batch whose working memory is kept for the next.
const keptSpans = 16_384

// batch is one call's working memory.
type batch struct {
	g    *Guard
	from Source
	// now ages state and at runs breakers. They differ only in a replay, where at follows the spans.
	now, at     int64
	followSpans bool
	// stamp is set while traces are held.
	stamp int64

	spans    []agentSpan
	ordinary reuse.List[tracetree.Ordinary]
	builder  tracetree.Builder
	clerk    ledger.Clerk
	traces   traceSorter
	// twins has, for a span, those in other traces that may be the same call.
	twins map[detect.SpanRef][]detect.SpanRef
	// causes are the builder's changes that are to be applied. Each goes to one of the three below.
	causes  reuse.List[cause]
	steps   stepSorter
	tools   queue[toolhealth.ID, toolWork]
	charges queue[budget.ID, *ledger.Charge]
	// hashes is room for those of the records that are about to be held.
	hashes []uint64
	streak [detect.MaxStreak]detect.ToolFailure
	news   detect.View
	// finals are the details of spans whose session can no longer change.
	finals []ledger.Detail

	trips  []Trip
	counts counts
	// afterwards is what the engine's owner is told once nothing is held.
	afterwards []func()
	copies     copies
	packer     compact.Codec
}

type agentSpan struct {
	tracetree.Span
	trace detect.TraceID
}

func newBatch(g *Guard) *batch {
	b := &batch{
		g:       g,
		traces:  traceSorter{byID: map[detect.TraceID]*traceWork{}},
		steps:   stepSorter{byHash: map[uint64]*heldSession{}},
		builder: tracetree.Builder{CallWindow: g.runWindow, KeepsDetails: g.options.OnFinal != nil, Links: g.links},
		news:    detect.View{CallWindow: g.sessionWindow},
	}
	b.clerk = ledger.Clerk{Tree: &b.builder, ResetAt: b.resetAt}
	return b
}

func (g *Guard) begin() *batch {
	b := g.batches.Get().(*batch)
	b.now, b.at = g.times()
	return b
}

func (g *Guard) times() (now, at int64) {
	if g.options.SpanTime {
		return g.clock.now, g.clock.mark
	}
	now = g.options.Now().UnixNano()
	return now, now
}

// newStamp returns the batch's stamp, or one of its own outside an update.
func (b *batch) newStamp() int64 {
	if b.stamp != 0 {
		return b.stamp
	}
	return b.g.stamps.Next(b.now)
}

// passStamp follows another clock only a little way, since resets and orders are dated by stamps.
func (b *batch) passStamp(stamp int64) { b.g.stamps.Pass(min(stamp, b.now+int64(time.Minute))) }

// each calls do for 0 to n-1. A bug that one item sets off costs that item, and never the collector its life.
func (b *batch) each(n int, do func(int)) {
	for i := 0; i < n; i++ {
		b.survives(func() {
			for ; i < n; i++ {
				do(i)
			}
		})
	}
}

func (b *batch) survives(do func()) (ok bool) {
	defer func() {
		if ok {
			return
		}
		cause := recover()
		if b.g.options.OnPanic == nil {
			panic(cause)
		}
		b.counts.spans[kindInvalid]++
		b.g.options.OnPanic(cause)
	}()
	do()
	return true
}

func (b *batch) latestEnd() (end int64) {
	for i := range b.spans {
		end = max(end, b.spans[i].End)
	}
	return end
}

// end reports the counts, gives the working memory back, and returns the trips.
func (b *batch) end() []Trip {
	b.finishClosed()
	b.reportBlindSpots()
	b.counts.report(b.g.options.Meter)
	for _, tell := range b.afterwards {
		tell()
	}
	trips := b.trips
	// Facts point into the request. The slot after the last was read into as well.
	clear(b.spans[:min(len(b.spans)+1, cap(b.spans))])
	b.spans = b.spans[:0]
	b.ordinary.Clear()
	b.traces.clear()
	b.trips, b.afterwards, b.from, b.followSpans = nil, nil, Source{}, false
	if max(cap(b.spans), cap(b.ordinary)/4, cap(b.causes)/4) <= keptSpans {
		b.g.batches.Put(b)
	}
	return trips
}
