package replay

import (
	"cmp"
	"iter"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// Usage is the calls under a budget, and the part of them that came after a limit was reached.
type Usage struct {
	Spend, Over      Spend
	Calls, CallsOver int64
}

func (u *Usage) add(o *Usage) {
	u.Spend.Add(o.Spend)
	u.Over.Add(o.Over)
	u.Calls, u.CallsOver = u.Calls+o.Calls, u.CallsOver+o.CallsOver
}

// KeyUsage is that of one key of one budget in one period.
type KeyUsage struct {
	budget.ID
	Usage
	// Limit is zero if there is none, and ReachedAt if it was not reached.
	Limit     pricing.Nanos
	ReachedAt int64
}

// BudgetUsage is that of all keys of one budget.
type BudgetUsage struct {
	Budget *budget.Budget
	Usage
	// Keys counts those that spent, and KeysReached those that reached their limit in some period.
	Keys, KeysReached int64
	Periods           map[budget.Window]*PeriodUsage
}

// Refuses reports whether the gate would have refused the calls that came after a limit.
func (b *BudgetUsage) Refuses() bool { return b.Budget.Action == detect.Block }

// PeriodUsage is that of all keys of one budget in one period.
type PeriodUsage struct {
	Spend   Spend
	Reached bool
}

// charge is a call under a budget's key.
type charge struct {
	ID                budget.ID
	Start, End, Calls int64
	Spend             Spend
}

func compareCharges(a, b *charge) int {
	return cmp.Or(cmp.Compare(a.ID.Name, b.ID.Name), cmp.Compare(a.ID.Key, b.ID.Key), cmp.Compare(a.End, b.End), cmp.Compare(a.Start, b.Start))
}

func compareKeyUsage(a, b *KeyUsage) int {
	return cmp.Or(cmp.Compare(b.Spend.Cost, a.Spend.Cost), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Start, b.Start))
}

func (r *Replay) charge(d *ledger.Detail) {
	if d.Totals.ModelCalls == 0 && d.Totals.Cost == 0 {
		return
	}
	for _, b := range r.budgets {
		if id, fits := b.For(new(d.Place.Account(d.End)), d.End); fits {
			r.charges.Add(&charge{id, d.Start, d.End, d.Totals.ModelCalls, spendOf(&d.Detail)})
		}
	}
}

// usageByKey reads charges that are in the order of compareCharges, so the result does not depend on the order of the input.
func usageByKey(budgets budget.Budgets, charges iter.Seq[*charge]) iter.Seq[*KeyUsage] {
	return func(yield func(*KeyUsage) bool) {
		var key *KeyUsage
		for c := range charges {
			if key == nil || key.ID != c.ID {
				if key != nil && !yield(key) {
					return
				}
				key = &KeyUsage{ID: c.ID, Limit: budgets.Named(c.ID.Name).Balance(&budget.Record{ID: c.ID}).Limit}
			}
			call := Usage{Spend: c.Spend, Calls: c.Calls}
			// A call that was under way could not have been refused.
			if key.ReachedAt != 0 && c.Start >= key.ReachedAt {
				call.Over, call.CallsOver = c.Spend, c.Calls
			}
			key.add(&call)
			if key.ReachedAt == 0 && key.Limit > 0 && key.Spend.Cost >= key.Limit {
				key.ReachedAt = c.End
			}
		}
		if key != nil {
			yield(key)
		}
	}
}

func (r *Result) addBudgets(budgets budget.Budgets, charges iter.Seq[*charge]) {
	r.keys.Compare = compareKeyUsage
	for _, b := range budgets {
		r.Budgets = append(r.Budgets, &BudgetUsage{Budget: b, Periods: map[budget.Window]*PeriodUsage{}})
	}
	var counted, reached budget.ID
	for key := range usageByKey(budgets, charges) {
		r.keys.Add(key)
		r.KeyPeriods++
		all, name := r.BudgetNamed(key.Name), budget.ID{Name: key.Name, Key: key.Key}
		all.add(&key.Usage)
		if name != counted && (key.Key != "" || len(all.Budget.By) == 0) {
			counted, all.Keys = name, all.Keys+1
		}
		if name != reached && key.ReachedAt != 0 {
			reached, all.KeysReached = name, all.KeysReached+1
		}
		period := cmp.Or(all.Periods[key.Window], &PeriodUsage{})
		period.Spend.Add(key.Spend)
		all.Periods[key.Window], period.Reached = period, period.Reached || key.ReachedAt != 0
	}
}

// BudgetNamed returns nil if no budget has the name.
func (r *Result) BudgetNamed(name string) *BudgetUsage {
	for _, b := range r.Budgets {
		if b.Budget.Name == name {
			return b
		}
	}
	return nil
}

// Keys yields every key of every budget in every period, the costliest first. Check Err afterwards.
func (r *Result) Keys() iter.Seq[*KeyUsage] { return r.keys.Sorted() }
