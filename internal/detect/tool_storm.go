package detect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/collector/confmap"

	"github.com/otel-runguard/runguard/internal/genai"
)

const (
	maxRepeats = 200
	// longestCycle is the most calls in a block that is looked for.
	longestCycle = 5
	// failingWindow is how many of a session's calls the failing pattern looks back over.
	failingWindow = 20
	// sameErrorMargin is the extra evidence asked for when the arguments differ.
	sameErrorMargin = 2
	// defaultRepeats is the limit above which a user has asked for patience.
	defaultRepeats = 4
	// Flood is how many equal calls in one reply trip. Fewer count as one.
	Flood = 10
)

// ToolStormConfig configures the detector of tool calls that go in circles.
type ToolStormConfig struct {
	Action Action `mapstructure:"action"`
	// Repeats is how many equal calls trip.
	Repeats int `mapstructure:"repeats"`
	// Window is how far back failing calls count.
	Window time.Duration `mapstructure:"window"`
	// ArgumentSimilarity is the Jaccard index from which failing calls have the same arguments.
	ArgumentSimilarity float64 `mapstructure:"argument_similarity"`
	// VolatileKeys are argument keys that do not make two calls differ.
	VolatileKeys []string `mapstructure:"volatile_keys"`
	// Tools gives single tools their own limit.
	Tools map[string]ToolConfig `mapstructure:"tools"`
}

// ToolConfig is one tool's own limit.
type ToolConfig struct {
	Repeats int `mapstructure:"repeats"`
}

func (c *ToolStormConfig) check() []error {
	errs := []error{
		c.Action.check(),
		between("repeats", c.Repeats, 2, maxRepeats),
		CheckDuration("window", c.Window, time.Millisecond),
		between("argument_similarity", c.ArgumentSimilarity, 0.1, 1),
	}
	for _, name := range slices.Sorted(maps.Keys(c.Tools)) {
		errs = append(errs, between("tools."+name+".repeats", c.Tools[name].Repeats, 2, maxRepeats))
	}
	return errs
}

// Windows returns how many calls a run and a session must keep for these settings.
func (c *ToolStormConfig) Windows() (run, session int) {
	most := c.mostRepeats()
	return max(failingWindow, longestCycle*most), max(failingWindow, longestCycle*c.Repeats, most+sameErrorMargin)
}

func (c *ToolStormConfig) mostRepeats() int {
	most := c.Repeats
	for _, tool := range c.Tools {
		most = max(most, tool.Repeats)
	}
	return most
}

// allowed returns how often a call may be made before no_progress takes it for stale.
func (c *ToolStormConfig) allowed(tool string) int {
	if repeats := c.repeats(tool); repeats > defaultRepeats {
		return repeats
	}
	return 1
}

func (c *ToolStormConfig) repeats(tool string) int {
	if own, ok := c.Tools[tool]; ok {
		return own.Repeats
	}
	return c.Repeats
}

// equal reports whether two calls have the same key: tool, arguments and outcome.
func (c *ToolStormConfig) equal(a, b *Call) bool {
	if a.Outcome != b.Outcome || a.Failed != b.Failed || a.Tool != b.Tool {
		return false
	}
	switch {
	case !a.Failed:
		return a.Arguments == b.Arguments && a.Arguments != 0 && a.Outcome != 0
	case a.Arguments == 0 || b.Arguments == 0:
		return a.Arguments == b.Arguments && a.Outcome != 0
	default:
		return a.Arguments == b.Arguments ||
			a.Words != nil && b.Words != nil && a.Words.Similarity(*b.Words) >= c.ArgumentSimilarity
	}
}

// recurs reports whether later is a repetition of earlier that still counts.
func (c *ToolStormConfig) recurs(earlier, later *Call) bool {
	return c.equal(earlier, later) && (!later.Failed || later.End-earlier.End <= int64(c.Window))
}

