package guard

import (
	"errors"
	"fmt"
	"time"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/names"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/query"
	"github.com/otel-runguard/runguard/internal/session"
	"github.com/otel-runguard/runguard/internal/spend"
)

// Reset closes a session's breaker, ends any block or exemption, and starts its
// budget afresh. It reports false for a session that this collector does not know.
func (g *Guard) Reset(scope, id string) (query.Summary, bool) {
	if _, known := g.Session(scope, id); !known {
		return query.Summary{}, false
	}
	return g.operate(scope, id, func(s session.Session, at int64) {
		record := s.OwnBreaker()
		record.ResetAt, record.Baseline = at, s.Totals().Cost
	}), true
}

// Block opens a session's breaker for a time. The session need not have been seen.
func (g *Guard) Block(scope, id string, duration time.Duration) query.Summary {
	return g.order(scope, id, duration, breaker.Order{})
}

// Exempt holds a session's breaker closed for a time. Its trips are still reported, and period budgets still refuse it.
func (g *Guard) Exempt(scope, id string, duration time.Duration) query.Summary {
	return g.order(scope, id, duration, breaker.Order{Exempt: true})
}

// ExemptPastBudgets is Exempt, and also lets the session spend past its period budgets.
func (g *Guard) ExemptPastBudgets(scope, id string, duration time.Duration) query.Summary {
	return g.order(scope, id, duration, breaker.Order{Exempt: true, PastBudgets: true})
}

func (g *Guard) order(scope, id string, duration time.Duration, order breaker.Order) query.Summary {
	return g.operate(scope, id, func(s session.Session, at int64) {
		order.At, order.Until, order.Outlasts = at, g.Now().Add(duration).UnixNano(), s.Breaker().LastOrderEnd()
		s.OwnBreaker().Order = order
	})
}

func (g *Guard) operate(scope, id string, change func(session.Session, int64)) query.Summary {
	// No batch is under way, so each of the ledger's rows was entered either before this or after.
	resume := g.traces.Pause()
	defer resume()
	b := g.begin()
	defer b.end()
	e := g.tables.Sessions.Hold(b, g.KeyOf(scope, id))
	defer g.tables.Sessions.Put(b, e)
	s := session.Session{Record: &e.Value.Record}
	change(s, s.Breaker().Next(g.tables.Stamps.Next(b.now)))
	e.Value.Peers.Urgent = true
	return g.Summarise(b.Times(), s, b.now)
}

// ErrNoBudget is returned for a name that is not configured.
var ErrNoBudget = errors.New("there is no budget of that name")

// Raise sets one key's limit for the current period. It cannot go below the configured one.
func (g *Guard) Raise(name, key string, usd float64) (budget.Balance, error) {
	configured := g.tables.Budgets.Named(name)
	if configured == nil {
		return budget.Balance{}, ErrNoBudget
	}
	if err := detect.CheckUSD("limit_usd", usd); err != nil {
		return budget.Balance{}, err
	}
	b := g.begin()
	defer b.end()
	id := configured.At(configured.Spell(key), b.at)
	switch usual := configured.Balance(&budget.Record{ID: id}).Limit; {
	case usual == 0 || key != "" && len(configured.By) == 0:
		return budget.Balance{}, errors.New("that key has no limit to raise")
	case pricing.FromUSD(usd) < usual:
		return budget.Balance{}, fmt.Errorf("limit_usd must be at least the configured %s", detect.Dollars(usual.USD()))
	}
	e := g.tables.BudgetKeys.Hold(b, id)
	budget.Raise(&e.Value.Record, pricing.FromUSD(usd), b.at)
	e.Value.Peers.Urgent = true
	balance := configured.Balance(&e.Value.Record)
	g.tables.BudgetKeys.Put(b, e)
	return balance, nil
}

// AcceptSurge makes a service's latest surge its usual, and returns that surge as it was.
func (g *Guard) AcceptSurge(service string) (spend.Surge, error) {
	b := g.begin()
	defer b.end()
	return g.surges.Accept(b, names.Clean(service, names.MaxName))
}
