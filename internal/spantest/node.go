// Package spantest builds GenAI traces for tests. A trace is written as a tree,
// and an App gives it ids and times:
//
//	app := spantest.NewApp("support", start)
//	spans := app.Trace(Agent("triage",
//		Chat(100, 20).Prompt("Where is my order?").AsksForTool(),
//		Tool("search", `{"order": 7}`, "shipped"),
//		Chat(150, 30),
//	).Session("s1"))
package spantest

import (
	"encoding/json"
	"maps"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// Model is the model of every Chat. No price table knows it.
const Model = "test-model"

// Node is a span with everything beneath it. Its methods return changed copies.
type Node struct {
	// name is empty for a node that only arranges its children.
	name       string
	attributes map[string]any
	children   []Node
	// duration is the span's own time, spent after its children's.
	duration time.Duration
	parallel bool
	open     bool
	failed   bool
	message  string
	kind     ptrace.SpanKind
	service  string
	scope    string
	dropped  uint32
}

// Span is an ordinary span, such as an HTTP request or a workflow step. Children run one after another.
func Span(name string, children ...Node) Node {
	return Node{name: name, children: children, duration: time.Millisecond, kind: ptrace.SpanKindInternal}
}

func operation(name, subject string, children []Node) Node {
	return Span(name+" "+subject, children...).With("gen_ai.operation.name", name)
}

// Agent is one run of an agent.
func Agent(name string, children ...Node) Node {
	return operation("invoke_agent", name, children).With("gen_ai.agent.name", name)
}

// Chat is a model call that takes a second.
func Chat(inputTokens, outputTokens int) Node {
	return operation("chat", Model, nil).With("gen_ai.request.model", Model).Usage(inputTokens, outputTokens).Lasting(time.Second)
}

// Tool is a tool call that takes 100 ms. Empty arguments or an empty result are not recorded.
func Tool(name, arguments, result string) Node {
	n := operation("execute_tool", name, nil).With("gen_ai.tool.name", name).Lasting(100 * time.Millisecond)
	if arguments != "" {
		n = n.With("gen_ai.tool.call.arguments", arguments)
	}
	if result != "" {
		n = n.With("gen_ai.tool.call.result", result)
	}
	return n
}

// Delegate is a model call, and the tool call in which it has the callee do the work.
func Delegate(callee Node) Node {
	return Sequence(Chat(100, 10).AsksForTool(), Tool("delegate", "", "").Over(callee))
}

// Sequence runs nodes one after another, with no span of its own.
func Sequence(nodes ...Node) Node { return Node{children: nodes} }

// Parallel starts nodes together, with no span of its own.
func Parallel(nodes ...Node) Node { return Node{children: nodes, parallel: true} }

// Pause lets time pass.
func Pause(d time.Duration) Node { return Node{duration: d} }

// Times is a Sequence of n copies of nodes.
func Times(n int, nodes ...Node) Node {
	return Each(n, func(int) Node { return Sequence(nodes...) })
}

// Each is a Sequence of node(0) to node(n-1).
func Each(n int, node func(i int) Node) Node {
	nodes := make([]Node, n)
	for i := range nodes {
		nodes[i] = node(i)
	}
	return Sequence(nodes...)
}

// With sets an attribute to anything that pcommon.Value.FromRaw takes, or with nil removes it.
func (n Node) With(key string, value any) Node {
	attributes := make(map[string]any, len(n.attributes)+1)
	maps.Copy(attributes, n.attributes)
	attributes[key] = value
	if value == nil {
		delete(attributes, key)
	}
	n.attributes = attributes
	return n
}

// Session sets session.id.
func (n Node) Session(id string) Node { return n.With("session.id", id) }

// Conversation sets gen_ai.conversation.id, which ranks below session.id.
func (n Node) Conversation(id string) Node { return n.With("gen_ai.conversation.id", id) }

// Usage sets the token counts.
func (n Node) Usage(inputTokens, outputTokens int) Node {
	return n.With("gen_ai.usage.input_tokens", inputTokens).With("gen_ai.usage.output_tokens", outputTokens)
}

// Costing sets the span's own cost attribute.
func (n Node) Costing(usd float64) Node { return n.With("gen_ai.usage.cost", usd) }

// AsksForTool makes a model call's reply a request for a tool.
func (n Node) AsksForTool() Node {
	return n.With("gen_ai.response.finish_reasons", []any{"tool_calls"})
}

// Prompt makes the user's text a model call's input.
func (n Node) Prompt(text string) Node { return n.input(says("user", text)) }

// Saying makes the text a model call's reply.
func (n Node) Saying(text string) Node {
	return n.With("gen_ai.output.messages", encode([]any{says("assistant", text)}))
}

// Calling makes a model call's reply a call of the tool.
func (n Node) Calling(id, tool, arguments string) Node {
	call := map[string]any{"type": "tool_call", "id": id, "name": tool, "arguments": arguments}
	return n.With("gen_ai.output.messages", encode([]any{message("assistant", call)}))
}

// Hearing makes a tool's result all of a model call's input, as when the provider keeps the history.
func (n Node) Hearing(id, result string) Node {
	return n.input(message("tool", map[string]any{"type": "tool_call_response", "id": id, "response": result}))
}

// Retrying makes a model call the retry of a reply that got these fields wrong, in Pydantic AI's words.
func (n Node) Retrying(fields ...string) Node {
	issues := make([]any, len(fields))
	for i, field := range fields {
		issues[i] = map[string]any{"type": "missing", "loc": []string{field}, "msg": "Field required"}
	}
	return n.input(says("assistant", "{}"), says("user", "Validation feedback:\n```json\n"+encode(issues)+"\n```"))
}

// Quoting ends a model call's input with a tool call and its result, as plain model clients record them.
func (n Node) Quoting(tool, arguments, result string) Node {
	return n.input(
		message("assistant", map[string]any{"type": "tool_call", "id": "call", "name": tool, "arguments": arguments}),
		message("tool", map[string]any{"type": "tool_call_response", "id": "call", "response": result}),
	)
}

func (n Node) input(messages ...any) Node { return n.With("gen_ai.input.messages", encode(messages)) }

func says(role, text string) any {
	return message(role, map[string]any{"type": "text", "content": text})
}

func message(role string, part any) any { return map[string]any{"role": role, "parts": []any{part}} }

func encode(value any) string {
	data, err := json.Marshal(value)
	must(err)
	return string(data)
}

// Failing gives the span the status ERROR with this message.
func (n Node) Failing(message string) Node {
	n.failed, n.message = true, message
	return n
}

// Over replaces the span's children.
func (n Node) Over(children ...Node) Node {
	n.children = children
	return n
}

// Lasting sets the time that the span takes beyond that of its children.
func (n Node) Lasting(d time.Duration) Node {
	n.duration = d
	return n
}

// Unfinished leaves the span out, with all above it, as they have not ended. Its children are exported.
func (n Node) Unfinished() Node {
	n.open = true
	return n
}

// Client makes the span the calling side of a remote call.
func (n Node) Client() Node {
	n.kind = ptrace.SpanKindClient
	return n
}

// In moves the span and all beneath it to another service.
func (n Node) In(service string) Node {
	n.service = service
	return n
}

// By gives the span an instrumentation scope other than the app's.
func (n Node) By(scope string) Node {
	n.scope = scope
	return n
}

// Dropping says that the SDK had no room for so many of the span's attributes.
func (n Node) Dropping(attributes uint32) Node {
	n.dropped = attributes
	return n
}

// must fails on a mistake in a test's own input.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