var toolStormRule = Rule{
	Detector: ToolStorm,
	Action:   func(c *Config) Action { return c.ToolStorm.Action },
	Judge:    judgeToolStorm,
	GoesOn:   stormGoesOn,
	defaults: func(c *Config) {
		c.ToolStorm = ToolStormConfig{
			Action: Block, Repeats: defaultRepeats, Window: 10 * time.Minute, ArgumentSimilarity: 0.9,
			VolatileKeys: []string{"request_id", "idempotency_key", "nonce", "timestamp"},
		}
	},
	check: func(c *Config) []error { return c.ToolStorm.check() },
	reaches: func(c *Config, f *Finding) bool {
		// A cycle trips one round before its tools' repeats.
		limit := c.ToolStorm.repeats(f.Tool)
		return f.Observed >= float64(limit) || f.Pattern == "cycle" && f.Observed >= float64(limit-1)
	},
	raise:     raiseRepeats,
	repeating: func(f *Finding) string { return "keep calling " + f.toolPhrase() + " and getting the same result" },
	// A tool call that ends before its reply does is first taken for one more of the reply before.
	recounts: true,
}

func raiseRepeats(f *Finding, to float64) Settings {
	names := []string{f.Tool}
	if len(f.Tools) > 0 {
		// A cycle trips a round early, and no_progress would count any of its tools that had no limit of its own.
		names, to = f.Tools, to+1
	}
	repeats, tools := countOf("repeats", to, maxRepeats), Settings{}
	for _, name := range names {
		if repeats == nil || name == "" || strings.Contains(name, confmap.KeyDelimiter) {
			// No key can name that tool.
			return repeats
		}
		tools[name] = repeats
	}
	return Settings{"tools": tools}
}

// stormGoesOn allows for a few other calls, which may be a parallel agent's or lie between two failures.
func stormGoesOn(_ *Config, e *Evidence, f *Finding) bool {
	latest := e.SessionCalls[max(0, len(e.SessionCalls)-longestCycle-1):]
	return slices.ContainsFunc(latest, func(c Call) bool { return c.Span == f.Span })
}

func judgeToolStorm(config *Config, e *Evidence) *Finding {
	c := &config.ToolStorm
	var buffer [2 * failingWindow]*Call
	var guess *Finding
	// A call that arrives late can complete a pattern that ends after it.
	for end := firstFresh(e.RunCalls); end < len(e.RunCalls); end++ {
		last := &e.RunCalls[end]
		if found := c.flood(last); found != nil {
			return found.by(e.Agent)
		}
		if !outcomeSeen(last, e.RunCalls[:end]) && !outcomeSeen(last, e.SessionCalls) {
			continue
		}
		calls := sincePause(c.runSequence(buffer[:0], e.RunCalls[:end+1], e.SessionCalls), &config.NoProgress)
		repeat := c.repeat(calls, e.GuessesHeld)
		if repeat != nil && !repeat.Guess {
			return repeat.by(e.Agent)
		}
		guess = cmp.Or(repeat, guess)
		if found := c.cycle(calls); found != nil {
			return found.by(e.Agent)
		}
	}
	for end := firstFresh(e.SessionCalls); end < len(e.SessionCalls); end++ {
		if !e.SessionCalls[end].Failed {
			continue
		}
		calls := c.sessionSequence(buffer[:0], e.SessionCalls[:end+1])
		for _, found := range [...]*Finding{c.repeat(calls, e.GuessesHeld), c.failing(calls), c.sameError(calls)} {
			if found != nil && !found.Guess {
				return found.by(e.Agent)
			}
			guess = cmp.Or(found, guess)
		}
	}
	return guess.by(e.Agent)
}

func (f *Finding) by(agent string) *Finding {
	if f != nil {
		f.Agent = agent
	}
	return f
}

func firstFresh(calls []Call) int {
	for i := range calls {
		if calls[i].Fresh {
			return i
		}
	}
	return len(calls)
}

// outcomeSeen is a cheap test that spares most calls the full comparison.
func outcomeSeen(call *Call, among []Call) bool {
	if call.Outcome == 0 && !call.Failed {
		return false
	}
	for i := range among {
		if other := &among[i]; other.Outcome == call.Outcome && (call.Failed || other.Arguments == call.Arguments) && other.Span != call.Span {
			return true
		}
	}
	return false
}

// extend adds an earlier call to a sequence that is newest first, unless its
// reply has already put an equal call there.
func (c *ToolStormConfig) extend(sequence []*Call, call *Call) []*Call {
	for i := len(sequence) - 1; i >= max(0, len(sequence)-failingWindow); i-- {
		if later := sequence[i]; later.SameReply(call) && c.equal(later, call) {
			return sequence
		}
	}
	return append(sequence, call)
}

