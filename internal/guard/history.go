package guard

import (
	"iter"
	"math/rand/v2"
	"time"

	"github.com/otel-runguard/runguard/internal/state"
)

const (
	maxHistory      = 10_000
	historyLifetime = 7 * 24 * time.Hour
)

// PastTrip is a record of the history. Only the collector that reported the trip has a part in it.
type PastTrip = state.Record[uint64, Trip]

var historyKind = kind[uint64, Trip]{
	name: TripKind, limit: limitNone, keep: func(*Trip, *state.Part[Trip]) {}, shortestLife: int64(historyLifetime),
	hash: func(id uint64) uint64 { return id },
	appraise: func(_ *batch, r *PastTrip, used int64) appraisal {
		const tripBytes = 384
		a := appraisal{until: used + int64(historyLifetime), everywhere: true}
		for part := range r.Parts() {
			a.Bytes += len(part.Data.Reason) + len(part.Data.Agent) + len(part.Data.Tool)
		}
		a.Bytes += (1 + len(r.Others)) * tripBytes
		return a
	},
}

// Remember adds trips to the history. Only those that this collector reports belong there.
func (g *Guard) Remember(trips []Trip) {
	b := g.begin()
	defer b.end()
	for _, trip := range trips {
		trip.Evidence, trip.Fields, trip.Path, trip.Route, trip.Claim, trip.resource = nil, nil, nil, nil, "", nil
		e := g.history.hold(b, rand.Uint64())
		e.Value.Own.Data = trip
		g.history.put(b, e)
	}
}

// History yields the trips of all collectors, each with an id that lasts, in no order, with nothing held.
func (g *Guard) History() iter.Seq2[uint64, Trip] {
	return func(yield func(uint64, Trip) bool) {
		b := g.begin()
		defer b.end()
		for id := range g.history.table.Keys() {
			var trip Trip
			g.history.read(b, id, func(e *entry[uint64, Trip]) {
				for part := range e.Value.Parts() {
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
