package detect

import (
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// maxReplyCalls bounds the calls that are kept for one reply.
const maxReplyCalls = 32

// Reply is a model call, with the tool calls that it led to.
type Reply struct {
	Span       SpanRef
	Start, End int64
	Cost       pricing.Nanos
	// Run is that of its calls, or zero.
	Run   uint64
	Heard genai.Fingerprint
	// Text is set if what it said in words was recorded. It is never changed.
	Text  *Text
	Calls []ReplyCall
	// Target is its call and new input without the id that they share, or zero.
	Target genai.Mark
	// Wrapping is its input without the words of the reply before, or zero.
	Wrapping genai.Mark

	AskedForTools bool
	// Prompted is set when a user's message was the newest input.
	Prompted bool
	// Withheld is set when some of what it heard was not recorded.
	Withheld bool
	// Failed is set when the provider refused it.
	Failed bool
	// Implied is set when it has no span, and is known only from its call.
	Implied bool
}

// Text is a reply in words and the input that it answers.
type Text struct {
	Said, CutAt genai.Mark
	Inputs      genai.Inputs
	Words       genai.Sketch
	// SaidSum and InputSum are as in a genai.Reply.
	SaidSum, InputSum uint32
}

// IsReply is false for a model call that was stopped from this side, which says nothing of the agent.
func IsReply(fact *genai.Fact) bool { return !fact.Auxiliary && !fact.Refused && !fact.Reply.Cancelled }

// Describe fills in what a model call heard and said.
func (r *Reply) Describe(fact *genai.Fact) {
	heard := &fact.Reply
	r.Heard, r.Withheld, r.Failed = heard.Heard, heard.Withheld, fact.Failed
	r.AskedForTools, r.Prompted = fact.AskedForTools && heard.CutAt == 0, fact.Prompt != 0
	r.Target = heard.Target
	if heard.Said != 0 {
		r.Text = &Text{Said: heard.Said, CutAt: heard.CutAt, Inputs: heard.Inputs, Words: heard.Words, SaidSum: heard.SaidSum, InputSum: heard.InputSum}
	}
}

// Likeness is three ways to know a tool call again. Each is zero if what it needs was not recorded.
type Likeness struct {
	// Same covers the tool, its arguments and its result without the noise.
	Same genai.Mark
	// Near leaves out the order of the arguments' words, and the result's digits. Without a result it is the tool and its arguments.
	Near genai.Mark
	// Result covers the result alone, if that is more than an acknowledgement.
	Result genai.Mark
}

func (c *Call) likeness() Likeness {
	l := Likeness{Same: c.Same, Near: c.Near}
	if c.Long {
		l.Result = genai.Mark(c.Outcome) | 1
	}
	return l
}

// under returns the likeness of the same call made for a task.
func (l Likeness) under(task genai.Mark) Likeness {
	for _, mark := range [...]*genai.Mark{&l.Same, &l.Near, &l.Result} {
		if *mark != 0 {
			*mark = mark.With(task)
		}
	}
	return l
}

// ReplyCall is a tool call in a reply.
type ReplyCall struct {
	// Span and Quote tell it from other calls, as in a Call.
	Span  uint64
	Quote uint8
	Tool  string
	// Likeness is under the task of its run.
	Likeness
	Failed bool
	Says   genai.Says
	// End is zero for a call that is known only from messages.
	End int64
}

// isUnseen reports whether a call's arguments were recorded, and its result was not.
func (l Likeness) isUnseen() bool { return l.Same == 0 && l.Near != 0 }

// AddUnanswered takes the calls that the reply asked for as answered by the results that it heard.
func (r *Reply) AddUnanswered(asked, heard []genai.Tool) {
	for i := range asked[:min(len(asked), maxReplyCalls)] {
		var call Call
		call.Describe(new(genai.Join(asked[i], heard[min(i, len(heard)-1)])))
		r.Calls = append(r.Calls, ReplyCall{Tool: call.Tool, Likeness: call.likeness(), Failed: call.Failed, Says: call.Says})
	}
}
