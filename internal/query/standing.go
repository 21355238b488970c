package query

import (
	"iter"
	"slices"
	"time"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/replica"
	"github.com/otel-runguard/runguard/internal/session"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Standing is the gate's answer to a request that names only one session: whether it is refused, why, and until when.
type Standing struct {
	Summary
	Decision Decision
	// Until is when its state ends, or zero if that does not end by itself.
	Until time.Time
	// Short is set if a call has not fitted in a budget that has had no more room since. A smaller one still may.
	Short *Short
	// SpendGuessed is the part of Spend that is a guess.
	SpendGuessed pricing.Nanos

	key      *tracetree.Key
	accounts ledger.Accounts
}

// Short is a budget that stops a session before it is spent.
type Short struct {
	// Period is nil for the session's own.
	Period *budget.Balance
	Reason string
}

// State is the breaker's as the gate gives it, which a spent period budget or a surge holds open too.
func (s *Summary) State() breaker.State {
	if s.decision(Allow) != Allow {
		return breaker.Open
	}
	return s.Breaker.State
}

// Standing takes a held session's summary through the rest of Decide's steps.
func (v *View) Standing(summary Summary) Standing {
	t := v.from.Times()
	s := Standing{Summary: summary, key: v.KeyOf(summary.Scope, summary.ID)}
	v.tables.Sessions.Read(t, s.key.Hash, func(r *session.Record, _ int64) { s.read(session.Session{Record: r}) })
	v.decide(t, &s)
	return s
}

// Standings yields the sessions that are wanted, in no order, with nothing held. All are in the same variable.
// wanted may ask only for a session's names and SpentUnder. It spares the others the budgets, which take most of the time.
func (v *View) Standings(wanted func(*Standing) bool) iter.Seq[*Standing] {
	return func(yield func(*Standing) bool) {
		t := v.from.Times()
		for s := range v.undecided(t) {
			if !wanted(s) {
				continue
			}
			v.decide(t, s)
			if !yield(s) {
				return
			}
		}
	}
}

// undecided yields what every session's own record says, in one variable.
func (v *View) undecided(t replica.Times) iter.Seq[*Standing] {
	return func(yield func(*Standing) bool) {
		var s Standing
		for hash := range v.tables.Sessions.Hashes() {
			s = Standing{}
			v.tables.Sessions.Read(t, hash, func(r *session.Record, used int64) {
				if held := (session.Session{Record: r}); !held.Empty() {
					s.Summary, s.key = v.Summarise(t, held, used), r.ID
					s.read(held)
				}
			})
			if s.key != nil && !yield(&s) {
				return
			}
		}
	}
}

// Any wants every session.
func Any(*Standing) bool { return true }

// read copies what the summary lacks.
func (s *Standing) read(held session.Session) {
	s.accounts, s.SpendGuessed, s.Short = held.Accounts(), held.SpendGuessed(), ownShortfall(held.Breaker(), &s.Summary)
}

func (v *View) decide(t replica.Times, s *Standing) {
	v.holdAgainstBudgets(t, &s.Summary, &Query{}, s.accounts)
	v.holdAgainstSurge(t, &s.Summary, &Query{}, []*tracetree.Key{s.key})
	s.Decision = s.decision(Allow)
	if s.Remaining != 0 {
		s.Until = time.Unix(0, t.At).Add(s.Remaining)
	}
	switch {
	case s.Decision != Allow:
		s.Short = nil
	case s.Short == nil && !s.Breaker.PastBudgets:
		s.Short = v.periodShortfall(t, s.accounts)
	}
}

func ownShortfall(record *breaker.Record, s *Summary) *Short {
	if record == nil || s.Breaker.Exempt {
		return nil
	}
	for i := range record.Reports {
		if r := &record.Reports[i]; r.Finding.Pattern == WouldExceed && r.At > record.ResetAt && r.Finding.Threshold >= s.Budget.USD() {
			return &Short{Reason: r.Finding.Reason}
		}
	}
	return nil
}

func (v *View) periodShortfall(t replica.Times, accounts ledger.Accounts) *Short {
	for b := range v.balancesOf(t, accounts) {
		if b.Stopped && b.Budget.Action == detect.Block {
			return &Short{new(b), b.Finding().Reason}
		}
	}
	return nil
}

// BalancesOf returns the current balance of the key that the session last spent under, in each budget.
func (v *View) BalancesOf(s *Standing) []budget.Balance {
	return slices.Collect(v.balancesOf(v.from.Times(), s.accounts))
}

func (v *View) balancesOf(t replica.Times, accounts ledger.Accounts) iter.Seq[budget.Balance] {
	return func(yield func(budget.Balance) bool) {
		for _, configured := range v.tables.Budgets {
			id, fits := configured.ForLatest(accounts, t.At)
			if !fits {
				continue
			}
			if balance := v.tables.Balance(t, id.Hash()); balance.Budget != nil && !yield(balance) {
				return
			}
		}
	}
}

// SpentUnder reports whether the session has lately spent under a key of a budget.
func (s *Standing) SpentUnder(b *budget.Budget, key string) bool {
	return slices.ContainsFunc(s.accounts, func(account ledger.Account) bool {
		own, fits := b.KeyOf(&account)
		return fits && own == key
	})
}

// SpentUnder is Standing.SpentUnder for a session that may no longer be held.
func (v *View) SpentUnder(of *tracetree.Key, b *budget.Budget, key string) bool {
	var s Standing
	v.tables.Sessions.Read(v.from.Times(), of.Hash, func(r *session.Record, _ int64) { s.accounts = session.Session{Record: r}.Accounts() })
	return s.SpentUnder(b, key)
}
