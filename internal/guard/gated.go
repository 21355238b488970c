package guard

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/intake"
	"github.com/otel-runguard/runguard/internal/traces"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// With several collectors, a span that its app both exports and sends to the gate may reach two
// of them. The gate's copy is the one that counts. But that may never come, so whoever has either
// copy of a model call claims its cost on the server, the exported one after a wait.
const (
	gateWait = int64(30 * time.Second)
	// CallClaimLifetime outlasts the trace that could recognise the call.
	CallClaimLifetime = time.Duration(traces.Lifetime)
	maxCallClaims     = 50_000
)

// CallClaim is the right to count one model call.
type CallClaim struct {
	Call detect.SpanRef
	due  int64
	// exported is nil for a call that came through the gate, and has been counted.
	exported *tracetree.Span
	// tried is set once the server may have granted the claim.
	tried bool
}

// Name is the same on every collector.
func (c *CallClaim) Name() string { return fmt.Sprintf("call/%x/%016x", c.Call.Trace, c.Call.Span) }

type callClaims struct {
	sync.Mutex
	waiting []CallClaim
	// lostAt is when the server was last found again, perhaps without the claims made before.
	lostAt atomic.Int64
}

func (b *batch) queueClaims(claims ...CallClaim) {
	q := &b.g.callClaims
	q.Lock()
	defer q.Unlock()
	fit := min(len(claims), maxCallClaims-len(q.waiting))
	q.waiting = append(q.waiting, claims[:fit]...)
	b.counts.limitHits[limitCallClaims] += int64(len(claims) - fit)
}

// giveUpExported drops the exported calls that match. After an outage, winning a claim no longer shows that
// the gate's copy never came, and it nearly always has.
func (q *callClaims) giveUpExported(match func(CallClaim) bool) {
	q.Lock()
	defer q.Unlock()
	q.waiting = slices.DeleteFunc(q.waiting, func(c CallClaim) bool { return c.exported != nil && match(c) })
}

// ClaimsLost says that the server may have lost its claims, so that none decides a call from before now.
func (g *Guard) ClaimsLost() {
	now := g.times().Now
	g.callClaims.lostAt.Store(now)
	g.callClaims.giveUpExported(func(c CallClaim) bool { return !c.tried })
}

func claimable(span *tracetree.Span) bool {
	return span.Gated && span.Kind == genai.ModelCall && span.Price > 0
}

// postpone has an exported call wait for its claim, and reports false for a span that is not worth one.
func (b *batch) postpone(trace detect.TraceID, span *tracetree.Span) bool {
	// The claim of the gate's copy may be gone, and then winning one would show nothing.
	if claimable(span) && span.End >= b.g.callClaims.lostAt.Load() {
		// Without its run, the call can only add to the bill.
		call := new(span.Link()).Span(span.ID)
		call.Fact = genai.Fact{Kind: genai.ModelCall, Auxiliary: true, Model: span.Model, Usage: span.Usage, Cost: span.Cost}
		call.Origin, call.Price, call.Source = span.Origin, span.Price, span.Source
		b.queueClaims(CallClaim{Call: detect.SpanRef{Trace: trace, Span: span.ID}, due: b.now + gateWait, exported: call})
	}
	return claimable(span)
}

// claimCounted queues the claims for the calls that have just come through the gate.
func (b *batch) claimCounted() {
	for i := 0; b.g.options.Synced && b.from.Gate && i < len(b.in.Spans); i++ {
		if span := &b.in.Spans[i]; claimable(&span.Span) && span.Arrival != tracetree.Resent {
			b.queueClaims(CallClaim{Call: detect.SpanRef{Trace: span.Trace, Span: span.ID}})
		}
	}
}

// DueClaims takes up to most of the claims that are to be made now, or that wait at all if the
// collector is stopping. They must be passed to Claimed.
func (g *Guard) DueClaims(most int, stopping bool) (due []CallClaim) {
	now := g.times().Now
	// The trace that has the gate's copy must still be there to recognise the call, or to take it back.
	g.callClaims.giveUpExported(func(c CallClaim) bool { return now-c.due > traces.Lifetime/2 })
	g.callClaims.Lock()
	defer g.callClaims.Unlock()
	g.callClaims.waiting = slices.DeleteFunc(g.callClaims.waiting, func(c CallClaim) bool {
		takes := len(due) < most && (stopping || c.due <= now)
		if takes {
			due = append(due, c)
		}
		return takes
	})
	return due
}

// Claimed counts the calls that this collector has won, and takes back those that it has lost.
// Without an answer, which is a nil won, they wait again.
func (g *Guard) Claimed(claims []CallClaim, won []bool) []Trip {
	b := g.begin()
	if won == nil {
		for i := range claims {
			claims[i].tried = true
		}
		b.queueClaims(claims...)
	}
	for i, ours := range won {
		if call := claims[i]; ours && call.exported != nil {
			b.in.Spans = append(b.in.Spans, intake.Span{Span: *call.exported, Trace: call.Call.Trace})
		} else if !ours && call.exported == nil {
			b.traces.Disown(call.Call)
		}
	}
	b.traces.Add(b.in, traces.Source{})
	return b.end()
}
