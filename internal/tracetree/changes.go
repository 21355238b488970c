package tracetree

import (
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// Change is one thing that a tree has learnt. A record, or two sessions that spans move between,
// must get a tree's changes in order, and before the tree is given more spans.
type Change struct {
	// What points to one of the types below, to one of detect's events, or to an entry of the ledger.
	What any
	// Session is whose it is.
	Session *Key
	// Time is the end of the span that brought it, and never falls within one tree's batch.
	Time int64
	Tree *Tree
	// Origin is that span's, and may be nil.
	Origin *Origin
}

// Seen says that a session has spans in the trace. It comes before their money.
type Seen struct {
	Context
	// Last is the span that ended last, at End.
	Last   detect.SpanRef
	End    int64
	Limits *genai.Limits
	// ToolCalls is how many more there are. A correction may make it negative.
	ToolCalls int64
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
	// Seen has all their tool calls.
	Seen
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
