package detect

import (
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// These are the events of a session. View.Take is given a pointer to one, but a TurnOver as it is.

// Called brings a run's new tool calls.
type Called struct {
	Agent string
	// Run is the run's recent calls, for reading only, and New the indexes of those that are news.
	Run []Call
	New []int
}

// CallEchoed takes back a tool call that turns out to be another one, seen twice.
type CallEchoed struct{ Span SpanRef }

// Replied brings a model call of the conversation, whether or not it failed.
type Replied struct {
	Reply
	Agent string
	// Task is that of its run if it heard a prompt, or zero.
	Task genai.Mark
}

// FailedValidation brings a streak of failed replies with news in it.
type FailedValidation struct {
	Agent    string
	Failures []Failure
	// RunStart is set for a run's first streak, which may follow on from the agent's run before.
	RunStart int64
}

// Nested tells how deep a run is. Time is zero if that was learnt from its ancestors.
type Nested struct {
	Agent string
	Span  SpanRef
	Time  int64
	Nesting
}

// RunEnded is how a run ended.
type RunEnded struct {
	Agent      string
	Span       SpanRef
	Start, End int64
	// Failures is the streak that the run died of, if it did. It is never changed.
	Failures []Failure
	// Continues is set when that streak was the run's first, and so follows on from the run before.
	Continues bool
	// Recovered is set when the run failed validation and ended well after all.
	Recovered bool
}

// TurnChanged adds to the cost of a finished turn, or with negative figures takes from it.
type TurnChanged struct {
	// Turn stands for the turn, and Last is its last span.
	Turn, Last SpanRef
	Agent      string
	End        int64
	Cost       pricing.Nanos
	Calls      int32
	// Corrects is set when the turn was told of before. It is judged at TurnsCorrected, since the next change may undo it.
	Corrects bool
}

// TurnsCorrected ends a batch that has changed some turns.
type TurnsCorrected struct{}

// TurnOver says that a turn has ended in this session, so its spans are not likely to move.
type TurnOver struct{ Settings *Config }

// Superseded drops the calls and replies that another source is about to tell of again.
type Superseded struct {
	// Keeps is given the time at which one ended.
	Keeps func(end int64) bool
}

// Moved brings what another session remembers of spans that turn out to be this one's.
type Moved struct {
	From    *Memory
	Belongs func(SpanRef) bool
	// SkipsCall and SkipsReply pick those that this session knows from another source.
	SkipsCall  func(*Call) bool
	SkipsReply func(*Reply) bool
	// Tripped lists the detectors that have already tripped on these spans.
	Tripped []Detector
}
