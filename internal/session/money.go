package session

import (
	"math"
	"slices"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/spend"
)

// Spend returns the cost that no reset has forgiven.
func (s Session) Spend() pricing.Nanos { return s.Breaker().Spend(s.Cost()) }

// SpendGuessed returns the part of Spend that is surely a guess. What a reset forgave may all have been one.
func (s Session) SpendGuessed() pricing.Nanos {
	totals := s.Totals()
	return max(0, totals.Guessed-(totals.Cost-s.Spend()))
}

// ResetAt returns the stamp of the last reset, or zero.
func (s Session) ResetAt() int64 {
	if record := s.Breaker(); record != nil {
		return record.ResetAt
	}
	return 0
}

// Post takes in one of the ledger's charges.
func (s Session) Post(charge *ledger.Charge) {
	posted := ledger.Post(charge, s.Record)
	if !posted {
		return
	}
	s.Own.Data.Models = s.Own.Data.Models.With(charge.Model, charge.Totals)
	if charge.Forgiven != 0 {
		s.OwnBreaker().Forgive(charge.Forgiven, s.ResetAt())
	}
}

// Models splits the session's whole spend.
func (s Session) Models() []spend.Share {
	return spend.ByModel(s.Record, func(d *Data) spend.Models { return d.Models })
}

// Charged follows Post for a charge that is no withdrawal. The view's evidence must then be judged.
func (s Session) Charged(charge *ledger.Charge, view *detect.View) {
	own := &s.Own.Data
	// The call's tree may be gone, or be another session's.
	s.NoteService(charge.Service)
	own.noteLast(charge.Call, charge.End)
	if charge.Totals.Cost > 0 && len(view.Evidence) == 0 {
		offerSpend(own.Last, own.LastEnd, view)
	}
}

// NoteService gives a service to a session that has no trace. Any span's service comes before this one.
func (s Session) NoteService(service string) {
	if own := &s.Own.Data; len(own.EarlyTraces) == 0 {
		own.noteTrace(EarlyTrace{Service: service, Since: math.MaxInt64 - 1, Rooted: true})
	}
}

// LiftUnspent ends the budget's reports that the spend no longer reaches, and returns them.
func (s Session) LiftUnspent() []breaker.Report {
	return s.Lift(func(report *breaker.Report) bool {
		return report.Finding.Detector == detect.Budget && pricing.FromUSD(report.Finding.Threshold) > s.Spend()
	})
}

// TakeOverBudgetReports follows money that has come from another session, so that it is not reported twice.
func (s Session) TakeOverBudgetReports(from Session) {
	for _, report := range from.LiftUnspent() {
		if s.Spend() >= pricing.FromUSD(report.Finding.Threshold) && s.Breaker().SpendReported(detect.Alert) == 0 {
			s.OwnBreaker().Add(report)
		}
	}
	if old := from.Own.Data.Breaker; old != nil && len(from.Others) == 0 {
		old.Reports = slices.DeleteFunc(old.Reports, func(r breaker.Report) bool { return r.Finding.Detector == detect.Budget && r.Lifted })
	}
}
