package tracetree

import (
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// Change is one thing that a tree has learnt. A record, or two sessions that spans move between,
// must get a tree's changes in order, and before the tree is given more spans.
type Change struct {
	// What points to one of the types below, or to one of detect's events.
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
	Limits   *genai.Limits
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

// Moved says that spans which were taken for From's are this session's.
type Moved struct {
	From *Key
	// Spent is what they had given to From.
	Spent
	// Left is set when From has no span of the trace any more.
	Left bool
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
