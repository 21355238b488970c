// Package session applies a trace's changes to a session, and passes them on to
// the detectors. Nothing here takes a lock or reads a clock.
package session

import (
	"slices"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/compact"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/spend"
	"github.com/otel-runguard/runguard/internal/state"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Record is a session's, from all collectors.
type Record = state.Record[*tracetree.Key, Data]

// Session reads and changes a Record.
type Session struct{ *Record }

// Data is what one collector knows of a session, beside its totals.
type Data struct {
	// EarlyTraces is in order of start.
	EarlyTraces []EarlyTrace
	// Last is the span that ended last, at LastEnd.
	Last    detect.SpanRef
	LastEnd int64
	// PaidHour is the latest in which the spend history has counted the session, from 1970.
	PaidHour int32
	Limits   *genai.Limits
	// Accounts is empty without budgets.
	Accounts ledger.Accounts
	Models   spend.Models
	Memory   detect.Memory
	Breaker  *breaker.Record
	Hooks    *Hooks
	// Sums is set in a fold, for the latest of its writers that had any.
	Sums []Sums
}

// Limits returns the tightest that the app has asked for, or nil.
func (s Session) Limits() (limits *genai.Limits) {
	for part := range s.Parts() {
		limits = limits.Tightest(part.Data.Limits)
	}
	return limits
}

// Accounts returns those that the session last spent under.
func (s Session) Accounts() ledger.Accounts {
	accounts := slices.Clone(s.Own.Data.Accounts)
	for _, part := range s.Others {
		accounts = accounts.Join(part.Data.Accounts)
	}
	return accounts
}

// Breaker returns the breaker as all parts show it, for reading only.
func (s Session) Breaker() *breaker.Record {
	if !slices.ContainsFunc(s.Others, func(p *state.Part[Data]) bool { return p.Data.Breaker != nil }) {
		return s.Own.Data.Breaker
	}
	joined := &breaker.Record{}
	for part := range s.Parts() {
		joined.Join(part.Data.Breaker)
	}
	return joined
}

// OwnBreaker returns the record that this collector may change.
func (s Session) OwnBreaker() *breaker.Record {
	if s.Own.Data.Breaker == nil {
		s.Own.Data.Breaker = &breaker.Record{}
	}
	return s.Own.Data.Breaker
}

// Lift ends the reports that match, whichever collector made them, and returns them.
func (s Session) Lift(match func(*breaker.Report) bool) (lifted []breaker.Report) {
	if record := s.Breaker(); record != nil {
		for i := range record.Reports {
			if report := &record.Reports[i]; !report.Lifted && report.At > record.ResetAt && match(report) {
				lifted = append(lifted, *report)
			}
		}
	}
	for _, report := range lifted {
		report.Lifted = true
		s.OwnBreaker().Add(report)
	}
	return lifted
}

// Status returns the breaker's.
func (s Session) Status(terms breaker.Terms) breaker.Status {
	return s.Breaker().Status(terms, s.Cost())
}

// Empty reports whether nothing is left of the session, as when all of it has moved to another.
func (s Session) Empty() bool {
	for part := range s.Parts() {
		d := &part.Data
		if !d.Memory.Empty() || d.Breaker != nil && (len(d.Breaker.Reports) > 0 || d.Breaker.Order.At != 0) {
			return false
		}
	}
	return s.Cost() == 0 && s.Totals() == pricing.Totals{}
}

var partBytes, earlyTraceBytes, hooksBytes = compact.SizeOf[state.Part[Data]](), compact.SizeOf[EarlyTrace](), compact.SizeOf[Hooks]()

// Bytes returns about how much memory the record keeps alive beyond itself.
func (s Session) Bytes() int {
	const keyBytes, reportBytes, foldedBytes, accountBytes = 48, 1024, 48, 160
	bytes := keyBytes + len(s.ID.ID) + len(s.ID.Scope) + len(s.Others)*partBytes
	for part := range s.Parts() {
		d := &part.Data
		bytes += (len(part.Folded)+len(d.Sums))*foldedBytes + cap(d.EarlyTraces)*earlyTraceBytes
		bytes += d.Memory.Bytes() + d.Models.Bytes() + len(d.Accounts)*accountBytes
		if d.Breaker != nil {
			bytes += len(d.Breaker.Reports) * reportBytes
		}
		if d.Hooks != nil {
			bytes += hooksBytes
		}
	}
	return bytes
}
