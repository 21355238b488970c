package formats

import (
	"cmp"
	"strings"

	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/provider"
)

// stepKind is as OpenInference spells it, whose dialect also knows LangChain's metadata.
type stepKind string

const (
	modelStep     stepKind = "LLM"
	embeddingStep stepKind = "EMBEDDING"
	toolStep      stepKind = "TOOL"
	agentStep     stepKind = "AGENT"
	otherStep     stepKind = "CHAIN"
)

// step is what Langfuse and MLflow both know of a span: a type, and the input and output of whatever function ran.
type step struct {
	kind            stepKind
	input, output   any
	session, user   string
	model, provider string
	usage           pricing.Usage
	cost            float64
	// metadata may be LangChain's.
	metadata record
}

// describe says it in attributes that the engine reads. Those that the span has of its own are better, and stay.
func (s *step) describe(span *looseSpan) *looseSpan {
	own := span.attributes
	result, failed, isToolMessage := toolMessage(s.output)
	if s.kind == "" && (isToolMessage || own.get("gen_ai.tool.name", "ai.toolCall.name", "tool.name") != nil) {
		s.kind = toolStep
	}
	if own.get("gen_ai.operation.name", "openinference.span.kind", "ai.operationId", "traceloop.span.kind") == nil {
		own["openinference.span.kind"] = string(cmp.Or(s.kind, otherStep))
	}
	own.fill("session.id", cmp.Or(s.session, s.metadata.text("thread_id")))
	own.fill("user.id", s.user)
	own.fill("metadata", textOf(s.metadata.only("lc_agent_name", "langgraph_node", "langgraph_checkpoint_ns", "ls_integration")))
	switch s.kind {
	case toolStep:
		own.fill("gen_ai.tool.call.arguments", textOf(s.input))
		own.fill("gen_ai.tool.call.result", textOf(result))
		if failed {
			span.status = "ERROR"
		}
		return span
	case agentStep:
		own.fill("agent.name", span.name)
	case modelStep:
		// In a graph the engine would count on tool spans, which older SDKs do not mark.
		delete(own, "metadata")
		s.describeCall(own)
	default:
	}
	s.describeUsage(own)
	return span
}

func (s *step) describeCall(own record) {
	reply := recordOf(s.output)
	s.model = cmp.Or(s.model, reply.text("model"), recordOf(s.input).text("model"), s.metadata.text("ls_model_name"))
	if s.usage == (pricing.Usage{}) {
		raw, _ := provider.ReadUsage(cmp.Or(reply.text("usage", "usageMetadata"), reply.record("llmOutput").text("tokenUsage", "usage")))
		s.usage = raw.Total()
	}
	if messages := inputMessages(s.input); len(messages) > 0 {
		own.fill("gen_ai.input.messages", textOf(messages))
	}
	if s.output != nil {
		said, finish := outputMessage(s.output)
		own.fill("gen_ai.output.messages", textOf([]message{said}))
		own.fill("gen_ai.response.finish_reasons", finish)
	}
}

func (s *step) describeUsage(own record) {
	own.fill("llm.model_name", s.model)
	own.fill("llm.provider", cmp.Or(s.provider, s.metadata.text("ls_provider")))
	if s.cost > 0 {
		own.fill("llm.cost.total", s.cost)
	}
	counted := false
	for name := range own {
		switch isCount := strings.Contains(name, ".usage.") && strings.Contains(strings.ToLower(name), "tokens") || strings.HasPrefix(name, "llm.token_count."); {
		case isCount && own.number(name) > 0:
			counted = true
		case isCount:
			delete(own, name) // Langfuse has stored some as OTLP's JSON.
		}
	}
	if !counted && s.usage != (pricing.Usage{}) {
		own["gen_ai.usage.input_tokens"], own["gen_ai.usage.output_tokens"] = s.usage.Input, s.usage.Output
		own["gen_ai.usage.cache_read.input_tokens"], own["gen_ai.usage.cache_creation.input_tokens"] = s.usage.CacheRead, s.usage.CacheWrite
		own["anthropic.usage.cache_creation.ephemeral_1h_input_tokens"] = s.usage.CacheWriteHour
	}
}

// fill sets a member that is not set, unless the value is empty.
func (r record) fill(name string, value any) {
	if r[name] == nil && value != "" {
		r[name] = value
	}
}

// only returns the named members, or nil if there are none.
func (r record) only(names ...string) any {
	some := record{}
	for _, name := range names {
		some.fill(name, r.text(name))
	}
	if len(some) == 0 {
		return nil
	}
	return some
}

// toolMessage takes a result out of LangChain's message, whose ids would make each one differ.
func toolMessage(output any) (result any, failed, ok bool) {
	outer := recordOf(output)
	for _, m := range [...]record{outer, outer.record("kwargs")} {
		if m["tool_call_id"] != nil && m["content"] != nil {
			return m["content"], m.text("status") == "error", true
		}
	}
	return output, false, false
}
