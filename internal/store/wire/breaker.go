package wire

import (
	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
)

type breakerRecord struct {
	Reports       []report `cbor:"1,keyasint,omitempty"`
	RecoveredAt   int64    `cbor:"2,keyasint,omitempty"`
	ResetAt       int64    `cbor:"3,keyasint,omitempty"`
	Baseline      int64    `cbor:"4,keyasint,omitempty"`
	Order         order    `cbor:"5,keyasint,omitzero"`
	Forgiven      int64    `cbor:"6,keyasint,omitempty"`
	ForgivenAfter int64    `cbor:"7,keyasint,omitempty"`
}

func saveBreaker(v *breaker.Record) breakerRecord {
	return breakerRecord{
		Reports: each(v.Reports, saveReport), RecoveredAt: v.RecoveredAt, ResetAt: v.ResetAt, Baseline: int64(v.Baseline),
		Order: order(v.Order), Forgiven: int64(v.Forgiven), ForgivenAfter: v.ForgivenAfter,
	}
}

func loadBreaker(v *breakerRecord) breaker.Record {
	return breaker.Record{
		Reports: each(v.Reports, loadReport), RecoveredAt: v.RecoveredAt, ResetAt: v.ResetAt, Baseline: pricing.Nanos(v.Baseline),
		Order: breaker.Order(v.Order), Forgiven: pricing.Nanos(v.Forgiven), ForgivenAfter: v.ForgivenAfter,
	}
}

type order struct {
	At          int64 `cbor:"1,keyasint"`
	Until       int64 `cbor:"2,keyasint"`
	Exempt      bool  `cbor:"3,keyasint,omitempty"`
	PastBudgets bool  `cbor:"4,keyasint,omitempty"`
	Outlasts    int64 `cbor:"5,keyasint,omitempty"`
}

type report struct {
	Finding  finding `cbor:"1,keyasint"`
	At       int64   `cbor:"2,keyasint"`
	Blocks   bool    `cbor:"3,keyasint,omitempty"`
	Lifted   bool    `cbor:"4,keyasint,omitempty"`
	Warns    bool    `cbor:"5,keyasint,omitempty"`
	Recurred int     `cbor:"6,keyasint,omitempty"`
}

func saveReport(v *breaker.Report) report {
	return report{
		Finding: saveFinding(&v.Finding), At: v.At, Lifted: v.Lifted, Recurred: v.Recurred,
		Blocks: v.Action == detect.Block, Warns: v.Action == detect.Warn,
	}
}

func loadReport(v *report) breaker.Report {
	action := detect.Alert
	switch {
	case v.Blocks:
		action = detect.Block
	case v.Warns:
		action = detect.Warn
	}
	return breaker.Report{Finding: loadFinding(&v.Finding), At: v.At, Lifted: v.Lifted, Recurred: v.Recurred, Action: action}
}
