// Package breaker is a session's circuit breaker. A Record holds what happened
// and when. The state follows from it, the time, the spend and today's settings,
// so there are no timers, and the records of several collectors can be joined.
package breaker

import (
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// State is a breaker's public state.
type State string

// The states.
const (
	Closed   State = "closed"
	Open     State = "open"
	HalfOpen State = "half_open"
)

// Terms is what a breaker is judged by. Times are Unix nanoseconds.
type Terms struct {
	Now, Cooldown int64
	// Grace is how often a pattern may recur after a warning. The last time blocks.
	Grace    int
	Settings *detect.Config
}

// Status is a breaker at one moment.
type Status struct {
	State State
	// Cause is the report that opened it. It is nil under an operator's order or a spent budget.
	Cause *Report
	// Warning is one that has not ended, or nil. An open breaker has none.
	Warning *Report
	// Until is when the state ends by itself, or zero if it does not.
	Until int64
	// Blocked and Exempt are set while such an order holds, and Spent while the session's budget is.
	Blocked, Exempt, Spent bool
	// PastBudgets is as in the order.
	PastBudgets bool
}

// Status works out the state of a session that has cost so much in all.
func (r *Record) Status(t Terms, cost pricing.Nanos) Status {
	switch order := r.Ordered(t.Now); {
	case order.Exempt:
		return Status{State: Closed, Until: order.Until, Exempt: true, PastBudgets: order.PastBudgets}
	case order.At != 0:
		return Status{State: Open, Until: order.Until, Blocked: true}
	}
	if budget := &t.Settings.Budget; budget.Action == detect.Block && r.Spend(cost) >= budget.Limit() {
		return Status{State: Open, Spent: true}
	}
	status, warning := Status{State: Closed}, (*Report)(nil)
	for report := range r.all {
		switch until := report.At + t.Cooldown; {
		case report.Lifted || report.Finding.Detector == detect.Budget || !r.counts(report, t):
		case report.Action == detect.Warn && (warning == nil || report.At > warning.At):
			warning = report
		case report.Action != detect.Block:
		case t.Now < until:
			if until > status.Until {
				status = Status{State: Open, Cause: report, Until: until}
			}
		case report.At > r.RecoveredAt && status.State != Open && (status.Cause == nil || report.At > status.Cause.At):
			status = Status{State: HalfOpen, Cause: report}
		}
	}
	if status.State != Open {
		status.Warning = warning
	}
	return status
}

// counts is false for a report from before a reset, or one that today's settings would not give.
func (r *Record) counts(report *Report, t Terms) bool {
	return report.At > r.ResetAt && t.Settings.Stands(&report.Finding, report.Action)
}

// Ordered returns the operator's order that holds at now, or a zero one.
func (r *Record) Ordered(now int64) Order {
	if r == nil || r.Order.At <= r.ResetAt || now >= r.Order.Until {
		return Order{}
	}
	return r.Order
}

// Spend returns the part of cost that no reset has forgiven.
func (r *Record) Spend(cost pricing.Nanos) pricing.Nanos {
	if r == nil {
		return cost
	}
	return max(0, cost-max(0, r.Baseline.Plus(r.forgiven())))
}

// SpendReported returns the highest budget mark that has been reported since the last reset, with at least this action.
func (r *Record) SpendReported(action detect.Action) (mark pricing.Nanos) {
	for report := range r.all {
		if report.Finding.Detector == detect.Budget && report.At > r.ResetAt && !report.Lifted && report.Action.AtLeast(action) {
			mark = max(mark, pricing.FromUSD(report.Finding.Threshold))
		}
	}
	return mark
}