// runSequence lists, newest first, the calls made for one user prompt: the
// run's own, then those of the last run in each earlier trace.
func (c *ToolStormConfig) runSequence(sequence []*Call, run, session []Call) []*Call {
	prompt := run[len(run)-1].Prompt
	samePrompt := func(call *Call) bool {
		if prompt == 0 {
			prompt = call.Prompt
		}
		return call.Prompt == 0 || call.Prompt == prompt
	}
	for i := len(run) - 1; i >= 0; i-- {
		if !samePrompt(&run[i]) {
			return sequence
		}
		sequence = c.extend(sequence, &run[i])
	}
	oldest := &run[0]
	for i := len(session) - 1; i >= 0; i-- {
		call := &session[i]
		if call.Span.Trace == run[0].Span.Trace {
			if call.Run == run[0].Run && call.Start < run[0].Start {
				break // The run has calls that its own window has lost, so the two do not join.
			}
			continue
		}
		sameTrace := call.Span.Trace == oldest.Span.Trace
		if sameTrace && call.Run != oldest.Run || !sameTrace && call.End > oldest.Reply {
			continue // A sub-agent's call, or one from a turn that ran alongside.
		}
		if !samePrompt(call) {
			break
		}
		sequence, oldest = c.extend(sequence, call), call
	}
	return sequence
}

// sincePause cuts a sequence, which is newest first, where the agent waited after a success.
func sincePause(calls []*Call, c *NoProgressConfig) []*Call {
	for i := 1; i < len(calls); i++ {
		if calls[i].waitedBefore(calls[i-1], c) {
			return calls[:i]
		}
	}
	return calls
}

// sessionSequence lists, newest first, the session's calls within the window.
func (c *ToolStormConfig) sessionSequence(sequence []*Call, session []Call) []*Call {
	since := session[len(session)-1].End - int64(c.Window)
	for i := len(session) - 1; i >= 0 && session[i].End >= since; i-- {
		sequence = c.extend(sequence, &session[i])
	}
	return sequence
}

func (c *ToolStormConfig) repeat(calls []*Call, guessesHeld bool) *Finding {
	last, count := calls[0], 1
	if guessesHeld && last.Arguments == 0 {
		return nil
	}
	for count < len(calls) && c.recurs(calls[count], last) {
		count++
	}
	limit := c.repeats(last.Tool)
	if count < limit || !anyFresh(calls[:count]) {
		return nil
	}
	found := stormFinding("repeat", calls[:count], count, limit)
	found.WarnsFirst = sayOnlyOK(calls[:1])
	switch {
	case !last.Failed:
		found.Reason = fmt.Sprintf("Tool %q was called %d times in a row with the same arguments and the same result; the agent is not making progress.", last.Tool, count)
	case last.Arguments == 0:
		found.Guess = true
		found.Reason = fmt.Sprintf("Tool %q failed %d times in a row with the same error; its arguments are not recorded, so the calls may differ.", last.Tool, count)
	default:
		found.Reason = fmt.Sprintf("Tool %q failed %d times in a row with the same arguments and the same error; fix the tool or stop the retries.", last.Tool, count)
	}
	return found
}

func (c *ToolStormConfig) flood(call *Call) *Finding {
	count, limit := int(call.Copies)+1, max(Flood, c.repeats(call.Tool))
	if count < limit || !call.Fresh || call.Arguments == 0 || call.Outcome == 0 {
		return nil
	}
	found := stormFinding("repeat", []*Call{call}, count, limit)
	found.Reason = fmt.Sprintf("One model reply called tool %q %d times with the same arguments and the same result.", call.Tool, count)
	return found
}

func (c *ToolStormConfig) cycle(calls []*Call) *Finding {
	for size := 2; size <= longestCycle && 2*size <= len(calls); size++ {
		block, matched := calls[:size], size
		for matched < len(calls) && calls[matched].Arguments != 0 && c.recurs(calls[matched], block[matched%size]) {
			matched++
		}
		rounds, limit, varied := matched/size, 2, false
		for _, call := range block {
			limit = max(limit, c.repeats(call.Tool)-1)
			varied = varied || !c.equal(call, block[0])
		}
		if rounds < limit || !varied || !anyFresh(calls[:rounds*size]) {
			continue
		}
		tools := make([]string, size)
		for i, call := range block {
			tools[size-1-i] = call.Tool
		}
		found := stormFinding("cycle", calls[:rounds*size], rounds, limit)
		found.Tools, found.WarnsFirst = tools, sayOnlyOK(block)
		found.Reason = fmt.Sprintf("The same %d tool calls (%s) went round %d times with the same results; the agent is not making progress.",
			size, quotedList(tools, ", "), rounds)
		return found
	}
	return nil
}

