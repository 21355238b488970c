package records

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
	"github.com/otel-runguard/runguard/internal/policy"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/replica"
	"github.com/otel-runguard/runguard/internal/state"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

const (
	// MaxTrips is how many the history keeps.
	MaxTrips = 10_000
	// TripLifetime is how long it keeps each.
	TripLifetime = 7 * 24 * time.Hour
)

// Trip is a finding to report.
type Trip struct {
	detect.Finding
	// Action is block, warn or alert.
	Action detect.Action
	// Session is nil for a tool outage, a surge and a period budget, and SessionCost and Breaker then unset.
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

	// Found is the span time of the change that led to the trip.
	Found int64
	// EncodedResource is empty if no copy was kept.
	EncodedResource []byte
}

// ResourceDigest is the same for trips with the same Resource.
func (t *Trip) ResourceDigest() uint64 {
	return xxh3.HashSeed(t.EncodedResource, xxh3.HashString(t.Service))
}

// Resource decodes the offending span's resource. If no copy was kept, that is only the service's name.
func (t *Trip) Resource() pcommon.Resource {
	holder, err := (&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(t.EncodedResource)
	if err == nil && holder.ResourceSpans().Len() > 0 {
		return holder.ResourceSpans().At(0).Resource()
	}
	named := pcommon.NewResource()
	named.Attributes().PutStr(names.ServiceKey, t.Service)
	return named
}

// PastTrip is a record of the history. Only the collector that reported the trip has a part in it.
type PastTrip = state.Record[uint64, Trip]

var tripKind = replica.Kind[uint64, Trip]{
	Name: replica.TripKind, Keep: func(*Trip, *state.Part[Trip]) {}, ShortestLife: int64(TripLifetime),
	Hash: func(id uint64) uint64 { return id },
	Appraise: func(_ replica.Times, r *PastTrip, used int64) replica.Appraisal {
		const tripBytes = 384
		a := replica.Appraisal{Until: used + int64(TripLifetime), Everywhere: true}
		for part := range r.Parts() {
			a.Bytes += len(part.Data.Reason) + len(part.Data.Agent) + len(part.Data.Tool)
		}
		a.Bytes += (1 + len(r.Others)) * tripBytes
		return a
	},
}

// Override returns the one that would have spared the trip, as YAML, or the empty string.
func (t *Trip) Override(policies *policy.Set) string {
	return policies.Sparing(cmp.Or(t.SessionService, t.Service), &t.Finding, t.Action, 0)
}
