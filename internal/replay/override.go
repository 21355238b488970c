package replay

import (
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/policy"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// addOverrides gives each of a session's trips the override that would have spared it, and all that followed of its kind.
func (a *account) addOverrides(story *Story, policies *policy.Set) {
	for _, trip := range a.trips {
		furthest := 0.0
		if i := slices.IndexFunc(story.Trips, trip.isLike); i >= 0 {
			furthest = story.furthest(&story.Trips[i])
		}
		trip.Override = policies.Sparing(trip.SessionService, &trip.Finding, trip.Action, furthest)
	}
}

// furthest returns the most that a trip's count or amount can have come to by the end of the session.
func (s *Story) furthest(trip *Repeated) float64 {
	after := &trip.Aftermath
	switch {
	case trip.Detector == detect.Budget || trip.Pattern == "waiting":
		return s.Session.Totals.Cost.USD()
	case trip.Detector == detect.Recursion:
		return float64(after.Deepest)
	case trip.Detector == detect.CostDrift:
		return trip.Observed * growthAfterEvidence(s.Turns)
	case trip.Scattered:
		// A higher limit also looks further back.
		return float64(s.Session.Totals.ModelCalls)
	case trip.Detector == detect.NoProgress || trip.Detector == detect.ValidationCascade || !after.Known:
		// A reply may be judged only once the next has come, and calls stand in for replies that have no span.
		return trip.Observed + float64(max(after.Replies, after.Repeats)+1)
	}
	return trip.Observed + float64(after.Repeats)
}

// growthAfterEvidence returns the costliest turn as a multiple of the costliest that is evidence.
func growthAfterEvidence(turns []Point) float64 {
	var highest, marked pricing.Nanos
	for _, turn := range turns {
		highest = max(highest, turn.Highest)
		if turn.Marked {
			marked = max(marked, turn.Highest)
		}
	}
	if marked == 0 {
		return 1
	}
	return float64(highest) / float64(marked)
}
