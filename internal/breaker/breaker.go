// Package breaker is a session's circuit breaker. A Record holds what happened
// and when, and the state follows from it and the time, so there are no timers
// and the records of several collectors can be joined.
package breaker

import (
	"slices"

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

// Trip is a finding that was reported.
type Trip struct {
	Finding detect.Finding `cbor:"1,keyasint"`
	// At is the time on the collector's clock.
	At     int64 `cbor:"2,keyasint"`
	Blocks bool  `cbor:"3,keyasint,omitempty"`
	// Lifted is set when the run that tripped ended well after all.
	Lifted bool `cbor:"4,keyasint,omitempty"`
}

// Order is an operator's block or exemption.
type Order struct {
	At    int64 `cbor:"1,keyasint"`
	Until int64 `cbor:"2,keyasint"`
	// Exempt lets the session work whatever trips. Otherwise the order blocks it.
	Exempt bool `cbor:"3,keyasint,omitempty"`
}

// Record is one breaker's history. Times are Unix nanoseconds. A nil Record is
// a closed breaker, and may be read.
type Record struct {
	// Trips is each detector's latest trip that blocked and latest that did not.
	Trips []Trip `cbor:"1,keyasint,omitempty"`
	// RecoveredAt is when a turn last closed the half-open breaker.
	RecoveredAt int64 `cbor:"2,keyasint,omitempty"`
	// ResetAt is the last reset, and Baseline the session's cost then.
	ResetAt  int64         `cbor:"3,keyasint,omitempty"`
	Baseline pricing.Nanos `cbor:"4,keyasint,omitempty"`
	Order    Order         `cbor:"5,keyasint,omitzero"`
}

// Status is a breaker at one moment.
type Status struct {
	State State
	// Cause is the trip that opened it. It is nil under an operator's order.
	Cause *Trip
	// Until is when the state ends by itself, or zero if it does not.
	Until int64
	// Blocked and Exempt are set while such an order holds.
	Blocked, Exempt bool
}

// Status works out the state at now.
func (r *Record) Status(now, cooldown int64) Status {
	status := Status{State: Closed}
	if r == nil {
		return status
	}
	if r.Order.At > r.ResetAt && now < r.Order.Until {
		if r.Order.Exempt {
			return Status{State: Closed, Until: r.Order.Until, Exempt: true}
		}
		return Status{State: Open, Until: r.Order.Until, Blocked: true}
	}
	for i := range r.Trips {
		trip := &r.Trips[i]
		switch {
		case !trip.Blocks || trip.Lifted || trip.At <= r.ResetAt:
		case trip.Finding.Detector == detect.Budget:
			return Status{State: Open, Cause: trip}
		case now < trip.At+cooldown:
			if trip.At+cooldown > status.Until {
				status = Status{State: Open, Cause: trip, Until: trip.At + cooldown}
			}
		case trip.At > r.RecoveredAt && status.State != Open && (status.Cause == nil || trip.At > status.Cause.At):
			status = Status{State: HalfOpen, Cause: trip}
		}
	}
	return status
}

// Holds reports whether an earlier trip keeps the detector from reporting now.
// One that did not block never holds back one that would. The budget is never
// held, because it reports each mark only once.
func (r *Record) Holds(detector detect.Detector, blocks bool, now, cooldown int64) bool {
	if r == nil || detector == detect.Budget {
		return false
	}
	for i := range r.Trips {
		trip := &r.Trips[i]
		if trip.Finding.Detector == detector && trip.At > r.ResetAt && now < trip.At+cooldown && (trip.Blocks || !blocks) {
			return true
		}
	}
	return false
}

// Latest returns the detector's latest trip, even one from before a reset, or nil.
func (r *Record) Latest(detector detect.Detector) *Trip {
	if r == nil {
		return nil
	}
	var latest *Trip
	for i := range r.Trips {
		if trip := &r.Trips[i]; trip.Finding.Detector == detector && (latest == nil || trip.after(latest)) {
			latest = trip
		}
	}
	return latest
}

// Spend returns the part of cost that came after the last reset.
func (r *Record) Spend(cost pricing.Nanos) pricing.Nanos {
	if r == nil {
		return cost
	}
	return max(0, cost-r.Baseline)
}

// SpendReported returns the highest budget mark reported since the last reset.
func (r *Record) SpendReported() pricing.Nanos {
	if trip := r.Latest(detect.Budget); trip != nil && trip.At > r.ResetAt {
		return pricing.FromUSD(trip.Finding.Threshold)
	}
	return 0
}

// Add keeps trip unless the record has a later one of its kind.
func (r *Record) Add(trip Trip) {
	i := slices.IndexFunc(r.Trips, func(t Trip) bool { return t.Finding.Detector == trip.Finding.Detector && t.Blocks == trip.Blocks })
	if i < 0 {
		r.Trips = append(r.Trips, trip)
	} else if trip.after(&r.Trips[i]) {
		r.Trips[i] = trip
	}
}

// after is a total order, so that joining gives the same result in any order.
func (t *Trip) after(o *Trip) bool {
	switch {
	case t.At != o.At:
		return t.At > o.At
	case t.Finding.Threshold != o.Finding.Threshold:
		return t.Finding.Threshold > o.Finding.Threshold
	case t.Finding.Time != o.Finding.Time:
		return t.Finding.Time > o.Finding.Time
	default:
		return t.Finding.Span.Span > o.Finding.Span.Span
	}
}

// Join adds what another collector's record knows.
func (r *Record) Join(o *Record) {
	if o == nil {
		return
	}
	for _, trip := range o.Trips {
		r.Add(trip)
	}
	r.RecoveredAt = max(r.RecoveredAt, o.RecoveredAt)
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
	for i := range r.Trips {
		now = max(now, r.Trips[i].At+1)
	}
	return now
}
