// Package genai turns a span into a small typed fact. No other package knows a
// framework's attribute names.
package genai

import (
	"github.com/zeebo/xxh3"

	"github.com/otel-runguard/runguard/internal/pricing"
)

// Kind says what a span stands for.
type Kind uint8

const (
	// Other is an ordinary or wrapper span. It matters only as a link in the
	// tree and for its session key.
	Other Kind = iota
	// Run is one agent invocation.
	Run
	// ModelCall is one request to a model.
	ModelCall
	// ToolCall is one execution of a tool.
	ToolCall
	// ValidationReport is a client's word that the latest reply failed validation.
	ValidationReport
	// Ignored is a span that is not even a link: a trip span, or a placeholder
	// for a span that has not ended.
	Ignored
)

// Digest is a fixed-seed hash of content. Zero means that none was recorded.
type Digest uint64

// ConversationKey holds a session id that a framework may have made up, as for each sub-agent.
const ConversationKey = "gen_ai.conversation.id"

// SessionKey is a session id found on a span or resource.
type SessionKey struct {
	// ID is empty when there is none.
	ID string
	// Rank is the key's place among the configured keys, then the dialects'
	// own. Lower is better.
	Rank uint8
}

// Fact is what one span says. Its strings may point into the span, so whoever
// keeps one clones it. Its slices do not.
type Fact struct {
	Kind Kind
	// Failed is set when the span ended in an error.
	Failed bool
	// Refused is set when that error was RunGuard's own refusal.
	Refused bool
	// Remote marks the client side of a call to an agent.
	Remote bool
	// Gated marks a span that its app also posts to the gate.
	Gated bool
	// Hooked marks a span that the gate made from a program's hook.
	Hooked bool
	// Proxied marks a call as the proxy saw it, and GuessedSession one whose session the proxy made up.
	Proxied, GuessedSession bool
	// Malformed is set when a value that RunGuard reads was unusable. The rest
	// of the fact still holds.
	Malformed bool
	// Auxiliary marks a model call that is not a reply in the conversation,
	// such as an embedding. It costs money and feeds no other detector.
	Auxiliary bool

	Session SessionKey
	// CallID digests the id under which the gate holds money for the call, or is zero.
	CallID Digest
	// Agent names the run, or the run that a call belongs to, when the span says.
	Agent string
	// Depth is the run's nesting depth when the span reports it, else zero.
	Depth int
	// Limits are the app's own, tighter limits.
	Limits Limits

	// Provider, Model, Usage and Cost describe a model call, or a run's own totals.
	Provider, Model string
	Usage           pricing.Usage
	// Cost is the span's own cost attribute, or zero.
	Cost pricing.Nanos
	Billing

	// AskedForTools is set when a model's reply asks for a tool.
	AskedForTools bool
	// Prompt digests the user's message when it is the newest input of a model
	// call, which is so for the first call of a run.
	Prompt Digest
	// Quoted are the tool calls whose results are new in a model call's input.
	// Dialects that always give a tool its own span leave it empty.
	Quoted []Tool
	// Asked and Answered are the halves of tool calls, for when the provider keeps
	// the history: the calls in this reply, and the results in this input that
	// answer an earlier one. Join makes a whole call of two with the same ID.
	Asked, Answered []Tool
	// Reply is what a model call heard and said.
	Reply Reply

	// Tool describes a tool call.
	Tool Tool

	// Invalid is a validation failure: on a model call, that of the reply
	// before it; on a tool call, that of its arguments; on a run, the one that
	// ended it. A tool call that has one is in no Quoted list.
	Invalid *Validation
}

