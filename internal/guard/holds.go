package guard

import (
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/query"
	"github.com/otel-runguard/runguard/internal/session"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Holds returns those of the calls under way, for telling other collectors.
func (g *Guard) Holds() *ledger.Holds { return &g.holds }

// endHolds follows the batch's charges, so that no call is ever neither held nor charged.
func (b *batch) endHolds() {
	for i := range b.in.Spans {
		span := &b.in.Spans[i]
		if span.CallID == 0 {
			continue
		}
		forecast := b.g.holds.End(uint64(span.CallID), span.Arrival != tracetree.Resent)
		if forecast != nil && span.Kind == genai.ModelCall && span.HasUsage() && !span.Failed && !span.Unmetered {
			b.g.forecaster.Learn(forecast, span.Usage, span.Price, span.Source, b.at)
		}
	}
	for _, id := range b.in.Unmade {
		b.g.holds.End(uint64(id), true)
	}
}

// Admit is the view's, and also returns the trip of a budget that has no room for a call for the first time.
// Spend stops short of such a budget, so nothing else would report it.
func (g *Guard) Admit(q query.Query, call *query.Call) (query.Answer, []Trip) {
	answer := g.View.Admit(q, call)
	isShort := answer.Short != nil && answer.Decision != query.Wait
	if !isShort && !answer.Unheld {
		return answer, nil
	}
	b := g.begin()
	switch {
	case answer.Unheld:
		b.counts.limitHits[limitHolds]++
	case answer.Short.Period != nil:
		b.keyFallsShort(&answer, q.Trace)
	default:
		b.sessionFallsShort(&answer, q.Trace)
	}
	return answer, b.end()
}

func (b *batch) keyFallsShort(a *query.Answer, trace detect.TraceID) {
	period := a.Short.Period
	if period.ShortKnown() {
		return
	}
	e := b.g.tables.BudgetKeys.Hold(b, period.ID)
	defer b.g.tables.BudgetKeys.Put(b, e)
	if balance := period.Budget.Balance(&e.Value.Record); balance.FallShort(&e.Value.Record) {
		trip := b.shortTrip(a, trace, e.Value.Own.Data.Last)
		// The key's level tells the alerts whether it is as good as spent.
		trip.Action, trip.Budget = detect.Alert, new(period.ID)
		trip.Claim = fmt.Sprintf("%016x/%s/%d/%t", e.Key, trip.Pattern, balance.Limit, balance.Stopped)
		b.emit(trip, a.Asker, cause{}, &e.Value.Peers)
	}
}

func (b *batch) sessionFallsShort(a *query.Answer, trace detect.TraceID) {
	e := b.g.tables.Sessions.Hold(b, b.g.KeyOf(a.Session.Scope, a.Session.ID))
	defer b.g.tables.Sessions.Put(b, e)
	s := session.Session{Record: &e.Value.Record}
	s.NoteService(a.Asker)
	trip, record := b.shortTrip(a, trace, s.Own.Data.Last), s.Breaker()
	if record != nil && slices.ContainsFunc(record.Reports, func(r breaker.Report) bool {
		return r.Finding.Pattern == trip.Pattern && r.Finding.Threshold == trip.Threshold && r.At > record.ResetAt
	}) {
		return
	}
	// As an alert, it does not stand in for the trip of a budget that is then spent after all.
	s.OwnBreaker().Add(breaker.Report{Finding: trip.Finding, At: record.Next(b.at), Action: detect.Alert})
	trip.Action, trip.Breaker = detect.Block, a.Session.Breaker.State
	trip.Session, trip.SessionCost, trip.SessionService = s.ID, s.Spend(), s.Service()
	trip.Claim = fmt.Sprintf("%016x/%s/%s", s.ID.Hash, trip.Pattern, generation(record, &trip.Finding))
	b.emit(trip, a.Asker, cause{}, &e.Value.Peers)
}

// shortTrip goes under the last call. Without one it is in the asker's trace, or else in one of its own.
func (b *batch) shortTrip(a *query.Answer, trace detect.TraceID, last detect.SpanRef) Trip {
	trip := Trip{Finding: a.Short.Finding()}
	trip.Span, trip.Time = last, b.at
	if last == (detect.SpanRef{}) {
		trip.Span.Trace = trace
	}
	if trip.Span == (detect.SpanRef{}) {
		// It never fails.
		_, _ = rand.Read(trip.Span.Trace[:])
	}
	return trip
}
