package guard

import (
	"net/url"
	"slices"
	"strings"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/session"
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

// Query is what a request says about who is asking.
type Query struct {
	Scope string
	// SessionIDs is every id that the request presents.
	SessionIDs []string
	// Trace is zero if the request names none.
	Trace detect.TraceID
	// Service picks the settings that are reported for a session that is not known yet.
	Service string
}

// Decide returns the strictest answer for the sessions that the query names, and
// the session that it is for. For an unknown session the summary is that of one
// that has done nothing. Asking keeps no session alive.
func (g *Guard) Decide(q Query) (Decision, Summary) {
	b := g.begin()
	defer b.end()
	if q.Scope = g.spellScope(q.Scope); !g.Scoped() {
		// A gateway that sends a scope which nothing has would otherwise never be refused.
		q.Scope = ""
	}
	var keys []*session.Key
	for _, id := range q.SessionIDs {
		keys = append(keys, keyFor(q.Scope, id))
	}
	if q.Trace != (detect.TraceID{}) {
		keys = append(keys, b.sessionsOfTrace(q)...)
	}
	decision, chosen := UnknownSession, g.unknown(q.Service, keys)
	for _, key := range keys {
		if e := b.findSession(key.Hash); e != nil {
			switch summary := b.summarise(e); {
			case summary.Breaker.State == breaker.Open && summary.Mode == Enforce:
				return Refuse, summary
			case summary.Breaker.State == breaker.Open:
				decision, chosen = WouldRefuse, summary
			case decision == UnknownSession:
				decision, chosen = Allow, summary
			}
		}
		b.releaseSession()
	}
	return decision, chosen
}

func (g *Guard) unknown(service string, keys []*session.Key) Summary {
	policy := g.policies.of(service)
	summary := Summary{Mode: policy.mode, Settings: &policy.detectors, Breaker: breaker.Status{State: breaker.Closed}}
	if len(keys) > 0 {
		summary.ID, summary.Scope = keys[0].ID, keys[0].Scope
	}
	return summary
}

// sessionsOfTrace returns the sessions that a request made in the trace answers for.
func (b *batch) sessionsOfTrace(q Query) []*session.Key {
	defer b.unlockAll()
	e := b.findTrace(q.Trace, session.HashTrace(q.Trace))
	if e == nil {
		return []*session.Key{session.TraceKey(q.Scope, q.Trace)}
	}
	outermost, running, unfinished := e.Value.state.Sessions()
	switch {
	case len(q.SessionIDs) == 0:
		return append([]*session.Key{outermost}, unfinished...)
	case running:
		return []*session.Key{outermost}
	default:
		// A run that has ended is not this one's caller, only its neighbour in a batch job.
		return nil
	}
}

// spellScope escapes a scope as ScopeOf does, and leaves one that is escaped as it is, so "eu west" finds "eu%20west".
func (g *Guard) spellScope(scope string) string {
	if scope == "" || !g.Scoped() {
		return scope
	}
	values := strings.SplitN(scope, "/", len(g.scopeKeys))
	for i, value := range values {
		values[i] = strings.ReplaceAll(url.PathEscape(value), "%25", "%")
	}
	return strings.TrimRight(strings.Join(values, "/"), "/")
}

// NamesSession reports whether an attribute or baggage key is one of session.keys.
func (g *Guard) NamesSession(key string) bool { return slices.Contains(g.sessionKeys, key) }

// Scoped reports whether session.scope is set.
func (g *Guard) Scoped() bool { return len(g.scopeKeys) > 0 }
