package guard

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/records"
	"github.com/otel-runguard/runguard/internal/replica"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// shortestClaim outlasts the time that collectors take to hear of a trip.
const shortestClaim = 5 * time.Second

// Trip is a finding to report.
type Trip = records.Trip

// emit says where a trip belongs, from the change in hand or else from what its record remembers.
func (b *batch) emit(trip Trip, service string, from cause, known *replica.PeerState) {
	origin := known.Origin
	trip.Parent, trip.Service, trip.Route = trip.Span, service, known.Route
	if from.Change != nil {
		trip.Found, trip.Route, origin = from.Time, cmp.Or(from.Trace.Route, b.from.Route), cmp.Or(from.Origin, origin)
		if from.Tree.ID == trip.Span.Trace {
			var own *tracetree.Origin
			trip.Parent.Span, own = from.Tree.Locate(trip.Span.Span)
			origin = cmp.Or(own, origin)
		}
	}
	if origin != nil {
		trip.Service, trip.EncodedResource = origin.Service, origin.Resource
	}
	known.Urgent = true
	b.trips = append(b.trips, trip)
}

// ClaimLifetime is how long another collector that finds the same trip must keep quiet.
func (g *Guard) ClaimLifetime(trip *Trip) time.Duration {
	if trip.Detector == detect.Budget {
		return g.config.Session.IdleTimeout
	}
	return max(g.config.Breaker.Cooldown, shortestClaim)
}

// Remember adds trips to the history. Only those that this collector reports belong there.
func (g *Guard) Remember(trips []Trip) {
	b := g.begin()
	defer b.end()
	for _, trip := range trips {
		trip.Evidence, trip.Fields, trip.Path, trip.Route, trip.Claim, trip.EncodedResource = nil, nil, nil, nil, "", nil
		e := g.tables.Trips.Hold(b, rand.Uint64())
		e.Value.Own.Data = trip
		g.tables.Trips.Put(b, e)
	}
}
