// Package replay runs the engine over recorded traces, on span time, and adds up
// what it would have said. Memory does not grow with the input: finished spans
// are sorted by session in a temporary file.
package replay

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/replay/spool"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// DefaultConfig is the processor's, with limits that suit a laptop.
func DefaultConfig() guard.Config {
	config := guard.DefaultConfig()
	config.Limits.MaxSessions, config.Limits.MaxTraces, config.Limits.MaxSpans = 15_000, 10_000, 100_000
	return config
}

// Replay takes recorded requests one at a time.
type Replay struct {
	engine *guard.Guard
	meter  *meter
	// finals holds what one call of the engine makes final, since that call's trips may be about it.
	finals []*ledger.Detail
	// waiting holds trips by the trace of their anchor, until that trace is final.
	waiting map[detect.TraceID][]waitingTrip
	entries spool.Spool[entry]
	budgets budget.Budgets
	charges spool.Spool[charge]
}

type waitingTrip struct {
	trip *Reported
	// session is the best known when it tripped, and anchor the span whose final session takes its place.
	session *tracetree.Key
	anchor  detect.SpanRef
}

// entry is a trip or a span of a session.
type entry struct {
	Session *tracetree.Key
	Trip    *Reported
	Detail  *tracetree.Detail
	// CountsIn is set for a span that is only shown, as evidence of a trip. It is the session in which the span counts.
	CountsIn string
	// Model and Agent are those of a span that costs something.
	Model, Agent string
}

// compareEntries puts each session's trips first, and then its spans as a timeline lists them.
func compareEntries(a, b *entry) int {
	switch {
	case a.Session.Hash != b.Session.Hash:
		return cmp.Compare(a.Session.Hash, b.Session.Hash)
	case a.Trip != nil && b.Trip != nil:
		return compareTrips(a.Trip, b.Trip)
	case a.Trip != nil:
		return -1
	case b.Trip != nil:
		return 1
	}
	x, y := a.Detail, b.Detail
	return cmp.Or(cmp.Compare(x.Start, y.Start), cmp.Compare(x.Depth, y.Depth), cmp.Compare(x.Kind, y.Kind),
		cmp.Compare(x.End, y.End), cmp.Compare(x.Span.Span, y.Span.Span))
}

// New returns a Replay that has seen nothing. It must be finished.
func New(config *guard.Config) (*Replay, error) {
	r := &Replay{meter: newMeter(), waiting: map[detect.TraceID][]waitingTrip{}, entries: spool.Spool[entry]{Compare: compareEntries}}
	var err error
	r.engine, err = guard.New(config, guard.Options{
		SpanTime: true,
		Meter:    r.meter,
		OnFinal:  func(detail *ledger.Detail) { r.finals = append(r.finals, detail) },
		OnPanic:  func(any) {}, // The meter counts the span as invalid.
	})
	if err != nil {
		return nil, err
	}
	r.budgets, r.charges.Compare = r.engine.Budgets(), compareCharges
	for _, name := range ignored(r.engine.Policies(), config.Overrides) {
		r.meter.gap(Ignored).add(name, 1)
	}
	return r, nil
}

// Observe judges one request, and reports whether it had any GenAI span.
func (r *Replay) Observe(request ptrace.Traces) bool {
	before := r.meter.spans
	r.take(r.engine.Observe(request, guard.Source{}))
	r.take(r.engine.Sweep())
	return r.meter.spans.GenAI > before.GenAI || r.meter.spans.Resent > before.Resent
}

// Finish ends the replay. The Result must be closed.
func (r *Replay) Finish() (*Result, error) {
	r.take(r.engine.Finish())
	r.meter.addBlindSpots(r.engine.Services())
	policies := r.engine.Policies()
	r.engine = nil
	for _, trips := range r.waiting {
		for _, w := range trips {
			r.entries.Add(&entry{Session: w.session, Trip: w.trip})
		}
	}
	defer r.entries.Close()
	defer r.charges.Close()
	history := newHistorian()
	defer history.calls.Close()
	result := addUp(r.entries.Sorted(), r.meter, policies, history)
	result.addBudgets(r.budgets, r.charges.Sorted())
	if err := cmp.Or(r.entries.Err(), r.charges.Err(), history.calls.Err(), result.Err()); err != nil {
		result.Close()
		return nil, err
	}
	return result, nil
}

func (r *Replay) take(trips []guard.Trip) {
	for i := range trips {
		r.hold(&trips[i])
	}
	// citing has the sessions whose trips have a span as evidence.
	citing := map[detect.SpanRef][]*tracetree.Key{}
	for _, detail := range r.finals {
		r.meter.notePrice(detail)
		for _, trip := range r.release(detail.Span, detail.Session) {
			for _, span := range trip.Evidence {
				if !slices.ContainsFunc(citing[span], func(k *tracetree.Key) bool { return k.Hash == detail.Session.Hash }) {
					citing[span] = append(citing[span], detail.Session)
				}
			}
		}
	}
	for _, final := range r.finals {
		r.charge(final)
		detail, own := new(final.Detail), final.Session
		detail.Session = nil // It need not be spooled twice.
		r.entries.Add(&entry{Session: own, Detail: detail, Model: final.Place.Model, Agent: final.Place.AgentName()})
		for _, other := range citing[detail.Span] {
			if other.Hash != own.Hash {
				r.entries.Add(&entry{Session: other, Detail: detail, CountsIn: own.ID})
			}
		}
	}
	r.finals = nil
}

func (r *Replay) hold(found *guard.Trip) {
	trip := &Reported{Finding: found.Finding, Action: found.Action, Service: found.Service, SessionService: found.SessionService, Budget: found.Budget}
	if found.Session == nil {
		r.entries.Add(&entry{Session: &tracetree.Key{}, Trip: trip})
		return
	}
	anchor := r.anchorOf(trip)
	r.waiting[anchor.Trace] = append(r.waiting[anchor.Trace], waitingTrip{trip, found.Session, anchor})
}

func (r *Replay) anchorOf(trip *Reported) detect.SpanRef {
	if trip.Detector != detect.Recursion || trip.Pattern != "inferred" {
		return trip.Span
	}
	// A descent belongs to its outermost run, which the evidence of a long one no longer reaches.
	for _, earlier := range r.waiting[trip.Span.Trace] {
		if len(trip.Evidence) < int(trip.Observed) && earlier.trip.Pattern == trip.Pattern {
			return earlier.anchor
		}
	}
	return trip.Evidence[0]
}

// release gives a final span's session the trips that waited for it, and returns them.
func (r *Replay) release(span detect.SpanRef, final *tracetree.Key) (released []*Reported) {
	trips, found := r.waiting[span.Trace]
	if !found {
		return nil
	}
	r.waiting[span.Trace] = slices.DeleteFunc(trips, func(w waitingTrip) bool {
		if w.anchor == span {
			r.entries.Add(&entry{Session: final, Trip: w.trip})
			released = append(released, w.trip)
		}
		return w.anchor == span
	})
	if len(r.waiting[span.Trace]) == 0 {
		delete(r.waiting, span.Trace)
	}
	return released
}
