package query

import (
	"iter"

	"github.com/otel-runguard/runguard/internal/records"
)

// History yields the trips of all collectors, each with an id that lasts, in no order, with nothing held.
func (v *View) History() iter.Seq2[uint64, records.Trip] {
	return func(yield func(uint64, records.Trip) bool) {
		t := v.from.Times()
		for id := range v.tables.Trips.Hashes() {
			var trip records.Trip
			v.tables.Trips.Read(t, id, func(r *records.PastTrip, _ int64) {
				for part := range r.Parts() {
					if part.Data.Detector != "" {
						trip = part.Data
					}
				}
			})
			if trip.Detector != "" && !yield(id, trip) {
				return
			}
		}
	}
}
