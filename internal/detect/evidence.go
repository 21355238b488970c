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
	Trace TraceID `cbor:"1,keyasint"`
	Span  uint64  `cbor:"2,keyasint"`
}

// News says which fields of an Evidence are filled in.
type News uint8

// The kinds of news.
const (
	NewCalls News = 1 << iota
	NewFailures
	NewNesting
	NewTurns
	NewSpend
)

// Evidence is what the rules see of a session after one change to it. Lists are
// oldest first. A pattern counts only if it includes a Fresh item, so that old
// evidence alone never trips.
type Evidence struct {
	News News
	// Span brought the news, at Time in span time, from a run of Agent if that is known.
	Span  SpanRef
	Time  int64
	Agent string
	// GuessesHeld says that a guess would not be reported now, so a rule need not put one into words.
	GuessesHeld bool

	// RunCalls is one run's recent tool calls, and SessionCalls the session's.
	RunCalls, SessionCalls []Call
	// Failures is one unbroken streak, one item for each model reply.
	Failures []Failure
	Nesting  Nesting
	Turns    []Turn
	// Spend is the session's, and SpendReported the highest mark already reported.
	Spend, SpendReported pricing.Nanos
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

// Call is a tool call.
type Call struct {
	Span  SpanRef `cbor:"1,keyasint"`
	Start int64   `cbor:"2,keyasint"`
	End   int64   `cbor:"3,keyasint"`
	// Run is the id of the run's span, or of the nearest parent that has not ended.
	Run uint64 `cbor:"4,keyasint"`
	// Reply is the start of the model reply that asked for the call.
	Reply     int64        `cbor:"5,keyasint"`
	Tool      string       `cbor:"6,keyasint"`
	Arguments genai.Digest `cbor:"7,keyasint,omitempty"`
	Outcome   genai.Digest `cbor:"8,keyasint,omitempty"`
	// Words is a pointer only to keep successful calls small.
	Words *genai.Words `cbor:"9,keyasint,omitempty"`
	// Prompt is a digest of the user's prompt, or zero when it was not recorded.
	Prompt uint32 `cbor:"10,keyasint,omitempty"`
	// Quote is the call's place, from 1, among those known only from the messages of Span.
	Quote  uint8 `cbor:"11,keyasint,omitempty"`
	Failed bool  `cbor:"12,keyasint,omitempty"`
	// ReplyGuessed is set while the run shows no reply that could have asked for the call.
	ReplyGuessed bool `cbor:"13,keyasint,omitempty"`
	Fresh        bool `cbor:"-"`
}

// SameReply reports whether one model reply asked for both calls.
func (c *Call) SameReply(o *Call) bool {
	if c.Span.Trace != o.Span.Trace {
		return false
	}
	return c.Reply == o.Reply || (c.ReplyGuessed || o.ReplyGuessed) && c.Start < o.End && o.Start < c.End
}

// Failure is a model reply that failed validation.
type Failure struct {
	Span    SpanRef           `cbor:"1,keyasint"`
	Time    int64             `cbor:"2,keyasint"`
	Invalid *genai.Validation `cbor:"3,keyasint"`
	Fresh   bool              `cbor:"-"`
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
}

// Step is a run in a chain.
type Step struct {
	Agent string
	Span  SpanRef
}

// Turn is the cost of a finished turn, or of several old ones together.
type Turn struct {
	// Span is the turn's run, or without runs a span of its trace. Merged turns have none.
	Span SpanRef       `cbor:"1,keyasint,omitzero"`
	End  int64         `cbor:"2,keyasint"`
	Cost pricing.Nanos `cbor:"3,keyasint"`
	// CallCost is the mean cost of a model call, summed over the turns.
	CallCost pricing.Nanos `cbor:"4,keyasint"`
	Calls    int32         `cbor:"5,keyasint"`
	// Count is how many turns these are.
	Count int32 `cbor:"6,keyasint"`
	Fresh bool  `cbor:"-"`
}
