package session

import (
	"cmp"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/state"
)

// Sums is what a folded part had of the figures that add up over all parts, beside its totals.
type Sums struct {
	Writer       uint64
	HookCalls    int64
	Carried      pricing.Nanos
	CarriedAfter int64
}

// Keep adds what must outlast an old part to the fold that replaces it.
func Keep(fold *Data, part *state.Part[Data]) {
	old, sums := &part.Data, Sums{Writer: part.Writer}
	if len(old.Leads) > 0 && (len(fold.Leads) == 0 || old.Leads[0].before(&fold.Leads[0])) {
		fold.Leads = old.Leads[:1]
	}
	fold.Limits, fold.Accounts = fold.Limits.Newer(old.Limits), fold.Accounts.Join(old.Accounts)
	if old.Hooks != nil {
		hooks := fold.hooks()
		hooks.At, hooks.Calls, sums.HookCalls = max(hooks.At, old.Hooks.At), hooks.Calls+old.Hooks.Calls, old.Hooks.Calls
	}
	if old.Breaker != nil {
		fold.Breaker = cmp.Or(fold.Breaker, &breaker.Record{})
		fold.Breaker.Join(old.Breaker)
		sums.Carried, sums.CarriedAfter = old.Breaker.Carried, old.Breaker.CarriedAfter
	}
	if fold.Sums = append(fold.Sums, old.Sums...); part.Folded == nil && (sums.HookCalls != 0 || sums.Carried != 0) {
		fold.Sums = append(fold.Sums, sums)
	}
	fold.Sums = fold.Sums[max(0, len(fold.Sums)-state.MaxFolded):]
}

// Rebased takes out of the own part what a fold has of it under its earlier writer, or that would count twice.
func Rebased(r *Record, writer uint64) {
	for _, part := range r.Others {
		for _, sums := range part.Data.Sums {
			if sums.Writer == writer && sums.HookCalls != 0 {
				r.Own.Data.hooks().Calls -= sums.HookCalls
			}
			if sums.Writer == writer && sums.Carried != 0 {
				Session{r}.OwnBreaker().Carry(-sums.Carried, sums.CarriedAfter)
			}
		}
	}
}
