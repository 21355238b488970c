// Package detect holds the detectors. Each has a tracker, which keeps its state for a session and turns
// events into evidence, and a rule, which is a pure function of the settings and that evidence.
// Nothing here has a clock, a lock or pdata.
package detect

import "slices"

// Detector is a rule's public name.
type Detector string

// The detectors.
const (
	ValidationCascade Detector = "validation_cascade"
	ToolStorm         Detector = "tool_storm"
	NoProgress        Detector = "no_progress"
	ToolOutage        Detector = "tool_outage"
	Recursion         Detector = "recursion"
	CostDrift         Detector = "cost_drift"
	Budget            Detector = "budget"
	SpendSurge        Detector = "spend_surge"
)

// Rule is a detector. Its file also holds its settings.
type Rule struct {
	Detector Detector
	// Yields is set for a rule that is silent while a loop holds the breaker open, since it would only say the same again.
	Yields bool
	// Action returns what the user wants done about a finding.
	Action func(*Config) Action
	// Judge returns nil unless something fresh in the evidence completes the pattern.
	Judge func(*Config, *Evidence) *Finding
	// GoesOn, if set, reports whether a pattern that was warned of may still be going on, although the evidence gave no finding.
	GoesOn func(*Config, *Evidence, *Finding) bool

	defaults func(*Config)
	check    func(*Config) []error
	// reaches, if set, reports whether a finding is still one under these settings.
	reaches func(*Config, *Finding) bool
	// raise, if set, returns the settings under which a finding needs at least this much, or nil if there are none.
	raise func(f *Finding, to float64) Settings
	// repeating tells the model what it is doing, after "You".
	repeating func(*Finding) string

	// endsWhenRunRecovers is set if a run that ends well after all lifts the trip.
	endsWhenRunRecovers bool
	// outlastsTurns is set if a pattern goes on from turn to turn, so that only the rule knows when it ends.
	outlastsTurns bool
	// recounts is set if the same span with a higher count is one more repeat.
	recounts bool
}

// Rules is every detector.
var Rules = []Rule{
	validationCascadeRule,
	toolStormRule,
	noProgressRule,
	toolOutageRule,
	recursionRule,
	costDriftRule,
	budgetRule,
	spendSurgeRule,
}

// RuleOf returns nil for a detector that this release does not have.
func RuleOf(detector Detector) *Rule {
	for i := range Rules {
		if Rules[i].Detector == detector {
			return &Rules[i]
		}
	}
	return nil
}

// Stands reports whether a finding would still call for the action. The settings
// may have been reloaded since, or the session may have turned out to be another service's.
func (c *Config) Stands(f *Finding, action Action) bool {
	rule := RuleOf(f.Detector)
	if rule == nil {
		return true
	}
	now := rule.Action(c)
	return (now == Warn || now.AtLeast(action)) && (rule.reaches == nil || rule.reaches(c, f))
}

// maxEvidence bounds the spans that a finding points to.
const maxEvidence = 16

// Finding is a pattern that a rule saw. It holds names, never content.
type Finding struct {
	Detector  Detector
	Pattern   string
	Reason    string
	Observed  float64
	Threshold float64
	// Guess marks a finding that the spans suggest but do not prove. It never blocks.
	Guess bool
	// WarnsFirst marks one that is a warning even where the action is block, and OnlyWarns one that never grows into a block.
	WarnsFirst, OnlyWarns bool
	// Recurs marks one that carries on an earlier finding's pattern even if they have no span in common.
	Recurs bool
	// Scattered marks one whose repeats have new work between them.
	Scattered bool

	Agent  string
	Tool   string
	Fields []string
	Path   []string
	// Tools is all those of a cycle.
	Tools []string

	// Span completed the pattern, at Time in span time.
	Span SpanRef
	Time int64
	// Since is the span time from which the rule looked, if it must know that to judge the finding again.
	Since int64
	// Evidence is the newest spans of the pattern, oldest first.
	Evidence []SpanRef
}

// Under returns what the finding calls for where the configured action is a.
func (f *Finding) Under(a Action) Action {
	switch {
	case f.Guess && a.AtLeast(Alert):
		return Alert
	case (f.WarnsFirst || f.OnlyWarns) && a == Block:
		return Warn
	}
	return a
}

// EndsWhenRunRecovers reports whether the finding is void once its run has ended well.
func (f *Finding) EndsWhenRunRecovers() bool {
	rule := RuleOf(f.Detector)
	return rule != nil && rule.endsWhenRunRecovers
}

// OutlastsTurns reports whether a warning of the finding holds when a later turn has ended.
func (f *Finding) OutlastsTurns() bool {
	rule := RuleOf(f.Detector)
	return rule != nil && rule.outlastsTurns
}

// Repeats reports whether f is one more repeat of the pattern that was found before. It is false for
// the same span judged again, and for an equal call of the same reply, which takes the place of the one before.
func (f *Finding) Repeats(before *Finding) bool {
	if f.Span == before.Span {
		rule := RuleOf(f.Detector)
		return rule != nil && rule.recounts && f.Observed > before.Observed
	}
	return f.Time >= before.Time && (f.Recurs || f.Observed > before.Observed || len(f.Evidence) == 0 || slices.Contains(f.Evidence, before.Span))
}

// Resumes reports whether f shows that a pattern which seemed to have ended had not. After new work it had, so the agent is warned anew.
func (f *Finding) Resumes(ended *Finding) bool {
	return !f.Scattered && slices.Contains(f.Evidence, ended.Span)
}

// WholeEvidence reports whether Evidence lists all spans of the pattern.
func (f *Finding) WholeEvidence() bool { return len(f.Evidence) > 0 && len(f.Evidence) < maxEvidence }

func newestSpans[T any](items []T, span func(T) SpanRef) []SpanRef {
	items = items[max(0, len(items)-maxEvidence):]
	spans := make([]SpanRef, len(items))
	for i, item := range items {
		spans[i] = span(item)
	}
	return spans
}
