package query

import (
	"cmp"
	"math"
	"time"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/names"
	"github.com/otel-runguard/runguard/internal/policy"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/replica"
	"github.com/otel-runguard/runguard/internal/session"
)

// Wait is the decision on a call that only other calls' holds are in the way of. Only Admit gives it.
const Wait Decision = "wait"

// Call is a call that a request is about to make.
type Call struct {
	ledger.Plan
	// Budget is the app's own for the session, or zero. No span may have told of it yet.
	Budget pricing.Nanos
}

// Answer is all that the gate has to say.
type Answer struct {
	Decision Decision
	Session  Summary
	// Asker is the service that the answer is for.
	Asker string
	// Short is set if the call does not fit, or not yet.
	Short *Shortfall
	// Low is set if the model is to be told that its money is nearly gone. It is the same for as long as that holds.
	Low uint64
	// Unheld is set if there was no room for the call's hold.
	Unheld bool
}

// Shortfall is a budget that has no room for a call.
type Shortfall struct {
	// Period is nil for the session's own.
	Period                *budget.Balance
	Limit, Left, Estimate pricing.Nanos
	// Pause is how long to wait before asking again, or zero if the call will never fit.
	Pause time.Duration
}

// Admit is Decide, and then holds the likely cost of the call, which may be nil, in every budget that could refuse it.
func (v *View) Admit(q Query, call *Call) Answer {
	var a Answer
	a.Decision, a.Session = v.Decide(q)
	if a.Decision == Refuse && call != nil {
		v.from.Holds.Drop(call.ID)
	}
	if a.Decision == Refuse || a.Decision == WouldRefuse || call == nil && !a.Session.Settings.Budget.WarnModel && !v.tables.Budgets.WarnModels() {
		return a
	}
	payer := v.payer(q, &a.Session)
	a.Asker = names.Clean(cmp.Or(q.Service, payer.Service), names.MaxName)
	p := purse{View: v, times: v.from.Times()}
	p.find(&q, payer, call)
	if payer.Mode == policy.Enforce {
		a.Low = p.low(payer)
	}
	if call != nil {
		p.hold(&a, call, payer.Mode != policy.Enforce)
	}
	if a.Short != nil {
		a.Session = *payer
	}
	return a
}

// payer is the session that decided, unless its money goes to one that the app has named.
func (v *View) payer(q Query, decided *Summary) *Summary {
	named := v.SameAs(q)
	if named == "" || named == decided.ID {
		return decided
	}
	_, summary := v.Decide(Query{Scope: q.Scope, SessionIDs: []string{named}, Service: q.Service, Looking: true})
	return &summary
}

// purse is the budgets that one request draws on.
type purse struct {
	*View
	times replica.Times
	// session is the hash of the session's key. sessionLimit is zero if it has none that blocks.
	session      uint64
	sessionLimit pricing.Nanos
	periods      []budget.Balance
}

func (p *purse) find(q *Query, s *Summary, call *Call) {
	if s.ID != "" {
		p.session = p.KeyOf(s.Scope, s.ID).Hash
	}
	if s.ID != "" && s.Settings.Budget.Action == detect.Block && !s.Breaker.Exempt {
		p.sessionLimit = cmp.Or(s.Budget, s.Settings.Budget.Limit())
		if call != nil && call.Budget > 0 {
			p.sessionLimit = min(p.sessionLimit, call.Budget)
		}
	}
	if len(p.tables.Budgets) == 0 || s.Breaker.PastBudgets {
		return
	}
	accounts := ledger.Accounts{p.accountOf(q, s.Service, 0), p.accountOf(q, s.Service, math.MaxInt)}
	p.readSession(func(s session.Session) { accounts = append(accounts, s.Accounts()...) })
	for _, configured := range p.tables.Budgets {
		id, fits := configured.ForLatest(accounts, p.times.At)
		if !fits || configured.Action != detect.Block {
			continue
		}
		if balance := p.balance(configured, id); balance.Limit > 0 {
			p.periods = append(p.periods, balance)
		}
	}
}

func (p *purse) readSession(use func(session.Session)) {
	p.tables.Sessions.Read(p.times, p.session, func(r *session.Record, _ int64) { use(session.Session{Record: r}) })
}

// balance is also for a key that has spent nothing.
func (p *purse) balance(configured *budget.Budget, id budget.ID) budget.Balance {
	if balance := p.tables.Balance(p.times, id.Hash()); balance.Budget != nil {
		return balance
	}
	return configured.Balance(&budget.Record{ID: id})
}

// low returns a number for the budget that is nearly gone, or zero. It changes when more money is given.
func (p *purse) low(s *Summary) uint64 {
	if s.Settings.Budget.WarnModel && p.sessionLimit > 0 && s.Spend.USD() >= budget.DefaultWarnAt*p.sessionLimit.USD() {
		var resetAt int64
		p.readSession(func(s session.Session) { resetAt = s.ResetAt() })
		return p.session ^ uint64(resetAt+int64(p.sessionLimit))
	}
	for i := range p.periods {
		if period := &p.periods[i]; period.Budget.WarnModel && period.Level != budget.Within {
			return p.session ^ period.Hash() ^ uint64(period.Limit)
		}
	}
	return 0
}

func (p *purse) hold(a *Answer, call *Call, observing bool) {
	// The session's pot comes first, since a call waits at the first that has no room.
	pots := make([]ledger.Pot, 0, 1+len(p.periods))
	if p.sessionLimit > 0 {
		pots = append(pots, ledger.Pot{Key: p.session})
	}
	firstPeriod := len(pots)
	for i := range p.periods {
		// Without its period, since a call is charged to the one in which it ends.
		pots = append(pots, ledger.Pot{Key: budget.ID{Name: p.periods[i].Name, Key: p.periods[i].Key}.Hash(), Shared: true})
	}
	left := func(pot int) pricing.Nanos {
		if pot < firstPeriod {
			return p.leftOfSession()
		}
		period := &p.periods[pot-firstPeriod]
		*period = p.balance(period.Budget, period.ID)
		return period.Limit - period.Totals.Cost
	}

	call.Session, call.Service = p.session, a.Asker
	forecast := p.from.Forecaster.Forecast(&call.Plan, p.times.At)
	admission := p.from.Holds.Admit(&forecast, pots, left, observing, p.times.Now)
	switch {
	case admission.Outcome == ledger.Crowded:
		a.Decision = Wait
	case admission.Outcome == ledger.TooDear && observing:
		a.Decision = WouldRefuse
	case admission.Outcome == ledger.TooDear:
		a.Decision = Refuse
	default:
		a.Unheld = admission.Outcome == ledger.Unheld
		return
	}
	a.Short = &Shortfall{Limit: p.sessionLimit, Left: admission.Left, Estimate: forecast.Likely, Pause: admission.Pause}
	if admission.Pot >= firstPeriod {
		a.Short.Period = &p.periods[admission.Pot-firstPeriod]
		a.Short.Limit = a.Short.Period.Limit
	}
}

func (p *purse) leftOfSession() pricing.Nanos {
	left := p.sessionLimit
	p.readSession(func(s session.Session) { left -= s.Spend() })
	return left
}
