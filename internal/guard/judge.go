package guard

import (
	"fmt"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/session"
)

// Trip is a finding to report.
type Trip struct {
	detect.Finding
	// Action is block or alert.
	Action detect.Action
	// Session is nil for a tool outage, and SessionCost and Breaker then unset.
	Session     *session.Key
	SessionCost pricing.Nanos
	Breaker     breaker.State
	// Parent is the span that the trip goes under, and Service is that span's.
	Parent  detect.SpanRef
	Service string
	// Route is from the Source of the batch that completed the evidence. It may be nil after a restart.
	Route any
	// Claim is the same on every collector that finds this trip within a cooldown. It needs Options.Shared.
	Claim string

	resource []byte
}

// Scratch implements session.Ledger.
func (b *batch) Scratch() *session.Scratch { return &b.scratch }

// Judge implements session.Ledger.
func (b *batch) Judge(s *session.Session, e *detect.Evidence) {
	settings, record := b.settings(s), s.Breaker()
	if b.g.options.Shared && b.trace != nil {
		live := &b.session.Value.state
		live.reviewFrom = min(live.reviewFrom, e.Earliest())
	}
	if e.News&detect.NewSpend != 0 {
		e.Spend, e.SpendReported = record.Spend(s.Totals().Cost), record.SpendReported()
	}
	for i := range detect.Rules {
		rule := &detect.Rules[i]
		if rule.Reads&e.News == 0 {
			continue
		}
		action := rule.Action(settings)
		// A loop that nobody stops is not judged again on every span.
		if action == detect.Ignore || record.Holds(rule.Detector, action == detect.Block, b.at, b.g.cooldown) && lifted(s, rule.Detector) == nil {
			continue
		}
		e.GuessesHeld = record.Holds(rule.Detector, false, b.at, b.g.cooldown)
		if finding := rule.Judge(settings, e); finding != nil {
			b.report(s, finding, action == detect.Block && !finding.Guess)
			record = s.Breaker()
		}
	}
}

func lifted(s *session.Session, detector detect.Detector) *breaker.Trip {
	if trip := s.Own.Breaker.Latest(detector); trip != nil && trip.Blocks && trip.Lifted {
		return trip
	}
	return nil
}

func (b *batch) report(s *session.Session, finding *detect.Finding, blocks bool) {
	live, record := &b.session.Value.state, s.Breaker()
	if record.Holds(finding.Detector, blocks, b.at, b.g.cooldown) {
		// The report is held back, but a breaker that had closed early opens again.
		if earlier := lifted(s, finding.Detector); earlier != nil && blocks {
			earlier.Finding, earlier.Lifted, live.urgent = *finding, false, true
		}
		return
	}
	trip := Trip{Finding: *finding, Action: detect.Alert, Session: s.Key, SessionCost: record.Spend(s.Totals().Cost)}
	if blocks {
		trip.Action = detect.Block
	}
	if b.g.options.Shared {
		trip.Claim = fmt.Sprintf("%016x/%s/%s/%s", s.Key.Hash, finding.Detector, trip.Action, generation(record, finding))
	}
	at := record.Next(b.at)
	s.OwnBreaker().Add(breaker.Trip{Finding: *finding, At: at, Blocks: blocks})
	trip.Breaker, live.urgent = s.Breaker().Status(b.at, b.g.cooldown).State, true
	b.emit(trip, &live.sharing, s.Service())
}

// generation tells a trip from the session's earlier ones in terms that all collectors share.
func generation(record *breaker.Record, finding *detect.Finding) string {
	var reset, previous int64
	if record != nil {
		reset = record.ResetAt
	}
	if finding.Detector == detect.Budget {
		return fmt.Sprintf("%d/%g", reset, finding.Threshold)
	}
	if trip := record.Latest(finding.Detector); trip != nil {
		previous = trip.At
	}
	return fmt.Sprintf("%d/%d", reset, previous)
}

// emit says where the trip belongs, from the trace in hand or else from what the record remembers.
func (b *batch) emit(trip Trip, known *sharing, service string) {
	origin := known.origin
	trip.Parent, trip.Service, trip.Route = trip.Span, service, known.route
	if b.trace != nil {
		trip.Route = b.route()
		if b.origin != nil {
			origin = b.origin
		}
		if b.trace.Key == trip.Span.Trace {
			var own *session.Origin
			if trip.Parent.Span, own = b.trace.Value.state.Locate(trip.Span.Span); own != nil {
				origin = own
			}
		}
	}
	if origin != nil {
		trip.Service, trip.resource = origin.Service, origin.Resource
	}
	b.trips = append(b.trips, trip)
}
