package hooks

import (
	"encoding/binary"
	"fmt"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/provider"
)

const maxCalls = provider.MaxCalls

// step is one reply of the model and the tool calls that it asked for. It is empty without calls.
type step struct {
	// id is the same each time that the step is told of, so that a hook which is sent again counts once.
	id         key
	start, end time.Time
	// heard digests what the user said just before the reply, or is zero.
	heard key
	calls []call
}

type call struct {
	id, tool, arguments, result string
	start, end                  time.Time
	failed, cancelled           bool
}

// Spans returns the event's step, which may be nothing. A run is a trace, and its own span never comes.
func (e *Event) Spans() ptrace.Traces {
	traces := ptrace.NewTraces()
	group := traces.ResourceSpans().AppendEmpty()
	group.Resource().Attributes().PutStr("service.name", e.Service)
	if len(e.step.calls) == 0 {
		return traces
	}
	scoped := group.ScopeSpans().AppendEmpty()
	scoped.Scope().SetName(genai.HookScope)
	add := func(operation string, id key, start, end time.Time) ptrace.Span {
		span := scoped.Spans().AppendEmpty()
		span.SetName(operation)
		span.SetTraceID(traceID(e.run))
		span.SetParentSpanID(spanID(e.run))
		span.SetSpanID(spanID(id))
		span.SetStartTimestamp(pcommon.NewTimestampFromTime(start))
		span.SetEndTimestamp(pcommon.NewTimestampFromTime(end))
		span.Attributes().PutStr("gen_ai.operation.name", operation)
		span.Attributes().PutStr(SessionKey(e.guessed), e.Session)
		return span
	}
	e.step.describe(add("chat", e.step.id, e.step.start, e.step.end))
	for i, c := range e.step.calls {
		c.describe(add("execute_tool", e.step.id.with(fmt.Sprint(i)), c.start, c.end))
	}
	return traces
}

func (s *step) describe(span ptrace.Span) {
	span.Attributes().PutStr("gen_ai.response.finish_reasons", "tool_calls")
	messages := `[{"role":"assistant","content":""}]`
	if s.heard != 0 {
		// The engine only compares prompts, so a digest does for the words.
		messages = fmt.Sprintf(`[{"role":"user","content":"%s"}]`, provider.Digest(s.heard))
	}
	span.Attributes().PutStr("gen_ai.input.messages", messages)
}

// SessionKey returns the attribute for a session's id. A guessed one gives way to any that the app's own spans have.
func SessionKey(guessed bool) string {
	if guessed {
		return genai.GuessedSessionKey
	}
	return "runguard.session.id"
}

func (c *call) describe(span ptrace.Span) {
	attributes := span.Attributes()
	attributes.PutStr("gen_ai.tool.name", c.tool)
	attributes.PutStr("gen_ai.tool.call.id", c.id)
	attributes.PutStr("gen_ai.tool.call.arguments", c.arguments)
	attributes.PutStr("gen_ai.tool.call.result", c.result)
	if c.failed {
		span.Status().SetCode(ptrace.StatusCodeError)
	}
	if c.cancelled {
		attributes.PutStr("error.type", "CancelledError")
	}
}

func spanID(k key) (id pcommon.SpanID) {
	binary.BigEndian.PutUint64(id[:], uint64(k))
	return id
}

func traceID(run key) (id pcommon.TraceID) {
	binary.BigEndian.PutUint64(id[:8], uint64(run))
	binary.BigEndian.PutUint64(id[8:], uint64(run.with("trace")))
	return id
}