// Tool is one tool call, reduced to digests.
type Tool struct {
	Name string
	// ID digests the id that the model gave the call, or is zero.
	ID Digest
	// Arguments digests the canonical arguments. It is zero when they were not
	// recorded, were redacted or were cut short.
	Arguments Digest
	// Outcome digests a success's result as bytes, or a failure's masked error
	// text. It is zero when that was not recorded, was redacted or was cut short.
	Outcome Digest
	// Result is the outcome again, in the looser forms that no_progress compares.
	Result Fingerprint
	// Wording digests the words of the arguments, whatever their order.
	Wording Mark
	// Long is set when the result is too long to be a mere acknowledgement.
	Long   bool
	Says   Says
	Failed bool
	// OnlyStatus is set when a failure says nothing but a command's exit status.
	OnlyStatus bool
	// Cancelled is set when the call failed because its caller gave it up, which says nothing of the tool.
	Cancelled bool
	// Words sketches the arguments of a failed call.
	Words *Words
}

// Join returns the call that was asked for, with its answer.
func Join(asked, answered Tool) Tool {
	answered.Name, answered.Arguments, answered.Wording = asked.Name, asked.Arguments, asked.Wording
	return answered
}

// Mark is a short digest, for what is remembered in numbers. Zero means none.
type Mark uint32

// MarkOf returns a name's mark.
func MarkOf(name string) Mark { return markOf(xxh3.HashString(name)) }

// With returns the mark of the two together.
func (m Mark) With(other Mark) Mark { return markOf(chain(uint64(m), uint64(other))) }

// Inputs is the marks of some messages, followed by zeros.
type Inputs [maxInputs]Mark

// Fingerprint is a text without its noise.
type Fingerprint struct {
	// Masked leaves out ids, timestamps and durations, and Digitless every number as well.
	Masked, Digitless Mark
}

// Reply is what a model call heard and said. RunGuard's own warnings are left out.
type Reply struct {
	// Heard is the new input, apart from tool results. It is zero when there is none.
	Heard Fingerprint
	// Withheld is set when some of that input was not recorded.
	Withheld bool
	// Cancelled is set when the call failed because its caller gave it up.
	Cancelled bool

	// Said digests the text of a reply that asked for no tool, or was cut off.
	// It and Inputs are zero unless both the input and the reply were recorded.
	Said Mark
	// Inputs digests the instructions, the first message and the newest ones, each as Said would.
	Inputs Inputs
	// CutAt is set when the reply ran into the output limit. It tells one prompt from a longer one.
	CutAt Mark
	// SaidSum adds up the hashes of the words that were said, and InputSum those of the input. So if the input wraps
	// an earlier reply, the difference stands for the wrapping. InputSum is zero if no new message is of a reply's size.
	SaidSum, InputSum uint32
	// Target is set if the reply's one call names an id from its new input. It digests both, without that id.
	Target Mark

	// Words sketches what was said, or else the arguments of the tools that were asked for.
	Words Sketch
	// Task sketches the prompt of a reply that asked for tools, if the prompt is its newest input.
	Task Sketch
}

// Words is the smallest hashes of a text's distinct word tokens, in ascending order. It is never changed.
type Words []uint32

// Bytes returns about how much memory the words, which may be nil, keep alive.
func (w *Words) Bytes() int {
	if w == nil {
		return 0
	}
	return 24 + 4*len(*w)
}

// Validation is the field paths that one reply got wrong. It is never changed.
type Validation struct {
	// Fields is sorted, distinct and bounded. It holds RootField when no field was named.
	Fields []string
	// Count is how many distinct paths there were, including those that Fields has no room for.
	Count int
	// Blind is set when content capture was off, so that Fields holds only
	// RootField and says nothing about progress.
	Blind bool
	// Tool is set if it was that tool's arguments that failed.
	Tool string
}

// Bytes returns about how much memory v keeps alive.
func (v *Validation) Bytes() int {
	bytes := 64 + len(v.Tool)
	for _, field := range v.Fields {
		bytes += 24 + len(field)
	}
	return bytes
}

// RootField stands for a failure that names no field.
const RootField = "(root)"

// Limits are the runguard.limit.* attributes. Zero means not set.
type Limits struct {
	Budget             pricing.Nanos
	CostDriftRatio     float64
	ValidationFailures int32
	ToolRepeats        int32
	MaxDepth           int32
}
