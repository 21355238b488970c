package genai

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

var (
	testReader   = NewReader([]string{"runguard.session.id", "session.id", "gen_ai.conversation.id"})
	volatileKeys = []string{"request_id", "nonce"}
)

type attrs = map[string]any

// must fails on a mistake in a test's own input.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func spanOf(sets ...attrs) ptrace.Span {
	span := ptrace.NewSpan()
	for _, set := range sets {
		for key, value := range set {
			must(span.Attributes().PutEmpty(key).FromRaw(value))
		}
	}
	return span
}

func chat(more attrs) ptrace.Span { return spanOf(attrs{"gen_ai.operation.name": "chat"}, more) }

func agent(more attrs) ptrace.Span {
	return spanOf(attrs{"gen_ai.operation.name": "invoke_agent"}, more)
}

// toolSpan leaves out the arguments or the result if it is nil.
func toolSpan(arguments, result any, more ...attrs) ptrace.Span {
	set := attrs{"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "search"}
	if arguments != nil {
		set["gen_ai.tool.call.arguments"] = arguments
	}
	if result != nil {
		set["gen_ai.tool.call.result"] = result
	}
	return spanOf(append([]attrs{set}, more...)...)
}

func failing(span ptrace.Span, message string) ptrace.Span {
	span.Status().SetCode(ptrace.StatusCodeError)
	span.Status().SetMessage(message)
	return span
}

func raising(span ptrace.Span, kind, message, stack string) ptrace.Span {
	event := span.Events().AppendEmpty()
	event.SetName("exception")
	must(event.Attributes().FromRaw(attrs{"exception.type": kind, "exception.message": message, "exception.stacktrace": stack}))
	return failing(span, "")
}

func scopeOf(name, version string) Scope {
	scope := pcommon.NewInstrumentationScope()
	scope.SetName(name)
	scope.SetVersion(version)
	return testReader.Scope(scope)
}

func readWithBilling(scope Scope, span ptrace.Span) (fact Fact) {
	readInto(testReader, span, scope.WithVolatileKeys(volatileKeys), &fact)
	return fact
}

// readIn leaves out the billing, which depends on the size of the messages.
func readIn(scope Scope, span ptrace.Span) Fact {
	fact := readWithBilling(scope, span)
	fact.Billing = Billing{}
	return fact
}

func read(span ptrace.Span) Fact { return readIn(Scope{}, span) }

func encode(value any) string {
	data, err := json.Marshal(value)
	must(err)
	return string(data)
}

func decode(tb testing.TB, text string) (value any) {
	tb.Helper()
	require.NoError(tb, json.Unmarshal([]byte(text), &value))
	return value
}

func message(role string, parts ...any) any { return attrs{"role": role, "parts": parts} }
func says(role, text string) any            { return message(role, attrs{"type": "text", "content": text}) }

func asks(id string, arguments any) any {
	return attrs{"type": "tool_call", "id": id, "name": "search", "arguments": arguments}
}

func answers(id string, result any) any {
	return attrs{"type": "tool_call_response", "id": id, "name": "search", "response": result}
}

func chatAfter(messages ...any) ptrace.Span {
	return chat(attrs{"gen_ai.input.messages": encode(messages)})
}

// chatAfterResult is a model call whose input ends in one tool's result.
func chatAfterResult(result any) ptrace.Span {
	return chatAfter(says("user", "go"), message("assistant", asks("1", attrs{"q": "x"})), message("tool", answers("1", result)))
}

// readInto gives even a plain span a fact.
func readInto(r *Reader, span ptrace.Span, scope Scope, fact *Fact) {
	if session, more := r.Read(span, &scope, fact); !more {
		*fact = Fact{Session: session}
	}
}