func (c *ToolStormConfig) failing(calls []*Call) *Finding {
	last := calls[0]
	// Without the error's text, a test that fails between fixes looks like one that is stuck.
	if last.Arguments == 0 || last.Outcome == 0 {
		return nil
	}
	limit := c.repeats(last.Tool)
	calls = calls[:min(len(calls), max(failingWindow, limit))]
	var buffer [failingWindow]*Call
	same := buffer[:0]
	for i, call := range calls {
		if c.equal(call, last) {
			if slices.ContainsFunc(calls[:i], call.clearedBy) {
				break
			}
			same = append(same, call)
		} else if last.clearedBy(call) {
			break
		}
	}
	if len(same) < limit || !anyFresh(same) {
		return nil
	}
	found := stormFinding("failing", same, len(same), limit)
	// The agent may be trying one fix after another.
	found.WarnsFirst = triesSomethingNew(calls, slices.Index(calls, same[len(same)-1]))
	found.Reason = fmt.Sprintf("Tool %q failed %d times with the same arguments and the same error in the session's last %d calls; fix the tool or stop the retries.",
		last.Tool, len(same), len(calls))
	return found
}

// triesSomethingNew reports whether one of the newest n calls succeeded, and is unlike all the others.
func triesSomethingNew(newestFirst []*Call, n int) bool {
	for i, call := range newestFirst[:n] {
		repeated := func(o *Call) bool { return call.Arguments != 0 && call.clearedBy(o) }
		if !call.Failed && !slices.ContainsFunc(newestFirst[i+1:], repeated) && !slices.ContainsFunc(newestFirst[:i], repeated) {
			return true
		}
	}
	return false
}

func (c *Call) clearedBy(o *Call) bool {
	return !o.Failed && o.Arguments == c.Arguments && o.Tool == c.Tool
}

func (c *ToolStormConfig) sameError(calls []*Call) *Finding {
	last := calls[0]
	if last.OnlyStatus {
		return nil
	}
	var buffer [failingWindow]*Call
	replies, fresh := buffer[:0], false
	for _, call := range calls {
		same := call.Failed && call.Outcome == last.Outcome && call.Tool == last.Tool && call.Outcome != 0 && call.Arguments != 0
		if same {
			fresh = fresh || call.Fresh
			if !slices.ContainsFunc(replies, call.SameReply) {
				replies = append(replies, call)
			}
			continue
		}
		// Another tool may share a reply with the failing one. Anything else ends the row.
		if call.Tool == last.Tool || !slices.ContainsFunc(calls, func(o *Call) bool { return o.Tool == last.Tool && o.SameReply(call) }) {
			replies = slices.DeleteFunc(replies, call.SameReply)
			break
		}
	}
	limit := c.repeats(last.Tool) + sameErrorMargin
	if len(replies) < limit || !fresh {
		return nil
	}
	found := stormFinding("same_error", replies, len(replies), limit)
	// The agent may be trying one input after another, and some frameworks give every failure one text.
	found.WarnsFirst = last.Says != genai.SaysMisshapen
	found.Reason = fmt.Sprintf("Tool %q gave the same error to %d model replies in a row, whatever the arguments; check the tool.", last.Tool, len(replies))
	return found
}

// sayOnlyOK reports whether no result shows what its call did. Each scroll that answers "ok" may have moved the page.
func sayOnlyOK(calls []*Call) bool {
	return !slices.ContainsFunc(calls, func(call *Call) bool { return call.Says != genai.SaysOK })
}

func anyFresh(calls []*Call) bool {
	return slices.ContainsFunc(calls, func(call *Call) bool { return call.Fresh })
}

func stormFinding(pattern string, newestFirst []*Call, observed, limit int) *Finding {
	last := newestFirst[0]
	evidence := make([]SpanRef, min(len(newestFirst), maxEvidence))
	for i := range evidence {
		evidence[len(evidence)-1-i] = newestFirst[i].Span
	}
	return &Finding{
		Detector:  ToolStorm,
		Pattern:   pattern,
		Observed:  float64(observed),
		Threshold: float64(limit),
		Tool:      last.Tool,
		Span:      last.Span,
		Time:      last.End,
		Evidence:  evidence,
	}
}
