package session

import (
	"cmp"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/state"
)

// Sums is what a folded part had of the figures that add up over all parts, beside its totals.
type Sums struct {
	Writer        uint64
	HookCalls     int64
	Forgiven      pricing.Nanos
	ForgivenAfter int64
}

// Keep adds what must outlast an old part to the fold that replaces it.
func Keep(fold *Data, part *state.Part[Data]) {
	old, sums := &part.Data, Sums{Writer: part.Writer}
	if len(old.EarlyTraces) > 0 && (len(fold.EarlyTraces) == 0 || old.EarlyTraces[0].before(&fold.EarlyTraces[0])) {
		fold.EarlyTraces = old.EarlyTraces[:1]
	}
	fold.Limits = fold.Limits.Tightest(old.Limits)
	fold.Accounts = fold.Accounts.Join(old.Accounts)
	if old.Hooks != nil {
		hooks := fold.hooks()
		hooks.At = max(hooks.At, old.Hooks.At)
		hooks.Calls += old.Hooks.Calls
		sums.HookCalls = old.Hooks.Calls
	}
	if old.Breaker != nil {
		fold.Breaker = cmp.Or(fold.Breaker, &breaker.Record{})
		fold.Breaker.Join(old.Breaker)
		sums.Forgiven, sums.ForgivenAfter = old.Breaker.Forgiven, old.Breaker.ForgivenAfter
	}
	fold.Sums = append(fold.Sums, old.Sums...)
	if part.Folded == nil && (sums.HookCalls != 0 || sums.Forgiven != 0) {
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
			if sums.Writer == writer && sums.Forgiven != 0 {
				Session{r}.OwnBreaker().Forgive(-sums.Forgiven, sums.ForgivenAfter)
			}
		}
	}
}
