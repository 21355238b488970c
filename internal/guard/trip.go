package guard

import (
	"cmp"
	"time"

	"github.com/zeebo/xxh3"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/names"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// shortestClaim outlasts the time that collectors take to hear of a trip.
const shortestClaim = 5 * time.Second

// Trip is a finding to report.
type Trip struct {
	detect.Finding
	// Action is block, warn or alert.
	Action detect.Action
	// Session is nil for a tool outage and a period budget, and SessionCost and Breaker then unset.
	Session     *tracetree.Key
	SessionCost pricing.Nanos
	Breaker     breaker.State
	// SessionService is the one whose settings the session was judged by.
	SessionService string
	// Budget is set for a period budget.
	Budget *budget.ID
	// Parent is the span that the trip goes under, and Service is that span's.
	Parent  detect.SpanRef
	Service string
	// Route is from the Source of the batch that completed the evidence. It may be nil after a restart.
	Route any
	// Claim is the same on every collector that finds this trip within a cooldown. It needs Options.Synced.
	Claim string

	// found is the span time of the change that led to the trip.
	found    int64
	resource []byte
}

// emit says where a trip belongs, from the change in hand or else from what its record remembers.
func (b *batch) emit(trip Trip, service string, from cause, known *peerState) {
	origin := known.origin
	trip.Parent, trip.Service, trip.Route = trip.Span, service, known.route
	if from.Change != nil {
		trip.found, trip.Route, origin = from.Time, cmp.Or(from.trace.route, b.from.Route), cmp.Or(from.Origin, origin)
		if from.Tree.ID == trip.Span.Trace {
			var own *tracetree.Origin
			trip.Parent.Span, own = from.Tree.Locate(trip.Span.Span)
			origin = cmp.Or(own, origin)
		}
	}
	if origin != nil {
		trip.Service, trip.resource = origin.Service, origin.Resource
	}
	known.urgent = true
	b.trips = append(b.trips, trip)
}

// ClaimLifetime is how long another collector that finds the same trip must keep quiet.
func (g *Guard) ClaimLifetime(trip *Trip) time.Duration {
	if trip.Detector == detect.Budget {
		return g.config.Session.IdleTimeout
	}
	return max(g.config.Breaker.Cooldown, shortestClaim)
}

// ResourceDigest is the same for trips with the same Resource.
func (t *Trip) ResourceDigest() uint64 { return xxh3.HashSeed(t.resource, xxh3.HashString(t.Service)) }

// Resource decodes the offending span's resource. If no copy was kept, that is only the service's name.
func (t *Trip) Resource() pcommon.Resource {
	holder, err := (&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(t.resource)
	if err == nil && holder.ResourceSpans().Len() > 0 {
		return holder.ResourceSpans().At(0).Resource()
	}
	named := pcommon.NewResource()
	named.Attributes().PutStr(names.ServiceKey, t.Service)
	return named
}
