package replay

import (
	"cmp"
	"iter"
	"slices"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/policy"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/replay/spool"
	"github.com/otel-runguard/runguard/internal/spend"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

const (
	// MaxStories is how many tripped sessions are kept in detail.
	MaxStories = 2_000
	// MaxNames is how many of its traces, and of its tools, a session lists.
	MaxNames = 20
)

// Session is everything under one id, across any times that it expired.
type Session struct {
	ID, Scope, Service string
	Totals             pricing.Totals
	Turns, Trips       int64
	// Start and End are in Unix nanoseconds.
	Start, End int64
	// AfterTrip is the part of Spend that came after the first trip, and AfterBlock after the first that blocks.
	Spend, AfterTrip, AfterBlock Spend
	// Loops is set if a detector of loops tripped.
	Loops bool
	// First is its earliest span.
	First  detect.SpanRef
	Traces []detect.TraceID
	Tools  []string
}

// Reported is a trip, named by the session that its evidence finally belongs to. A tool outage, a period budget and a surge have none.
type Reported struct {
	detect.Finding
	Action                    detect.Action
	SessionID, Scope, Service string
	// SessionService is the one whose settings judged it, and Override is YAML that would have spared it, or empty.
	SessionService, Override string
	// Budget is set for a period budget.
	Budget *budget.ID
	// CostAfter is what the session spent on calls that started after the trip.
	CostAfter pricing.Nanos
}

// Precedes reports whether stopping at the trip would have saved a span, which it cannot once that is under way.
func (t *Reported) Precedes(span *tracetree.Detail) bool {
	return t.Time <= span.Start && t.Time < span.End
}

func (t *Reported) isLike(o Repeated) bool {
	return t.Detector == o.Detector && t.Pattern == o.Pattern && t.Action == o.Action && t.Tool == o.Tool
}

// Repeated is the first of Times trips of one kind.
type Repeated struct {
	*Reported
	Times     int64
	Aftermath Aftermath
	// Later has up to MaxNames of the others.
	Later []*Reported
}

// PatternCount says how often a pattern tripped.
type PatternCount struct {
	Detector        detect.Detector
	Pattern         string
	Trips, Sessions int64
	// After is what the sessions whose first trip had this pattern spent after it.
	After Spend
}

// Result is what a replay found.
type Result struct {
	Spans                                    SpanCounts
	Totals                                   pricing.Totals
	SessionCount, TrippedSessions, TripCount int64
	// BlockedSessions is the part of TrippedSessions that had more than warnings and alerts.
	BlockedSessions int64
	// Start and End are in Unix nanoseconds.
	Start, End int64
	// AfterTrips is the part of Spend that came after each session's first trip, and AfterBlocks after its first block.
	Spend, AfterTrips, AfterBlocks Spend
	// UnjudgedCost is the spend of the sessions in which a loop would have gone unseen.
	UnjudgedCost pricing.Nanos
	// Patterns has the most trips first.
	Patterns []*PatternCount
	// Stories has the sessions that spent most after their first trip first.
	Stories []*Story
	// Outages has one item for each service and tool.
	Outages []*Outage
	// OutageTrips and BudgetTrips are the parts of TripCount that belong to no session.
	OutageTrips, BudgetTrips int64
	Gaps                     []Gap
	// TightBudgets has the service with the most sessions stopped first.
	TightBudgets []TightBudget
	// Budgets are the configured ones, and KeyPeriods counts what Keys yields.
	Budgets    []*BudgetUsage
	KeyPeriods int64
	// History is what each service spent, and Surges the trips that it led to, the oldest first. Those belong to no session either.
	History  spend.History
	Surges   []*Reported
	Policies *policy.Set

	historian *historian
	tuner     tuner
	sessions  spool.Spool[Session]
	trips     spool.Spool[Reported]
	keys      spool.Spool[KeyUsage]
}

// Sessions yields every session, the costliest first. Check Err afterwards.
func (r *Result) Sessions() iter.Seq[*Session] { return r.sessions.Sorted() }

// Trips yields every trip, the oldest first. Check Err afterwards.
func (r *Result) Trips() iter.Seq[*Reported] { return r.trips.Sorted() }

// Err reports whether Sessions, Trips or Keys left anything out.
func (r *Result) Err() error { return cmp.Or(r.sessions.Err(), r.trips.Err(), r.keys.Err()) }

// Close removes the temporary files.
func (r *Result) Close() {
	r.sessions.Close()
	r.trips.Close()
	r.keys.Close()
}

func compareSessions(a, b *Session) int {
	return cmp.Or(cmp.Compare(b.Totals.Cost, a.Totals.Cost), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Scope, b.Scope))
}

