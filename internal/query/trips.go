package query

import (
	"cmp"
	"iter"
	"sync"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/records"
	"github.com/otel-runguard/runguard/internal/replica"
	"github.com/otel-runguard/runguard/internal/session"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Trip is one of the history's. Its Session is the one that it has gone to since, for as long as that is stopped or warned.
type Trip struct {
	records.Trip
	// ReportedIn is the session that its span and its log line name, or nil.
	ReportedIn *tracetree.Key
}

// History yields the trips of all collectors, each with an id that lasts, in no order, with nothing held.
func (v *View) History() iter.Seq2[uint64, Trip] {
	return func(yield func(uint64, Trip) bool) {
		t := v.from.Times()
		holders := sync.OnceValue(func() map[tripRef]*tracetree.Key { return v.holders(t) })
		for id := range v.tables.Trips.Hashes() {
			var trip Trip
			v.tables.Trips.Read(t, id, func(r *records.PastTrip, _ int64) {
				for part := range r.Parts() {
					if part.Data.Detector != "" {
						trip = Trip{part.Data, part.Data.Session}
					}
				}
			})
			// An id that was made up gives way to the app's own, as when a root with the id comes last.
			if trip.Session != nil && !trip.Session.Chosen {
				trip.Session = cmp.Or(holders()[tripRef{trip.Detector, trip.Span}], trip.Session)
			}
			if trip.Detector != "" && !yield(id, trip) {
				return
			}
		}
	}
}

type tripRef struct {
	detector detect.Detector
	span     detect.SpanRef
}

// holders returns the sessions that are stopped or warned, by each detector's latest trip.
func (v *View) holders(t replica.Times) map[tripRef]*tracetree.Key {
	holders := map[tripRef]*tracetree.Key{}
	for _, hash := range v.tables.Sessions.HashesIn(records.TierTripped, records.TierOrdered) {
		v.tables.Sessions.Read(t, hash, func(r *session.Record, _ int64) {
			record := session.Session{Record: r}.Breaker()
			for i := 0; record != nil && i < len(record.Reports); i++ {
				found := &record.Reports[i].Finding
				holders[tripRef{found.Detector, found.Span}] = r.ID
			}
		})
	}
	return holders
}
