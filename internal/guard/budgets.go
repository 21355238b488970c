package guard

import (
	"cmp"
	"errors"
	"fmt"
	"iter"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/state"
)

// A budget key's tier, in the order of eviction.
const (
	tierPast = iota
	tierSmall
	tierLarge
	tierNear
	tierSpent
	// tierFew has what spans cannot make more of: keys that an operator has raised, and the empty key.
	tierFew = state.LastTier
)

type spendEntry = entry[budget.ID, budget.Data]

var spendKind = kind[budget.ID, budget.Data]{
	name: BudgetKind, limit: limitBudgetKeys, keep: budget.Keep, hash: budget.ID.Hash, shortestLife: slowSweepEvery,
	appraise: func(b *batch, r *budget.Record, used int64) appraisal {
		const partBytes = 128
		a := appraisal{everywhere: true, until: used + int64(historyLifetime)}
		a.Owner.Service, a.Bytes = r.ID.Name, len(r.ID.Key)+len(r.Others)*partBytes
		// A budget that has left the config may be back with the next reload.
		configured := b.g.budgets.Named(r.ID.Name)
		if configured == nil {
			return a
		}
		standing := configured.Standing(r)
		// Even a period that is long over must live to reach the server, or it would stay due.
		a.until = max(configured.KeptUntil(r.ID.Window, used), used+slowSweepEvery)
		a.empty = standing.Cost == 0 && !standing.Raised && r.Totals() == pricing.Totals{}
		switch {
		case !r.ID.Has(b.at):
		case standing.Raised || r.ID.Key == "":
			a.Tier = tierFew
		case standing.Level() == budget.Spent:
			a.Tier = tierSpent
		case standing.Level() == budget.Near:
			a.Tier = tierNear
		case standing.Cost.USD() >= spenderFraction*cmp.Or(standing.Limit.USD(), unlimitedUSD):
			a.Tier = tierLarge
		default:
			a.Tier = tierSmall
		}
		if b.g.options.SpanTime {
			a.until = latestTime // A replay reports every period.
		}
		return a
	},
	judgeAgain: func(b *batch, e *spendEntry, _ int64) { b.judgeSpend(e, e.Value.Own.Data.Last, b.at, cause{}) },
	loss: func(_ *batch, r *budget.Record) Forgotten {
		return Forgotten{What: BudgetKind, Name: r.ID.Name, Spend: r.Totals().Cost}
	},
}

// unlimitedUSD stands in for a missing limit when keys are ranked for eviction.
const unlimitedUSD = 10

// Budgets returns those that are configured, for reading only.
func (g *Guard) Budgets() budget.Budgets { return g.budgets }

// Balances yields the spend of every key in every period that is kept, in no order, with nothing held.
func (g *Guard) Balances() iter.Seq[budget.Balance] {
	return func(yield func(budget.Balance) bool) {
		b := g.begin()
		defer b.end()
		for hash := range g.spend.table.Keys() {
			if balance := b.balance(hash); balance.Budget != nil && (balance.Totals != pricing.Totals{} || balance.Raised) && !yield(balance) {
				return
			}
		}
	}
}

// Balance returns the spend under an ID, if there is any.
func (g *Guard) Balance(id budget.ID) (budget.Balance, bool) {
	b := g.begin()
	defer b.end()
	balance := b.balance(id.Hash())
	return balance, balance.Budget != nil
}

// balance has no Budget if there is no such record, or no such budget any more.
func (b *batch) balance(hash uint64) (balance budget.Balance) {
	b.g.spend.read(b, hash, func(e *spendEntry) {
		if configured := b.g.budgets.Named(e.Value.ID.Name); configured != nil {
			balance = configured.Balance(&e.Value.Record)
		}
	})
	return balance
}

// CountKeys returns, for each budget with a limit, how many keys are near it and how many have spent it.
func (g *Guard) CountKeys() map[string]map[budget.Level]int64 {
	b := g.begin()
	defer b.end()
	counts := map[string]map[budget.Level]int64{}
	for _, configured := range g.budgets {
		counts[configured.Name] = map[budget.Level]int64{budget.Near: 0, budget.Spent: 0}
	}
	for _, tier := range [...]int{tierNear, tierSpent, tierFew} {
		for _, hash := range g.spend.table.UsedBy(tier, latestTime) {
			if balance := b.balance(hash); balance.Budget != nil && balance.Level != budget.Within && balance.Has(b.at) {
				counts[balance.Name][balance.Level]++
			}
		}
	}
	return counts
}

// ErrNoBudget is returned for a name that is not configured.
var ErrNoBudget = errors.New("there is no budget of that name")

// Raise sets one key's limit for the current period. It cannot go below the configured one.
func (g *Guard) Raise(name, key string, usd float64) (budget.Balance, error) {
	configured := g.budgets.Named(name)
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
	e := g.spend.hold(b, id)
	budget.Raise(&e.Value.Record, pricing.FromUSD(usd), b.at)
	e.Value.peers.urgent = true
	balance := configured.Balance(&e.Value.Record)
	g.spend.put(b, e)
	return balance, nil
}

// refusing returns the spent budget that stops whoever has these accounts now, or nil. Of several, it is the last to renew.
func (b *batch) refusing(accounts ledger.Accounts) (spent *budget.Balance) {
	for _, configured := range b.g.budgets {
		if id, fits := configured.ForLatest(accounts, b.at); fits && configured.Action == detect.Block {
			if balance := b.balance(id.Hash()); balance.Budget != nil && balance.Refuses() && (spent == nil || balance.End > spent.End) {
				spent = &balance
			}
		}
	}
	return spent
}