// sessionSize is about right, at 16 bytes for each id and each string.
func sessionSize(s *Session) int { return 256 + len(s.ID) + 16*(len(s.Traces)+len(s.Tools)) }

func compareTrips(a, b *Reported) int {
	return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Detector, b.Detector), cmp.Compare(a.Span.Span, b.Span.Span),
		cmp.Compare(a.SessionID, b.SessionID), cmp.Compare(a.Reason, b.Reason))
}

// addUp reads entries that are in the order of compareEntries.
func addUp(entries iter.Seq[*entry], m *meter, policies *policy.Set, history *historian) *Result {
	r := &Result{Spans: m.spans, Gaps: m.allGaps(), UnjudgedCost: m.unjudged, History: history.days, Policies: policies, tuner: tuner{}, historian: history}
	r.sessions.Compare, r.sessions.Size, r.trips.Compare = compareSessions, sessionSize, compareTrips
	var current *account
	failing := outages{byEvidence: map[detect.SpanRef][]*Outage{}}
	for e := range entries {
		if e.Session.ID == "" {
			e.Trip.Override = policies.Sparing(e.Trip.Service, &e.Trip.Finding, e.Trip.Action, 0)
			r.addTrip(e.Trip)
			if e.Trip.Budget != nil {
				r.BudgetTrips++
			} else {
				r.OutageTrips++
				failing.addTrip(e.Trip)
			}
			continue
		}
		if current == nil || current.hash != e.Session.Hash {
			r.addAccount(current, policies)
			current = newAccount(e.Session)
		}
		switch {
		case e.Trip != nil:
			current.addTrip(e.Trip)
		case e.CountsIn != "":
			current.teller.addStep(Step{Detail: *e.Detail, CountsIn: e.CountsIn})
		default:
			current.addSpan(e.Detail)
			history.addSpan(current, e)
			failing.addSpan(current.session, e.Detail)
		}
	}
	r.addAccount(current, policies)
	r.Surges = history.judge(policies)
	for _, trip := range r.Surges {
		r.addTrip(trip)
	}
	r.trimStories()
	r.UnjudgedCost = min(r.UnjudgedCost, r.Totals.Cost)
	r.Outages, r.TightBudgets = failing.all, r.tuner.advise(r)
	slices.SortFunc(r.Patterns, func(a, b *PatternCount) int {
		return cmp.Or(cmp.Compare(b.Trips, a.Trips), cmp.Compare(a.Detector, b.Detector), cmp.Compare(a.Pattern, b.Pattern))
	})
	return r
}

func (r *Result) addTrip(trip *Reported) {
	r.TripCount++
	r.countOf(trip).Trips++
	r.trips.Add(trip)
}

func (r *Result) countOf(trip *Reported) *PatternCount {
	for _, count := range r.Patterns {
		if count.Detector == trip.Detector && count.Pattern == trip.Pattern {
			return count
		}
	}
	r.Patterns = append(r.Patterns, &PatternCount{Detector: trip.Detector, Pattern: trip.Pattern})
	return r.Patterns[len(r.Patterns)-1]
}

func (r *Result) addAccount(a *account, policies *policy.Set) {
	if a == nil {
		return
	}
	s, story := a.finish()
	r.SessionCount++
	r.Totals.Add(s.Totals)
	r.Start, r.End = min(cmp.Or(r.Start, s.Start), s.Start), max(r.End, s.End)
	r.Spend.Add(s.Spend)
	r.tuner.count(s, a.trips)
	r.historian.addSession(s)
	r.sessions.Add(s)
	if story == nil {
		return
	}
	a.addOverrides(story, policies)
	r.TrippedSessions++
	if a.block != nil {
		r.BlockedSessions++
	}
	r.AfterTrips.Add(s.AfterTrip)
	r.AfterBlocks.Add(s.AfterBlock)
	patterns := map[*PatternCount]bool{}
	for _, trip := range a.trips {
		r.addTrip(trip)
		patterns[r.countOf(trip)] = true
	}
	r.countOf(a.trips[0]).After.Add(s.AfterTrip)
	for count := range patterns {
		count.Sessions++
	}
	r.Stories = append(r.Stories, story)
	if len(r.Stories) >= MaxStories+MaxStories/4 {
		r.trimStories()
	}
}

func (r *Result) trimStories() {
	slices.SortFunc(r.Stories, func(a, b *Story) int {
		return cmp.Or(cmp.Compare(b.Session.AfterTrip.Cost, a.Session.AfterTrip.Cost), compareSessions(a.Session, b.Session))
	})
	r.Stories = slices.Delete(r.Stories, min(len(r.Stories), MaxStories), len(r.Stories))
}
