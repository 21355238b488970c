package breaker

import (
	"cmp"
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// Report is a finding that has tripped.
type Report struct {
	Finding detect.Finding
	// At is the time on the collector's clock.
	At     int64
	Action detect.Action
	// Lifted is set when the finding no longer holds, or a warning has ended.
	Lifted bool
	// Recurred counts the times that a warning's pattern has gone on. Finding is the latest.
	Recurred int
}

// Order is an operator's block or exemption.
type Order struct {
	At, Until int64
	// Exempt lets the session work whatever trips. Otherwise the order blocks it.
	Exempt bool
	// PastBudgets makes an exemption hold for period budgets too.
	PastBudgets bool
	// Outlasts is when the last of the orders that this one replaced would have ended.
	Outlasts int64
}

// LastOrderEnd is when the last of all orders would end, had none been ended early.
func (r *Record) LastOrderEnd() int64 {
	if r == nil {
		return 0
	}
	return max(r.Order.Until, r.Order.Outlasts)
}

// Record is one breaker's history. A nil Record has none, and may be read.
type Record struct {
	// Reports has the latest for each detector and action.
	Reports []Report
	// RecoveredAt is when a turn last closed the half-open breaker.
	RecoveredAt int64
	// ResetAt is the last reset, and Baseline the session's cost then.
	ResetAt  int64
	Baseline pricing.Nanos
	// Forgiven is what the ledger has charged as forgiven, less what it has withdrawn as such, since the reset at ForgivenAfter.
	Forgiven      pricing.Nanos
	ForgivenAfter int64
	Order         Order
}

func (r *Record) all(yield func(*Report) bool) {
	if r == nil {
		return
	}
	for i := range r.Reports {
		if !yield(&r.Reports[i]) {
			return
		}
	}
}

func (r *Record) forgiven() pricing.Nanos {
	if r.ForgivenAfter != r.ResetAt {
		return 0
	}
	return r.Forgiven
}

// Forgive adds to the spend that the reset at the given time has forgiven. The amount may be negative.
func (r *Record) Forgive(amount pricing.Nanos, resetAt int64) {
	if resetAt > r.ForgivenAfter {
		r.Forgiven, r.ForgivenAfter = 0, resetAt
	}
	if resetAt == r.ForgivenAfter {
		r.Forgiven = r.Forgiven.Plus(amount)
	}
}

// Latest returns the detector's latest report, even one from before a reset, or nil.
func (r *Record) Latest(detector detect.Detector) (latest *Report) {
	for report := range r.all {
		if report.Finding.Detector == detector && (latest == nil || report.after(latest)) {
			latest = report
		}
	}
	return latest
}

func (r *Record) find(detector detect.Detector, action detect.Action) *Report {
	for report := range r.all {
		if report.Finding.Detector == detector && report.Action == action {
			return report
		}
	}
	return nil
}

// Add keeps a report unless the record has a later one of its kind.
func (r *Record) Add(report Report) {
	if known := r.find(report.Finding.Detector, report.Action); known == nil {
		r.Reports = append(slices.Clip(r.Reports), report)
	} else if report.after(known) {
		*known = report
	}
}

// after is a total order, so that joining gives the same result in any order.
func (r *Report) after(o *Report) bool {
	a, b := &r.Finding, &o.Finding
	order := cmp.Or(cmp.Compare(r.At, o.At), cmp.Compare(r.Recurred, o.Recurred), cmp.Compare(a.Time, b.Time),
		cmp.Compare(a.Threshold, b.Threshold), cmp.Compare(a.Span.Span, b.Span.Span))
	return order > 0 || order == 0 && r.Lifted && !o.Lifted
}

// Join adds what another collector's record knows. Each must be joined once.
func (r *Record) Join(o *Record) {
	if o == nil {
		return
	}
	for _, report := range o.Reports {
		r.Add(report)
	}
	r.RecoveredAt = max(r.RecoveredAt, o.RecoveredAt)
	r.Forgive(o.Forgiven, o.ForgivenAfter)
	if o.ResetAt > r.ResetAt || o.ResetAt == r.ResetAt && o.Baseline > r.Baseline {
		r.ResetAt, r.Baseline = o.ResetAt, o.Baseline
	}
	if o.Order.At > r.Order.At || o.Order.At == r.Order.At && o.Order.Until > r.Order.Until {
		r.Order = o.Order
	}
}

// Next returns now, or if need be a later time, so that a new event comes after
// all those on record even when clocks disagree or stand still.
func (r *Record) Next(now int64) int64 {
	if r == nil {
		return now
	}
	now = max(now, r.ResetAt+1, r.RecoveredAt+1, r.Order.At+1)
	for report := range r.all {
		now = max(now, report.At+1)
	}
	return now
}
