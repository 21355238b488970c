// Package detect holds the rules. Each is a pure function of its settings and
// the evidence, with no clock, lock or pdata.
package detect

// Detector is a rule's public name.
type Detector string

// The detectors.
const (
	ValidationCascade Detector = "validation_cascade"
	ToolStorm         Detector = "tool_storm"
	ToolOutage        Detector = "tool_outage"
	Recursion         Detector = "recursion"
	CostDrift         Detector = "cost_drift"
	Budget            Detector = "budget"
)

// Rule is a detector that judges one session.
type Rule struct {
	Detector Detector
	// Reads is the news that can make the rule fire.
	Reads News
	// Action returns what the user wants done about a finding.
	Action func(*Config) Action
	// Judge returns nil unless something fresh in the evidence completes the pattern.
	Judge func(*Config, *Evidence) *Finding
}

// Rules is every detector but the tool outage, which belongs to no session.
var Rules = []Rule{
	validationCascadeRule,
	toolStormRule,
	recursionRule,
	costDriftRule,
	budgetRule,
}

// maxEvidence bounds the spans that a finding points to.
const maxEvidence = 16

// Finding is a pattern that a rule saw. It holds names, never content.
type Finding struct {
	Detector  Detector `cbor:"1,keyasint"`
	Pattern   string   `cbor:"2,keyasint"`
	Reason    string   `cbor:"3,keyasint"`
	Observed  float64  `cbor:"4,keyasint"`
	Threshold float64  `cbor:"5,keyasint"`
	// Guess marks a finding that the spans suggest but do not prove. It never blocks.
	Guess bool `cbor:"6,keyasint,omitempty"`

	Agent  string   `cbor:"7,keyasint,omitempty"`
	Tool   string   `cbor:"8,keyasint,omitempty"`
	Fields []string `cbor:"9,keyasint,omitempty"`
	Path   []string `cbor:"10,keyasint,omitempty"`

	// Span completed the pattern, at Time in span time.
	Span SpanRef `cbor:"11,keyasint"`
	Time int64   `cbor:"12,keyasint"`
	// Evidence is the newest spans of the pattern, oldest first.
	Evidence []SpanRef `cbor:"13,keyasint,omitempty"`
}

func newestSpans[T any](items []T, span func(T) SpanRef) []SpanRef {
	items = items[max(0, len(items)-maxEvidence):]
	spans := make([]SpanRef, len(items))
	for i, item := range items {
		spans[i] = span(item)
	}
	return spans
}
