package replay

import (
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Aftermath bounds how far a pattern can have gone after its trip, so that an override spares all of it.
// It is no verdict on whether the loop went on, which only a detector could give.
type Aftermath struct {
	// Known is set if later calls can be compared with the evidence.
	Known bool
	// Repeats counts the later calls that were like the evidence.
	Repeats int64
	// Replies counts the later model calls.
	Replies int64
	// Deepest is the session's deepest level of agents.
	Deepest int

	evidence []tracetree.ToolUse
	// asked is set while the latest reply is evidence, since the calls that it asked for then are too.
	asked bool
}

// follow is given the session's spans in the order that they started.
func (a *Aftermath) follow(trip *Reported, d *tracetree.Detail) {
	a.Deepest = max(a.Deepest, d.Depth)
	cited := slices.Contains(trip.Evidence, d.Span)
	if d.Reply {
		a.asked = cited && trip.Detector == detect.NoProgress
	}
	if d.Totals.ModelCalls > 0 && trip.Time < d.End {
		a.Replies++
	}
	switch {
	case trip.Detector == detect.ValidationCascade:
		a.Known = true
		if trip.Precedes(d) && !cited && d.Invalid {
			a.Repeats++
		}
	case !showsLoop(trip) || trip.Detector == detect.Recursion:
	case cited || a.asked && !trip.Precedes(d):
		a.evidence = append(a.evidence, d.Tools...)
		a.Known = slices.ContainsFunc(a.evidence, func(use tracetree.ToolUse) bool { return use.Arguments != 0 || use.Failure != 0 })
	case trip.Precedes(d):
		for _, use := range d.Tools {
			if slices.ContainsFunc(a.evidence, func(earlier tracetree.ToolUse) bool {
				return use.Name == earlier.Name && (use.Arguments != 0 && use.Arguments == earlier.Arguments || use.Failure != 0 && use.Failure == earlier.Failure)
			}) {
				a.Repeats++
			}
		}
	}
}
