package records

import (
	"cmp"
	"math"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/replica"
	"github.com/otel-runguard/runguard/internal/state"
)

// A budget key's tier, in the order of eviction.
const (
	TierPast = iota
	TierSmall
	TierLarge
	TierNear
	TierSpent
	// TierFew has what spans cannot make more of: keys that an operator has raised, and the empty key.
	TierFew = state.LastTier
)

// unlimitedUSD stands in for a missing limit when keys are ranked for eviction.
const unlimitedUSD = 10

func (t *Tables) keyKind() replica.Kind[budget.ID, budget.Data] {
	return replica.Kind[budget.ID, budget.Data]{
		Name: replica.BudgetKind, Keep: budget.Keep, Hash: budget.ID.Hash, ShortestLife: ledger.FinestPeriod, Appraise: t.appraiseKey,
	}
}

func (t *Tables) appraiseKey(times replica.Times, r *budget.Record, used int64) replica.Appraisal {
	const partBytes = 224
	a := replica.Appraisal{Everywhere: true, Until: used + int64(TripLifetime)}
	a.Owner.Service, a.Bytes = r.ID.Name, len(r.ID.Key)+len(r.Others)*partBytes
	for part := range r.Parts() {
		a.Bytes += part.Data.Models.Bytes()
	}
	// A budget that has left the config may be back with the next reload.
	configured := t.Budgets.Named(r.ID.Name)
	if configured == nil {
		return a
	}
	standing := configured.Standing(r)
	// Even a period that is long over must live to reach the server, or it would stay due.
	a.Until = max(configured.KeptUntil(r.ID.Window, used), used+ledger.FinestPeriod)
	a.Empty = standing.Cost == 0 && !standing.Raised && r.Own.Data.Short == 0 && r.Totals() == pricing.Totals{}
	switch {
	case !r.ID.Has(times.At):
	case standing.Raised || r.ID.Key == "":
		a.Tier = TierFew
	case standing.Level() == budget.Spent:
		a.Tier = TierSpent
	case standing.Level() == budget.Near:
		a.Tier = TierNear
	case standing.Cost.USD() >= spenderFraction*cmp.Or(standing.Limit.USD(), unlimitedUSD):
		a.Tier = TierLarge
	default:
		a.Tier = TierSmall
	}
	if t.Replay {
		a.Until = math.MaxInt64
	}
	return a
}

// Balance has no Budget if there is no such record, or no such budget any more.
func (t *Tables) Balance(times replica.Times, hash uint64) (balance budget.Balance) {
	t.BudgetKeys.Read(times, hash, func(r *budget.Record, _ int64) {
		if configured := t.Budgets.Named(r.ID.Name); configured != nil {
			balance = configured.Balance(r)
		}
	})
	return balance
}

// Refusing returns the spent budget that stops whoever has these accounts now, or nil. Of several, it is the last to renew.
func (t *Tables) Refusing(times replica.Times, accounts ledger.Accounts) (spent *budget.Balance) {
	for _, configured := range t.Budgets {
		id, fits := configured.ForLatest(accounts, times.At)
		if !fits || configured.Action != detect.Block {
			continue
		}
		if balance := t.Balance(times, id.Hash()); balance.Budget != nil && balance.Refuses() && (spent == nil || balance.End > spent.End) {
			spent = new(balance)
		}
	}
	return spent
}
