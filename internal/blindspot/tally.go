package blindspot

import (
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// tally counts what one session's spans have and lack.
type tally struct {
	runs, meteredRuns, namingAgent, modelCalls int64
	// replies are the model calls that have answered. unseenRequests asked for tools and have no messages.
	replies, withoutMessages, unseenRequests int64
	// answers are the replies with messages that ask for no tool.
	answers, withoutText int64

	toolCalls, quotedCalls, withoutArguments, withoutResult int64

	// hookedCalls are the tool calls that hooks told of, content and all. hooked is set if hooks make up for the spans.
	hookedCalls int64
	hooked      bool
	// serviceHasModelCalls matters to hooks, whose sessions may not be those of the spans.
	serviceHasModelCalls bool
}

// add takes in a span, and reports whether it lacks content. It is not counted if another span has told of the same call.
func (t *tally) add(fact *genai.Fact, counted bool) (bare bool) {
	if fact.Hooked {
		t.hookedCalls += count(fact.Kind == genai.ToolCall)
		t.hooked = true
		return false
	}
	t.namingAgent += count(fact.Agent != "" || fact.Depth > 0)
	switch {
	case fact.Kind == genai.Run:
		t.runs++
		t.meteredRuns += count(fact.Usage != pricing.Usage{} || fact.Cost != 0)
	case fact.Kind == genai.ModelCall:
		return t.addModelCall(fact, counted)
	case fact.Kind == genai.ToolCall && counted:
		return t.addToolCall(fact)
	}
	return false
}

func (t *tally) addModelCall(fact *genai.Fact, counted bool) (bare bool) {
	t.modelCalls++
	t.quotedCalls += int64(len(fact.Quoted) + len(fact.Answered))
	// Dropped attributes explain whatever else a call lacks.
	if fact.Truncated || fact.Auxiliary || fact.Failed || !counted && (fact.Presumed || !fact.HasInput) {
		return false
	}
	t.replies++
	switch {
	case !fact.HasInput:
		t.withoutMessages++
		t.unseenRequests += count(fact.AskedForTools)
	case !fact.AskedForTools:
		t.answers++
		t.withoutText += count(fact.Reply.Said == 0)
	}
	return !fact.HasInput
}

func (t *tally) addToolCall(fact *genai.Fact) (bare bool) {
	t.toolCalls++
	switch {
	case fact.Invalid != nil:
		return false
	case fact.Tool.Arguments == 0:
		t.withoutArguments++
	case fact.Tool.Outcome == 0 && !fact.Tool.Failed:
		t.withoutResult++
	default:
		return false
	}
	return true
}

// unjudged reports whether a loop would go unseen: most tool calls cannot be compared, or with none, most replies cannot.
func (t *tally) unjudged() bool {
	calls := max(t.toolCalls, t.quotedCalls, t.unseenRequests)
	whole := max(t.toolCalls-t.withoutArguments-t.withoutResult, t.quotedCalls)
	switch {
	case t.hooked:
		return false
	case calls > 0:
		return 2*whole < calls
	}
	return ifMost(t.withoutMessages+t.withoutText, t.replies) > 0
}
