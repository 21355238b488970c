package query

import (
	"cmp"
	"slices"
	"time"

	"github.com/otel-runguard/runguard/internal/names"
	"github.com/otel-runguard/runguard/internal/replica"
	"github.com/otel-runguard/runguard/internal/session"
	"github.com/otel-runguard/runguard/internal/spend"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// SpendHistory returns every service's days, for reading only.
func (v *View) SpendHistory() spend.History { return v.tables.SpendHistory(v.from.Times()) }

// Surges returns those that go on, by service, for reading only. They are up to a sweep old.
func (v *View) Surges() map[string]*spend.Surge { return v.tables.Surges() }

// holdAgainstSurge refuses a new session of a service whose surge blocks, and reports whether it did.
func (v *View) holdAgainstSurge(t replica.Times, s *Summary, q *Query, keys []*tracetree.Key) bool {
	if len(v.Surges()) == 0 || s.decision(Allow) != Allow {
		return false
	}
	surge := v.tables.Blocking(t, names.Clean(cmp.Or(q.Service, s.Service), names.MaxName))
	if surge != nil && !slices.ContainsFunc(keys, func(key *tracetree.Key) bool { return v.underWay(t, key) }) {
		s.Surge, s.Remaining, s.Mode = surge, time.Duration(surge.BlockEnds()-t.Now), v.tables.Policies.Of(surge.Service).Mode
	}
	return s.Surge != nil
}

// underWay asks for usage, since the spans of a refused call make a session known too. An exempt session passes as well.
func (v *View) underWay(t replica.Times, key *tracetree.Key) (is bool) {
	v.tables.Sessions.Read(t, key.Hash, func(r *session.Record, _ int64) {
		s := session.Session{Record: r}
		is = s.Cost() > 0 || s.Totals().OutputTokens > 0 || s.Status(v.tables.Terms(s, t.At)).Exempt
	})
	return is
}
