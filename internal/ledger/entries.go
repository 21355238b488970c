package ledger

import (
	"sync/atomic"
	"time"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/state"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Entry is a change to some rows of one session, which must be judged as a whole.
type Entry struct {
	// From is the session that had the calls, if that was another.
	From *tracetree.Key
	// Charges has the withdrawals first. With From set, those are from that session.
	Charges []Charge
}

// Charge is a row as its holders see it.
type Charge struct {
	*Place
	Call detect.SpanRef
	End  int64
	// Totals is negative in a withdrawal, which takes back an earlier charge whole.
	Totals pricing.Totals
	// Metered is the part of Totals that is new to the metrics, and Forgiven the part of its cost that a reset forgave.
	Metered    pricing.Totals
	Forgiven   pricing.Nanos
	Entered    int64
	Source     pricing.Source
	Withdrawal bool
}

// Post gives a charge to a record, and reports whether that changed it. A record that has been
// forgotten and made anew never had the earlier charge, so nothing is withdrawn from it.
func Post[ID, Data any](c *Charge, r *state.Record[ID, Data]) bool {
	if c.Withdrawal && c.Entered < r.Since() {
		return false
	}
	r.Own.Totals.Add(c.Totals)
	return true
}

// Stamps orders what the ledger does against the making and the resetting of records.
// A stamp is the collector's time, or a little later. It is safe for concurrent use.
type Stamps struct{ last atomic.Int64 }

// Next returns a stamp that is later than all before it, even if the clock stands still or goes back.
func (s *Stamps) Next(now int64) int64 {
	for {
		last := s.last.Load()
		if next := max(now, last+1); s.last.CompareAndSwap(last, next) {
			return next
		}
	}
}

// Pass makes the stamps to come later than one that was loaded, or is another collector's.
// It follows another clock only a little way, since resets and orders are dated by stamps.
func (s *Stamps) Pass(stamp, now int64) {
	stamp = min(stamp, now+int64(time.Minute))
	if stamp > s.last.Load() {
		s.Next(stamp)
	}
}
