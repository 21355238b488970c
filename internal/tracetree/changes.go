package tracetree

import (
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// Change is one thing that a tree has learnt. A record, or two sessions that spans move between,
// must get a tree's changes in order, and before the tree is given more spans.
type Change struct {
	// What points to one of the types below.
	What any
	// Session is whose it is.
	Session *Key
	// Time is the end of the span that brought it, and never falls within one tree's batch.
	Time int64
	Tree *Tree
	// Origin is that span's, and may be nil.
	Origin *Origin
}

// Spent adds to a session's totals, or with negative figures corrects them.
type Spent struct {
	Totals pricing.Totals
	Context
	// Last is the span that ended last, at End.
	Last     detect.SpanRef
	End      int64
	Limits   *AppLimits
	Accounts Accounts
}

// Context is what a trace says of a session beside its figures.
type Context struct {
	// Service sent the outermost of the session's spans in this trace, and the first of them began at Since.
	Service string
	Since   int64
	// Rooted is set once the trace's root is known, so that those spans are not likely to move.
	Rooted bool
}

// AppLimits is the limits that an app asked for on a span that ended at At. It is never changed.
type AppLimits struct {
	genai.Limits
	At int64
}

// Newer returns the later of two, either of which may be nil.
func (l *AppLimits) Newer(o *AppLimits) *AppLimits {
	if l == nil || o != nil && o.At > l.At {
		return o
	}
	return l
}

// Moved says that spans which were taken for From's are this session's.
type Moved struct {
	From *Key
	// Spent is what they had given to From.
	Spent
	// Left is set when From has no span of the trace any more.
	Left bool
}

// Called brings a run's new tool calls.
type Called struct {
	Agent string
	// Run is the run's recent calls, for reading only, and New the indexes of those that are news.
	Run []detect.Call
	New []int
}

// Replied brings a model call of the conversation, whether or not it failed.
type Replied struct {
	detect.Reply
	Agent string
	// Task is that of its run if it heard a prompt, or zero.
	Task genai.Mark
}

// CallEchoed takes back a tool call that turns out to be another one, seen twice.
type CallEchoed struct{ Span detect.SpanRef }

// FailedValidation brings a streak of failed replies with news in it.
type FailedValidation struct {
	Agent    string
	Failures []detect.Failure
	// RunStart is set for a run's first streak, which may follow on from the agent's run before.
	RunStart int64
}

// Nested tells how deep a run is. Time is zero if that was learnt from its ancestors.
type Nested struct {
	Agent string
	Span  detect.SpanRef
	Time  int64
	detect.Nesting
}

// RunEnded is how a run ended.
type RunEnded struct {
	Agent      string
	Span       detect.SpanRef
	Start, End int64
	// Failures is the streak that the run died of, if it did. It is never changed.
	Failures []detect.Failure
	// Continues is set when that streak was the run's first, and so follows on from the run before.
	Continues bool
	// Recovered is set when the run failed validation and ended well after all.
	Recovered bool
}

// TurnCost is what some spans have given to a turn. Span stands for the turn.
type TurnCost struct {
	Span  uint64
	Cost  pricing.Nanos
	Calls int32
}

// TurnWithdrawn takes back what a TurnEnded gave.
type TurnWithdrawn struct{ TurnCost }

// TurnEnded brings the cost of a finished turn.
type TurnEnded struct {
	TurnCost
	Agent      string
	Last       detect.SpanRef
	Start, End int64
	// Again is set when the turn was told of before, and Refused when RunGuard ended it.
	Again, Refused bool
}

// ToolUsed tells of a tool call once, for the tool's own record.
type ToolUsed struct {
	Tool       string
	Span       detect.SpanRef
	Start, End int64
	Failed     bool
}

// Charged adds a call to the budgets that its account fits, or with negative figures takes it back.
type Charged struct {
	Account *Account
	Span    detect.SpanRef
	Totals  pricing.Totals
}
