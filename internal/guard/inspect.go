package guard

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/session"
)

// Summary is a copy of a session's figures at one moment.
type Summary struct {
	ID, Scope, Service string
	Mode               Mode
	Totals             session.Totals
	// Spend is the cost since the last reset, which is what Budget is held against.
	Spend, Budget pricing.Nanos
	Turns         int
	LastSeen      time.Time
	Breaker       breaker.Status
	// LastTrip is nil if the session has never tripped.
	LastTrip *LastTrip
	// Remaining is how long the breaker's state lasts, or zero if it does not end by itself.
	Remaining time.Duration
	// Settings is the collector's own for the session's service, without the app's limits. It must not be changed.
	Settings *detect.Config
}

// LastTrip is a session's latest trip, whether or not it opened the breaker.
type LastTrip struct {
	At       time.Time
	Detector detect.Detector
	Reason   string
}

// Cause is why a breaker is not closed.
type Cause struct {
	// Detector is "manual" under an operator's block.
	Detector, Pattern, Reason string
}

// Cause is empty while the breaker is closed.
func (s Summary) Cause() Cause {
	if s.Breaker.Blocked {
		until := time.Unix(0, s.Breaker.Until).UTC().Format(time.RFC3339)
		return Cause{"manual", "block", "An operator has blocked the session until " + until + "."}
	}
	if trip := s.Breaker.Cause; trip != nil {
		return Cause{string(trip.Finding.Detector), trip.Finding.Pattern, trip.Finding.Reason}
	}
	return Cause{}
}

// Evidence is a session with what it remembers.
type Evidence struct {
	Summary
	// Trips is each detector's latest, oldest first.
	Trips []breaker.Trip
	Calls []detect.Call
	// RecentTurns may start with items that stand for several turns.
	RecentTurns []detect.Turn
}

func (b *batch) summarise(e *sessionEntry) Summary {
	s := &e.Value.state.Session
	record, totals, policy := s.Breaker(), s.Totals(), b.g.policies.of(s.Service())
	summary := Summary{
		ID: s.Key.ID, Scope: s.Key.Scope, Service: s.Service(), Mode: policy.mode, Settings: &policy.detectors,
		Totals: totals, Spend: record.Spend(totals.Cost), Budget: b.Budget(s),
		LastSeen: time.Unix(0, e.Used), Breaker: record.Status(b.at, b.g.cooldown),
	}
	for _, turn := range s.Turns() {
		summary.Turns += int(turn.Count)
	}
	if cause := summary.Breaker.Cause; cause != nil {
		summary.Breaker.Cause = new(*cause)
	}
	if record != nil && len(record.Trips) > 0 {
		last := slices.MaxFunc(record.Trips, byTripTime)
		summary.LastTrip = &LastTrip{time.Unix(0, last.At), last.Finding.Detector, last.Finding.Reason}
	}
	until := summary.Breaker.Until
	if summary.Breaker.Blocked {
		// A trip may hold the breaker open after the block has ended.
		if after := record.Status(until, b.g.cooldown); after.State == breaker.Open {
			until = after.Until
		}
	}
	if until != 0 {
		summary.Remaining = time.Duration(until - b.at)
	}
	return summary
}

// Session returns one session, and whether this collector knows it.
func (g *Guard) Session(scope, id string) (Evidence, bool) {
	b := g.begin()
	defer b.end()
	e := b.findSession(keyFor(g.spellScope(scope), id).Hash)
	if e == nil {
		return Evidence{}, false
	}
	s := &e.Value.state
	evidence := Evidence{Summary: b.summarise(e), Calls: slices.Clone(s.Calls()), RecentTurns: slices.Clone(s.Turns())}
	if record := s.Breaker(); record != nil {
		evidence.Trips = slices.SortedFunc(slices.Values(record.Trips), byTripTime)
	}
	return evidence, true
}

func byTripTime(a, b breaker.Trip) int { return cmp.Compare(a.At, b.At) }

// Sessions yields every session that this collector knows, in no order, with no lock held.
func (g *Guard) Sessions() iter.Seq[Summary] {
	return func(yield func(Summary) bool) {
		b := g.begin()
		defer b.end()
		var found []Summary
		for _, s := range g.sessions.shards {
			s.Lock()
			found = slices.Grow(found[:0], s.Len())
			for e := range s.All() {
				if !b.expired(e) && !e.Value.state.Empty() {
					found = append(found, b.summarise(e))
				}
			}
			s.Unlock()
			for i := range found {
				if !yield(found[i]) {
					return
				}
			}
		}
	}
}

// CountSessions returns how many sessions are in each breaker state.
func (g *Guard) CountSessions() map[breaker.State]int64 {
	now := g.options.Now().UnixNano()
	counts := map[breaker.State]int64{breaker.Closed: 0, breaker.Open: 0, breaker.HalfOpen: 0}
	for _, s := range g.sessions.shards {
		s.Lock()
		counts[breaker.Closed] += int64(s.Len() - s.TierLen(tierTripped))
		for e := range s.InTier(tierTripped) {
			counts[e.Value.state.Breaker().Status(now, g.cooldown).State]++
		}
		s.Unlock()
	}
	return counts
}
