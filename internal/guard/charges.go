package guard

import (
	"cmp"

	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/session"
	"github.com/otel-runguard/runguard/internal/surge"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// queueEntry gives an entry's charges to the metrics, and queues them for the records that are held one at a time.
func (b *batch) queueEntry(entry *ledger.Entry, from cause) {
	for i := range entry.Charges {
		charge := &entry.Charges[i]
		b.countUsage(charge)
		if len(b.g.tables.Budgets) > 0 {
			b.queueCharge(charge, from)
		}
	}
}

// post gives an entry to its session. old is the one that had the calls, which is mostly the same.
func (b *batch) post(old, s *heldSession, entry *ledger.Entry, from cause) {
	b.expireInSpanTime(s, from)
	for i := range entry.Charges {
		charge := &entry.Charges[i]
		if charge.Withdrawal {
			b.postCharge(old, charge, from)
			old.tookBack = true
			continue
		}
		b.noteSpend(s, charge.Call, charge.Metered.Cost)
		b.postCharge(s, charge, from)
		s.Charged(charge, &b.news)
		if len(b.g.tables.Budgets) > 0 {
			s.Own.Data.Accounts = s.Own.Data.Accounts.With(charge.Account(charge.End))
		}
	}
	if old != s {
		s.TakeOverBudgetReports(old.Session)
		b.handOver(old, s, from)
	}
	b.judge(s, from)
}

// postCharge gives a charge to its session, and tallies it for the spend history.
// A replay makes its own history at the end, since recordings come in any order.
func (b *batch) postCharge(s *heldSession, charge *ledger.Charge, from cause) {
	before := s.Cost()
	s.Post(charge)
	if !b.g.options.SpanTime {
		b.tally.Add(charge, s.Session, before, surge.Source{Origin: from.Origin, Route: cmp.Or(from.Trace.Route, b.from.Route)})
	}
}

// ResetAt implements traces.Engine. The ledger asks before any session is held.
func (b *batch) ResetAt(key *tracetree.Key) (at int64) {
	b.g.tables.Sessions.Read(b.Times(), key.Hash, func(r *session.Record, _ int64) { at = session.Session{Record: r}.ResetAt() })
	return at
}
