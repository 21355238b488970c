package query

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/names"
	"github.com/otel-runguard/runguard/internal/policy"
	"github.com/otel-runguard/runguard/internal/replica"
	"github.com/otel-runguard/runguard/internal/session"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Decision is the gate's answer.
type Decision string

// The decisions. Only Refuse stops a request.
const (
	Allow          Decision = "allow"
	Refuse         Decision = "refuse"
	WouldRefuse    Decision = "would_refuse"
	UnknownSession Decision = "unknown_session"
)

var byStrictness = []Decision{UnknownSession, Allow, WouldRefuse, Refuse}

// Query is what a request says about who is asking.
type Query struct {
	Scope string
	// SessionIDs is every id that the request presents.
	SessionIDs []string
	// Trace is zero if the request names none.
	Trace detect.TraceID
	// Service picks the settings for a session that is not known yet, and the budgets that fit.
	Service string
	// Attributes has the values that the request gives for budgets' keys. Of several for one, the first and the last are tried.
	Attributes map[string][]string
	// Looking is set if it is not the service that asks, and no call depends on the answer.
	Looking bool
}

// Decide returns the strictest answer for the sessions and budget keys that the query
// names, and the session that it is for. For an unknown session the summary is that of
// one that has done nothing. Asking keeps no session alive.
func (v *View) Decide(q Query) (Decision, Summary) {
	t := v.from.Times()
	if !v.Scoped() {
		// A gateway that sends a scope which nothing has would otherwise never be refused.
		q.Scope = ""
	}
	var keys []*tracetree.Key
	for _, id := range q.SessionIDs {
		key := v.KeyOf(q.Scope, id)
		if named := v.aliases.of(key); named != nil {
			keys, key.Rank = append(keys, named), genai.GuessedRank
		}
		keys = append(keys, key)
	}
	if q.Trace != (detect.TraceID{}) {
		keys = append(keys, v.sessionsOfTrace(q)...)
	}
	decision, chosen, exempt := UnknownSession, Summary{}, false
	for _, key := range keys {
		var summary Summary
		var accounts ledger.Accounts
		if v.tables.Sessions.Read(t, key.Hash, func(r *session.Record, used int64) {
			s := session.Session{Record: r}
			summary, accounts = v.Summarise(t, s, used), s.Accounts()
		}) {
			// Spans that name no session yet are on their way to the one that the request names.
			exempt = exempt || summary.Breaker.Exempt
			if exempt && key.Rank >= genai.GuessedRank && !summary.Breaker.Blocked && !summary.Breaker.Exempt {
				v.holdAgainstBudgets(t, &chosen, &q, accounts)
				decision = chosen.decision(Allow)
				continue
			}
			v.holdAgainstBudgets(t, &summary, &q, accounts)
			if own := summary.decision(Allow); cmp.Or(own.compare(decision), summary.urgency()-chosen.urgency()) > 0 {
				decision, chosen = own, summary
			}
		}
	}
	if decision == UnknownSession {
		chosen = v.unknown(q.Service, keys)
		v.holdAgainstBudgets(t, &chosen, &q, nil)
		decision = chosen.decision(UnknownSession)
	}
	if v.holdAgainstSurge(t, &chosen, &q, keys) {
		decision = chosen.decision(decision)
	}
	v.noteAsked(t, &q, chosen.Service)
	return decision, chosen
}

func (d Decision) compare(o Decision) int {
	return slices.Index(byStrictness, d) - slices.Index(byStrictness, o)
}

func (s *Summary) decision(otherwise Decision) Decision {
	switch {
	case s.Breaker.State != breaker.Open && s.Spent == nil && s.Surge == nil:
		return otherwise
	case s.Mode == policy.Enforce:
		return Refuse
	}
	return WouldRefuse
}

// urgency picks among sessions with the same decision. A client may allow a last call after a loop, but never after a budget or a block.
func (s *Summary) urgency() int {
	switch {
	case s.Spent != nil || s.Breaker.Spent || s.Breaker.Blocked:
		return 2
	case s.Breaker.Warning != nil:
		return 1
	}
	return 0
}

// holdAgainstBudgets looks at the keys that the request names, and those that its session last spent under.
func (v *View) holdAgainstBudgets(t replica.Times, s *Summary, q *Query, last ledger.Accounts) {
	if len(v.tables.Budgets) == 0 || s.Breaker.PastBudgets {
		return
	}
	try := func(accounts ...ledger.Account) {
		if s.Spent == nil {
			s.Spent = v.tables.Refusing(t, accounts)
		}
	}
	try(v.accountOf(q, s.Service, 0))
	if len(q.Attributes) > 0 {
		try(v.accountOf(q, s.Service, math.MaxInt))
	}
	try(last...)
	if forGood := s.Breaker.State == breaker.Open && s.Remaining == 0; s.Spent != nil && !forGood {
		s.Remaining = max(s.Remaining, time.Duration(s.Spent.End-t.At))
	}
}

// accountOf returns the account that a request names, with the nth value of each attribute or its last.
func (v *View) accountOf(q *Query, service string, nth int) ledger.Account {
	var labels tracetree.Labels
	for _, key := range v.labelKeys {
		if values := q.Attributes[key]; len(values) > 0 {
			labels = append(labels, tracetree.Label{Name: key, Value: names.Clean(values[min(nth, len(values)-1)], names.MaxID)})
		}
	}
	return ledger.Account{Service: names.Clean(cmp.Or(q.Service, service), names.MaxName), Labels: &labels}
}

func (v *View) unknown(service string, keys []*tracetree.Key) Summary {
	own := v.tables.Policies.Of(service)
	summary := Summary{Mode: own.Mode, Settings: &own.Detectors, Breaker: breaker.Status{State: breaker.Closed}}
	if len(keys) > 0 {
		summary.ID, summary.Scope = keys[0].ID, keys[0].Scope
	}
	return summary
}

// sessionsOfTrace returns the sessions that a request made in the trace answers for.
func (v *View) sessionsOfTrace(q Query) []*tracetree.Key {
	keys := []*tracetree.Key{tracetree.TraceKey(v.KeyOf(q.Scope, "").Scope, q.Trace)}
	v.from.WithTree(q.Trace, func(tree *tracetree.Tree) {
		switch outermost, running, unfinished := tree.Sessions(); {
		case len(q.SessionIDs) == 0:
			keys = append([]*tracetree.Key{outermost}, unfinished...)
		case running:
			keys = []*tracetree.Key{outermost}
		default:
			// A run that has ended is not this one's caller, only its neighbour in a batch job.
			keys = nil
		}
	})
	return keys
}
