package detect

import (
	"cmp"
	"math"

	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// TraceID is an OpenTelemetry trace id.
type TraceID = [16]byte

// SpanRef names a span. Span is the id's eight bytes read as a big-endian number.
type SpanRef struct {
	Trace TraceID
	Span  uint64
}

// Evidence is what one rule sees of a session after a change to it. Lists are
// oldest first. A pattern counts only if it includes a Fresh item, so that old
// evidence alone never trips.
type Evidence struct {
	// Detector is whose it is, and so which of the fields are filled in.
	Detector Detector
	// Span brought the news, at Time in span time, from a run of Agent if that is known.
	Span  SpanRef
	Time  int64
	Agent string
	// GuessesHeld says that a guess would not be reported now, so a rule need not put one into words.
	GuessesHeld bool
	// Corrects says that this is the evidence of the detector's last trip, as it is now known.
	// The trip is lifted unless the rule still fires on it.
	Corrects bool

	// RunCalls is one run's recent tool calls, and SessionCalls the session's.
	RunCalls, SessionCalls []Call
	// Failures is one unbroken streak, one item for each model reply.
	Failures []Failure
	Nesting  Nesting
	Turns    []Turn
	// Progress is the session's replies.
	Progress *Progress
	// Spend is the session's, and SpendReported the highest mark already reported.
	Spend, SpendReported pricing.Nanos
	// SpendGuessed is the part of Spend that is a guess.
	SpendGuessed pricing.Nanos

	// from is told when the evidence has been judged, if it needs to know.
	from tracker
	// streak is what the replies end in, once hasStreak is set.
	streak    Streak
	hasStreak bool
}

// Earliest returns the span time of the oldest fresh item.
func (e *Evidence) Earliest() int64 {
	if i := firstFresh(e.SessionCalls); i < len(e.SessionCalls) {
		return e.SessionCalls[i].End
	}
	for _, failure := range e.Failures {
		if failure.Fresh {
			return failure.Time
		}
	}
	return cmp.Or(e.Time, math.MaxInt64)
}

// Call is a tool call. Calls are most of a session's memory, and one fits 128 bytes.
type Call struct {
	Span  SpanRef
	Start int64
	End   int64
	// Run is the id of the run's span, or of the nearest parent that has not ended.
	Run uint64
	// Reply is the start of the model reply that asked for the call, and ReplyEnd its end if that is known.
	Reply, ReplyEnd int64
	Tool            string
	Arguments       genai.Digest
	Outcome         genai.Digest
	// Words is a pointer only to keep successful calls small.
	Words *genai.Words
	// Same and Near are as in a Likeness.
	Same, Near genai.Mark
	// Task is the prompt that set its run to work, or zero.
	Task genai.Mark
	// Prompt is a digest of the user's prompt, or zero when it was not recorded.
	Prompt uint32
	// Quote is the call's place, from 1, among those known only from the messages of Span.
	Quote uint8
	// Copies is how many equal calls its reply made before it.
	Copies uint8
	Failed bool
	Says   genai.Says
	// Long is set when its result is more than an acknowledgement.
	Long bool
	// OnlyStatus is set when its error says nothing but an exit status.
	OnlyStatus bool
	// ReplyGuessed is set while the run shows no reply that could have asked for the call.
	ReplyGuessed bool
	Fresh        bool
}

// Describe fills in what a tool call says of itself.
func (c *Call) Describe(tool *genai.Tool) {
	c.Tool, c.Arguments, c.Outcome, c.Words, c.Failed, c.OnlyStatus = tool.Name, tool.Arguments, tool.Outcome, tool.Words, tool.Failed, tool.OnlyStatus
	c.Says = tool.Says
	if tool.Arguments == 0 {
		return
	}
	name := genai.MarkOf(tool.Name)
	asked := name.With(genai.Mark(tool.Arguments))
	if tool.Outcome == 0 {
		c.Near = asked
		return
	}
	c.Same = asked.With(tool.Result.Masked)
	c.Near, c.Long = name.With(tool.Wording).With(tool.Result.Digitless), tool.Long
}

// SameReply reports whether one model reply asked for both calls.
func (c *Call) SameReply(o *Call) bool {
	if c.Span.Trace != o.Span.Trace {
		return false
	}
	return c.Reply == o.Reply || (c.ReplyGuessed || o.ReplyGuessed) && c.Start < o.End && o.Start < c.End
}

// IsCopyOf reports whether one reply made the same call twice, with the same outcome.
func (c *Call) IsCopyOf(o *Call) bool {
	return c.Outcome == o.Outcome && c.Arguments == o.Arguments && c.Tool == o.Tool && c.SameReply(o)
}

// Failure is a model reply that failed validation.
type Failure struct {
	Span    SpanRef
	Time    int64
	Invalid *genai.Validation
	Fresh   bool
}

// Nesting is what is known of how deep runs go.
type Nesting struct {
	// Depth is what parent links show, and Reported what the span itself says.
	Depth, Reported int
	// Runs is the chain of runs that parent links show, outermost first. It may be cut at the top.
	Runs []Step
	// Descent is a chain of runs that have not ended, each of which started just
	// after the one before asked for a tool that has not returned.
	Descent []Step
	// Unended is how many of the trace's runs have not ended, in that chain or beside it.
	Unended int
}

// Step is a run in a chain.
type Step struct {
	Agent string
	Span  SpanRef
	// Handed is set in a descent when the run's prompt is in the arguments of the call above it.
	Handed bool
}

// Turn is the cost of a finished turn, or of several old ones together.
type Turn struct {
	// Span is the turn's run, or without runs a span of its trace. Merged turns have none.
	Span SpanRef
	End  int64
	Cost pricing.Nanos
	// CallCost is the mean cost of a model call, summed over the turns.
	CallCost pricing.Nanos
	Calls    int32
	// Count is how many turns these are.
	Count int32
	Fresh bool
}
