package query

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/policy"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/records"
	"github.com/otel-runguard/runguard/internal/replica"
	"github.com/otel-runguard/runguard/internal/session"
	"github.com/otel-runguard/runguard/internal/spend"
)

// Summary is a copy of a session's figures at one moment.
type Summary struct {
	ID, Scope, Service string
	Mode               policy.Mode
	Totals             pricing.Totals
	// Spend is the cost since the last reset, which is what Budget is held against.
	Spend, Budget pricing.Nanos
	Turns         int
	// Models splits Totals, the costliest first. Only Session and AddModels set it.
	Models []spend.Share
	// LastSeen is when a span or an operator last changed the session. It is forgotten at Expires unless one does again.
	LastSeen, Expires time.Time
	// LastSpan is when its latest span ended, on the app's clock. It is zero if there was none.
	LastSpan time.Time
	// Breaker has a Cause for a spent budget too.
	Breaker breaker.Status
	// Spent is a period budget that refuses the request. Only Decide sets it.
	Spent *budget.Balance
	// Surge is one that refuses the request, since its session is new. Only Decide sets it.
	Surge *spend.Surge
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

// Cause is the one that the gate gives, of several. It is empty while the breaker is closed.
func (s Summary) Cause() Cause {
	switch {
	case s.Breaker.Blocked || s.Breaker.Spent:
	case s.Spent != nil:
		return Cause{string(detect.Budget), budget.Pattern, s.Spent.Finding().Reason}
	case s.Surge != nil:
		return Cause{string(detect.SpendSurge), string(s.Surge.Pattern), s.Surge.Reason + " Its new sessions are refused for a day, or until the surge is accepted."}
	}
	return s.OwnCause()
}

// OwnCause leaves out period budgets and surges.
func (s Summary) OwnCause() Cause {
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
	Trips []breaker.Report
	Calls []detect.Call
	// RecentTurns may start with items that stand for several turns.
	RecentTurns []detect.Turn
}

// Summarise is for a session that is held, and was last used at the given time.
func (v *View) Summarise(t replica.Times, s session.Session, used int64) Summary {
	record, terms, own := s.Breaker(), v.tables.Terms(s, t.At), v.tables.Policies.Of(s.Service())
	summary := Summary{
		ID: s.ID.ID, Scope: s.ID.Scope, Service: s.Service(), Mode: own.Mode, Settings: &own.Detectors,
		Totals: s.Totals(), Spend: s.Spend(), Budget: terms.Settings.Budget.Limit(), Breaker: s.Status(terms),
		LastSeen: time.Unix(0, used), Expires: time.Unix(0, max(used+v.tables.IdleTimeout, record.Ordered(t.At).Until)),
	}
	summary.Totals.ToolCalls = s.ToolCalls()
	for part := range s.Parts() {
		if end := time.Unix(0, part.Data.LastEnd); part.Data.LastEnd != 0 && end.After(summary.LastSpan) {
			summary.LastSpan = end
		}
	}
	for _, turn := range s.Turns() {
		summary.Turns += int(turn.Count)
	}
	status := &summary.Breaker
	for _, report := range [...]**breaker.Report{&status.Cause, &status.Warning} {
		if *report != nil {
			*report = new(**report)
		}
	}
	if status.Spent {
		data := &s.Own.Data
		evidence := detect.Evidence{Spend: summary.Spend, SpendGuessed: s.SpendGuessed(), Span: data.Last, Time: data.LastEnd}
		finding := detect.RuleOf(detect.Budget).Judge(terms.Settings, &evidence)
		status.Cause = &breaker.Report{Finding: *finding, At: cmp.Or(record.Latest(detect.Budget), &breaker.Report{At: used}).At, Action: detect.Block}
	}
	if record != nil && len(record.Reports) > 0 {
		last := slices.MaxFunc(record.Reports, byTime)
		summary.LastTrip = &LastTrip{time.Unix(0, cmp.Or(last.Finding.Time, last.At)), last.Finding.Detector, last.Finding.Reason}
	}
	until := status.Until
	if status.Blocked {
		terms.Now = until
		// A trip may hold the breaker open after the block has ended.
		if after := s.Status(terms); after.State == breaker.Open {
			until = after.Until
		}
	}
	if until != 0 {
		summary.Remaining = time.Duration(until - t.At)
	}
	return summary
}

// Session returns one session, and whether this collector knows it.
func (v *View) Session(scope, id string) (evidence Evidence, known bool) {
	t := v.from.Times()
	known = v.tables.Sessions.Read(t, v.KeyOf(scope, id).Hash, func(r *session.Record, used int64) {
		s := session.Session{Record: r}
		evidence = Evidence{Summary: v.Summarise(t, s, used), Calls: slices.Clone(s.Calls()), RecentTurns: slices.Clone(s.Turns())}
		evidence.Models = s.Models()
		if record := s.Breaker(); record != nil {
			evidence.Trips = slices.SortedFunc(slices.Values(record.Reports), byTime)
		}
	})
	return evidence, known
}

func byTime(a, b breaker.Report) int { return cmp.Compare(a.At, b.At) }

// Sessions yields every session that this collector knows, in no order, with nothing held.
func (v *View) Sessions() iter.Seq[Summary] {
	return func(yield func(Summary) bool) {
		for s := range v.undecided(v.from.Times()) {
			if !yield(s.Summary) {
				return
			}
		}
	}
}

// CountSessions returns how many sessions are in each breaker state.
func (v *View) CountSessions() map[breaker.State]int64 {
	t := v.from.Times()
	counts := map[breaker.State]int64{breaker.Open: 0, breaker.HalfOpen: 0}
	for _, hash := range v.tables.Sessions.HashesIn(records.TierTripped, records.TierOrdered) {
		v.tables.Sessions.Read(t, hash, func(r *session.Record, _ int64) {
			s := session.Session{Record: r}
			counts[s.Status(v.tables.Terms(s, t.At)).State]++
		})
	}
	counts[breaker.Closed] = max(0, int64(v.tables.Sessions.Len())-counts[breaker.Open]-counts[breaker.HalfOpen])
	return counts
}
