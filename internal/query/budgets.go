package query

import (
	"iter"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/records"
	"github.com/otel-runguard/runguard/internal/replica"
)

// Budgets returns those that are configured, for reading only.
func (v *View) Budgets() budget.Budgets { return v.tables.Budgets }

// Balances yields the spend of every key in every period that is kept, in no order, with nothing held.
func (v *View) Balances() iter.Seq[budget.Balance] {
	return func(yield func(budget.Balance) bool) {
		t := v.from.Times()
		for hash := range v.tables.BudgetKeys.Hashes() {
			if balance := v.shown(t, hash); balance.Budget != nil && (balance.Totals != pricing.Totals{} || balance.Raised) && !yield(balance) {
				return
			}
		}
	}
}

// Balance returns the spend under an ID, if there is any.
func (v *View) Balance(id budget.ID) (budget.Balance, bool) {
	balance := v.shown(v.from.Times(), id.Hash())
	return balance, balance.Budget != nil
}

func (v *View) shown(t replica.Times, hash uint64) budget.Balance {
	balance := v.tables.Balance(t, hash)
	if balance.Budget != nil && balance.End <= t.At {
		v.tables.BudgetKeys.Read(t, hash, func(r *budget.Record, _ int64) { balance = balance.Budget.AsItWas(r) })
	}
	return balance
}

// CountKeys returns, for each budget with a limit, how many keys are near it and how many have spent it.
func (v *View) CountKeys() map[string]map[budget.Level]int64 {
	t := v.from.Times()
	counts := map[string]map[budget.Level]int64{}
	for _, configured := range v.tables.Budgets {
		counts[configured.Name] = map[budget.Level]int64{budget.Near: 0, budget.Spent: 0}
	}
	for _, hash := range v.tables.BudgetKeys.HashesIn(records.TierNear, records.TierSpent, records.TierFew) {
		if balance := v.tables.Balance(t, hash); balance.Budget != nil && balance.Level != budget.Within && balance.Has(t.At) {
			counts[balance.Name][balance.Level]++
		}
	}
	return counts
}
