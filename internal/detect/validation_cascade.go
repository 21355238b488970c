package detect

import (
	"fmt"
	"slices"
	"strconv"
)

// MaxFailures is the highest setting of validation_cascade.failures.
const MaxFailures = 20

// ValidationCascadeConfig configures the detector of retries that never converge.
type ValidationCascadeConfig struct {
	Action Action `mapstructure:"action"`
	// Failures is how many validation failures in a row, without progress, trip.
	Failures int `mapstructure:"failures"`
}

func (c *ValidationCascadeConfig) check() []error {
	return []error{c.Action.check(), between("failures", c.Failures, 2, MaxFailures)}
}

var validationCascadeRule = Rule{
	Detector: ValidationCascade,
	Action:   func(c *Config) Action { return c.ValidationCascade.Action },
	Judge:    judgeValidationCascade,
	defaults: func(c *Config) { c.ValidationCascade = ValidationCascadeConfig{Action: Block, Failures: 3} },
	check:    func(c *Config) []error { return c.ValidationCascade.check() },
	reaches:  func(c *Config, f *Finding) bool { return f.Observed >= float64(c.ValidationCascade.Failures) },
	raise:    func(_ *Finding, to float64) Settings { return countOf("failures", to, MaxFailures) },
	repeating: func(*Finding) string {
		return "keep giving answers that fail validation, and they are not getting closer"
	},
	endsWhenRunRecovers: true,
}

// judgeValidationCascade counts the retries since the last progress: a reply
// with fewer wrong fields than every earlier one in the streak.
func judgeValidationCascade(c *Config, e *Evidence) *Finding {
	limit := c.ValidationCascade.Failures
	best, fresh := 0, false
	for i, failure := range e.Failures {
		if failure.Invalid.Count < e.Failures[best].Invalid.Count {
			best, fresh = i, false
		}
		fresh = fresh || failure.Fresh
		if fresh && i-best+1 >= limit {
			return cascadeFinding(e.Agent, e.Failures[best:i+1], limit)
		}
	}
	return nil
}

func cascadeFinding(agent string, stalled []Failure, limit int) *Finding {
	recent := stalled[len(stalled)-limit:]
	always, all := append(make([]string, 0, 8), recent[0].Invalid.Fields...), recent[0].Invalid
	for _, failure := range recent[1:] {
		always = slices.DeleteFunc(always, func(field string) bool { return !slices.Contains(failure.Invalid.Fields, field) })
		all = all.Union(failure.Invalid)
	}
	pattern, how, named, end := "stuck", " without progress, always on ", always, "; check the schema against the prompt."
	if len(always) == 0 {
		pattern, how, named, end = "diverging", " without progress, on changing fields (", all.Fields, "); check the schema against the prompt."
	}
	blind := slices.ContainsFunc(stalled, func(f Failure) bool { return f.Invalid.Blind })
	if blind {
		how, named, end = "; the fields are not recorded", nil, ", so it may be making progress."
	}
	reason := agentPhrase(agent) + " failed validation " + strconv.Itoa(len(stalled)) + " times in a row" + how + fieldList(named) + end
	last := stalled[len(stalled)-1]
	return &Finding{
		Detector:  ValidationCascade,
		Pattern:   pattern,
		Reason:    reason,
		Guess:     blind,
		Observed:  float64(len(stalled)),
		Threshold: float64(limit),
		Agent:     agent,
		Tool:      all.Tool,
		Fields:    all.Fields,
		Span:      last.Span,
		Time:      last.Time,
		Evidence:  newestSpans(stalled, func(f Failure) SpanRef { return f.Span }),
	}
}

func fieldList(fields []string) string {
	const most = 4
	if len(fields) > most {
		return fmt.Sprintf("%s and %d more", quotedList(fields[:most], ", "), len(fields)-most)
	}
	return quotedList(fields, ", ")
}

func quotedList(names []string, separator string) string {
	text := make([]byte, 0, 256)
	for i, name := range names {
		if i > 0 {
			text = append(text, separator...)
		}
		text = strconv.AppendQuote(text, name)
	}
	return string(text)
}
