package breaker

import (
	"github.com/otel-runguard/runguard/internal/detect"
)

// Outcome is what a finding leads to.
type Outcome struct {
	// Keep must be added to the record.
	Keep []Report
	// Trips is the action of a new trip, or empty.
	Trips detect.Action
	// Unheeded is set when that trip ends a warning.
	Unheeded bool
}

// cooling returns the report that keeps the detector from tripping with this action, or nil.
// A weaker report never holds back a stronger one, and a warning has no cooldown.
func (r *Record) cooling(detector detect.Detector, action detect.Action, t Terms) *Report {
	var holding *Report
	for report := range r.all {
		if report.Finding.Detector == detector && detector != detect.Budget && report.Action.AtLeast(action) &&
			(report.Action != detect.Warn || action == detect.Alert) && t.Now < report.At+t.Cooldown && r.counts(report, t) &&
			(holding == nil || report.Action == detect.Block) {
			holding = report
		}
	}
	return holding
}

// Ignores reports whether no finding with this action could change anything now, so that a loop which
// nobody stops is not judged again on every span.
func (r *Record) Ignores(detector detect.Detector, action detect.Action, t Terms) bool {
	earlier := r.cooling(detector, action, t)
	return action == detect.Ignore || earlier != nil && (!earlier.Lifted || action == detect.Alert)
}

// Warning returns the detector's warning that has not ended, or nil.
func (r *Record) Warning(detector detect.Detector) *Report {
	if warning := r.find(detector, detect.Warn); warning != nil && !warning.Lifted && warning.At > r.ResetAt {
		return warning
	}
	return nil
}

// Weigh says what comes of a finding under the configured action.
func (r *Record) Weigh(f *detect.Finding, configured detect.Action, t Terms) (out Outcome) {
	action := f.Under(configured)
	if r.Ignores(f.Detector, action, t) {
		return out
	}
	if warning := r.continuedBy(f, t); warning != nil && action != detect.Alert {
		next := *warning
		if f.Repeats(&warning.Finding) {
			next.Recurred++
		}
		if action == detect.Warn && next.Recurred >= t.Grace && !f.OnlyWarns {
			action = detect.Block
		}
		next.Finding, next.Lifted = *f, action == detect.Block
		out.Keep = append(out.Keep, next)
		if action == detect.Warn {
			return out
		}
		out.Unheeded = !warning.Lifted
	}
	if earlier := r.cooling(f.Detector, action, t); earlier != nil && action == detect.Block {
		// The trip is held back, but a breaker that had closed early opens again.
		out.Keep = append(out.Keep, Report{Finding: *f, At: earlier.At, Action: action, Recurred: earlier.Recurred + 1})
		return out
	}
	out.Keep = append(out.Keep, Report{Finding: *f, At: r.Next(t.Now), Action: action})
	out.Trips = action
	return out
}

// continuedBy returns the warning that a finding follows on from, or nil. One that has ended is
// taken up again if its pattern turns out not to have.
func (r *Record) continuedBy(f *detect.Finding, t Terms) *Report {
	warning := r.find(f.Detector, detect.Warn)
	if warning == nil || !r.counts(warning, t) || warning.Finding.OnlyWarns && !f.OnlyWarns ||
		warning.Lifted && !f.Resumes(&warning.Finding) {
		return nil
	}
	return warning
}

// HoldsLoop reports whether a detector other than the budget is within the cooldown of a block.
func (r *Record) HoldsLoop(t Terms) bool {
	for report := range r.all {
		if report.Action == detect.Block && !report.Lifted && report.Finding.Detector != detect.Budget && t.Now < report.At+t.Cooldown && r.counts(report, t) {
			return true
		}
	}
	return false
}
