package session

import (
	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/compact"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// Receipt is what a session holds of one trace's spend. It is kept with the trace, so
// that the trace never takes back more than that, and takes its part of a reset with it.
type Receipt struct {
	// Session is the key's hash. Writer is that of the part which was given the spend, or zero if not known.
	Session, Writer uint64
	Given           pricing.Totals
	// Forgiven is the part of the cost that came before the reset at ResetAt.
	Forgiven pricing.Nanos
	ResetAt  int64
	// OrderAt dates the session's last order from before the trace came to it.
	OrderAt int64
}

// Receipts is a trace's, one for each of its sessions.
type Receipts []Receipt

// Pack writes the receipts, or reads them.
func (all *Receipts) Pack(c *compact.Codec) {
	compact.List(c, all, func(r *Receipt) {
		compact.Numbers(c, &r.Session, &r.Writer)
		r.Given.Pack(c)
		compact.Numbers(c, &r.Forgiven)
		compact.Numbers(c, &r.ResetAt, &r.OrderAt)
	})
}

// of returns the session's receipt, brought up to date.
func (all *Receipts) of(s Session) *Receipt {
	var resetAt, orderAt int64
	if record := s.Breaker(); record != nil {
		resetAt, orderAt = record.ResetAt, record.Order.At
	}
	i := len(*all) - 1
	for i >= 0 && (*all)[i].Session != s.ID.Hash {
		i--
	}
	if i < 0 {
		i, *all = len(*all), append(*all, Receipt{Session: s.ID.Hash, OrderAt: orderAt})
	}
	r := &(*all)[i]
	if r.Writer != 0 && !s.Includes(r.Writer) {
		// The session has been forgotten since, and that spend with it.
		r.Given, r.Forgiven = pricing.Totals{}, 0
	}
	if r.Writer = s.Own.Writer; resetAt > r.ResetAt {
		r.Forgiven, r.ResetAt = r.Given.Cost, resetAt
	}
	return r
}

func (s Session) give(totals *pricing.Totals, receipts *Receipts) *Receipt {
	r := receipts.of(s)
	r.Given.Add(*totals)
	s.Own.Totals.Add(*totals)
	return r
}

// takingOrder says which of a trace's spend is taken back first, when a reset lies in the middle of it.
type takingOrder bool

// A span that is corrected has mostly just come, while one that moves has waited for its ancestors.
const newestFirst, oldestFirst takingOrder = true, false

// takeBack removes as much of the totals as the session holds. It returns how much of that a reset had forgiven.
func (s Session) takeBack(totals pricing.Totals, receipts *Receipts, order takingOrder) (forgiven pricing.Nanos) {
	r := receipts.of(s)
	left := r.Given.Minus(totals).AtLeast(pricing.Totals{})
	taken := r.Given.Minus(left)
	r.Given, s.Own.Totals = left, s.Own.Totals.Minus(taken)
	if forgiven = min(max(0, taken.Cost), r.Forgiven); order == newestFirst {
		forgiven = min(forgiven, max(0, r.Forgiven-left.Cost))
	}
	if forgiven > 0 {
		r.Forgiven -= forgiven
		s.OwnBreaker().Carry(-forgiven, r.ResetAt)
	}
	return forgiven
}

// LiftUnspent ends the budget's reports that the spend no longer reaches, and returns them.
func (s Session) LiftUnspent() []breaker.Report {
	return s.Lift(func(report *breaker.Report) bool {
		return report.Finding.Detector == detect.Budget && pricing.FromUSD(report.Finding.Threshold) > s.Spend()
	})
}
