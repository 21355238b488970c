package query

import (
	"fmt"

	"github.com/otel-runguard/runguard/internal/detect"
)

// The patterns of a call that does not fit, and of one that does not yet. Neither opens a breaker.
const (
	WouldExceed = "would_exceed"
	Busy        = "busy"
)

// Finding describes the shortfall.
func (s *Shortfall) Finding() detect.Finding {
	whose, advice := "the session's budget", "reset the session if the work is wanted"
	if s.Period != nil {
		whose, advice = s.Period.Describe(), "raise the limit if the work is wanted"
	}
	figures := fmt.Sprintf("it is estimated at %s, and %s is left of the %s in %s",
		detect.Dollars(s.Estimate.USD()), detect.Dollars(s.Left.USD()), detect.Dollars(s.Limit.USD()), whose)
	finding := detect.Finding{
		Detector: detect.Budget, Pattern: WouldExceed, Observed: (s.Limit - s.Left + s.Estimate).USD(), Threshold: s.Limit.USD(),
		Reason: "This call would not fit: " + figures + "; " + advice + ".",
	}
	if s.Pause > 0 {
		finding.Pattern, finding.Reason = Busy, "This call must wait for others under way: "+figures+"."
	}
	return finding
}
