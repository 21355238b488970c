package detect

import (
	"cmp"
	"fmt"
	"slices"
)

const maxDepthSetting = 50

// LongestDescent is the longest chain of unfinished runs that any setting asks for.
const LongestDescent = 2*maxDepthSetting + 1

// RecursionConfig configures the detector of agents that call each other too deeply.
type RecursionConfig struct {
	Action Action `mapstructure:"action"`
	// MaxDepth is the deepest run that is allowed. A top-level run has depth 1.
	MaxDepth int `mapstructure:"max_depth"`
}

func (c *RecursionConfig) check() []error {
	return []error{c.Action.check(), between("max_depth", c.MaxDepth, 1, maxDepthSetting)}
}

var recursionRule = Rule{
	Detector: Recursion,
	Action:   func(c *Config) Action { return c.Recursion.Action },
	Judge:    judgeRecursion,
	// A shallow run says nothing of the deep one beside it. The warning ends with a later turn.
	GoesOn:    func(*Config, *Evidence, *Finding) bool { return true },
	defaults:  func(c *Config) { c.Recursion = RecursionConfig{Action: Block, MaxDepth: 3} },
	check:     func(c *Config) []error { return c.Recursion.check() },
	reaches:   func(c *Config, f *Finding) bool { return f.Observed > float64(c.Recursion.MaxDepth) },
	raise:     func(_ *Finding, to float64) Settings { return countOf("max_depth", to, maxDepthSetting) },
	repeating: func(*Finding) string { return "keep handing the task on to another agent" },
}

// depthTracker remembers nothing, since a trace's tree knows how deep its runs are.
type depthTracker struct{}

func (depthTracker) take(event any, v *View) {
	if nested, ok := event.(*Nested); ok {
		_, lastEnd := v.Session.LastSpan()
		e := v.Offer(Recursion)
		e.Span, e.Time, e.Agent, e.Nesting = nested.Span, cmp.Or(nested.Time, lastEnd), nested.Agent, nested.Nesting
	}
}

func (depthTracker) review(int64, *View, func())     {}
func (depthTracker) judged(*Evidence, *Config, bool) {}
func (depthTracker) bytes() int                      { return 0 }

func judgeRecursion(c *Config, e *Evidence) *Finding {
	limit, n := c.Recursion.MaxDepth, &e.Nesting
	var found *Finding
	handed := handedDown(n.Descent)
	switch {
	case n.Depth > limit:
		found = recursionFinding(e, "ancestry", n.Depth, n.Runs)
		found.Reason = fmt.Sprintf("Agents called each other %d levels deep (%s), and the limit is %d; look for a circle of delegation.",
			n.Depth, quotedList(found.Path, " > "), limit)
	case n.Reported > limit:
		found = recursionFinding(e, "reported", n.Reported, nil)
		found.Reason = fmt.Sprintf("%s is running %d levels deep, and the limit is %d; look for a circle of delegation.",
			agentPhrase(e.Agent), n.Reported, limit)
	case len(handed) > limit && n.Unended > 2*limit:
		found = recursionFinding(e, "inferred", len(handed), handed)
		found.WarnsFirst, found.Recurs = true, true
		found.Reason = fmt.Sprintf("%d unfinished runs have each passed their task to the next (%s), and the limit is %d; look for a circle of delegation.",
			len(handed), quotedList(found.Path, " > "), limit)
	case !e.GuessesHeld && len(n.Descent) > 2*limit && comesRound(n.Descent):
		found = recursionFinding(e, "inferred", len(n.Descent), n.Descent)
		found.Guess = true
		found.Reason = fmt.Sprintf("%d unfinished runs seem to be nested in each other (%s), and the limit is %d; look for a circle of delegation.",
			len(n.Descent), quotedList(found.Path, " > "), limit)
	default:
		return nil
	}
	found.Threshold = float64(limit)
	return found
}

// handedDown returns the end of a chain in which each run was given its prompt by the one before.
func handedDown(chain []Step) []Step {
	from := len(chain) - 1
	for from > 0 && chain[from].Handed {
		from--
	}
	return chain[max(from, 0):]
}

// comesRound tells a circle from a fan-out whose workers happen to start one after another.
func comesRound(chain []Step) bool {
	outermost := chain[0].Agent
	return outermost != "" && slices.ContainsFunc(chain[1:], func(s Step) bool { return s.Agent == outermost })
}

func recursionFinding(e *Evidence, pattern string, depth int, chain []Step) *Finding {
	found := &Finding{
		Detector: Recursion,
		Pattern:  pattern,
		Observed: float64(depth),
		Agent:    e.Agent,
		Span:     e.Span,
		Time:     e.Time,
		Evidence: newestSpans(chain, func(s Step) SpanRef { return s.Span }),
	}
	found.Path = slices.Grow(found.Path, len(found.Evidence))
	for _, step := range chain[max(0, len(chain)-maxEvidence):] {
		found.Path = append(found.Path, cmp.Or(step.Agent, "(unnamed)"))
	}
	return found
}
