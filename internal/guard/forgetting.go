package guard

import (
	"time"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/replica"
	"github.com/otel-runguard/runguard/internal/session"
	"github.com/otel-runguard/runguard/internal/spend"
	"github.com/otel-runguard/runguard/internal/state"
	"github.com/otel-runguard/runguard/internal/toolhealth"
)

// Forgotten is what went with a record that there was no room for.
type Forgotten struct {
	// What is "session" or "budget", and Name the session's id or the budget's name.
	What, Name     string
	Service, Scope string
	Spend          pricing.Nanos
	// Ordered is set if an operator's order went too.
	Ordered bool
}

// Evicted implements replica.Work. The history of trips is meant to overflow.
func (b *batch) Evicted(record any, limit state.Size) {
	switch r := record.(type) {
	case *session.Record:
		s := session.Session{Record: r}
		b.counts.addEviction(limit, limitSessions)
		b.noteForgotten(Forgotten{replica.SessionKind, s.ID.ID, s.Service(), s.ID.Scope, s.Spend(), s.Breaker().Ordered(b.at).At != 0})
	case *budget.Record:
		b.counts.addEviction(limit, limitBudgetKeys)
		b.noteForgotten(Forgotten{What: replica.BudgetKind, Name: r.ID.Name, Spend: r.Cost()})
	case *spend.Record:
		b.counts.limitHits[limitSpendHistory]++
		b.g.forgotAt.Store(b.at)
	case *toolhealth.Record:
		b.counts.addEviction(limit, limitTools)
	}
}

func (b *batch) noteForgotten(loss Forgotten) {
	if loss.Spend == 0 && !loss.Ordered {
		return
	}
	b.g.forgotAt.Store(b.at)
	if tell := b.g.options.OnForget; tell != nil {
		b.afterwards = append(b.afterwards, func() { tell(loss) })
	}
}

// ForgotAt is when spend or an order was last dropped for lack of room. It is zero if none has been.
func (g *Guard) ForgotAt() (at time.Time) {
	if nanos := g.forgotAt.Load(); nanos != 0 {
		at = time.Unix(0, nanos)
	}
	return at
}
