package genai

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/pricing"
)

func TestKinds(t *testing.T) {
	for operation, want := range map[string]Kind{
		"chat": ModelCall, "generate_content": ModelCall, "text_completion": ModelCall, "embeddings": ModelCall,
		"invoke_agent": Run, "execute_tool": ToolCall, "invoke_workflow": Other, "create_agent": Other, "agent_step": Other,
	} {
		fact := read(spanOf(attrs{"gen_ai.operation.name": operation}))
		assert.Equal(t, want, fact.Kind, operation)
		assert.Equal(t, operation == "embeddings", fact.Auxiliary, operation)
	}
	for name, want := range map[string]Kind{"runguard.trip": Ignored, "runguard.validation": ValidationReport, "GET": Other} {
		span := spanOf()
		span.SetName(name)
		assert.Equal(t, want, read(span).Kind, name)
	}
	assert.Equal(t, Fact{Kind: Ignored}, read(chat(attrs{"logfire.span_type": "pending_span", "session.id": "s"})))
	assert.Equal(t, Fact{}, read(failing(toolSpan("{}", nil, attrs{"pydantic_ai.tool.deferral.name": "ApprovalRequired"}), "")))

	client := agent(nil)
	client.SetKind(ptrace.SpanKindClient)
	client.SetName("invoke_agent billing")
	assert.Equal(t, Fact{Kind: Run, Remote: true, Agent: "billing"}, read(client))
}

func TestReadOverwritesTheFact(t *testing.T) {
	fact := read(failing(toolSpan("{}", "no"), ""))
	_, more := testReader.Read(ordinarySpan(), &Scope{}, &fact)
	assert.False(t, more)
	_, more = testReader.Read(agent(attrs{"gen_ai.agent.name": "a"}), &Scope{}, &fact)
	assert.True(t, more)
	assert.Equal(t, Fact{Kind: Run, Agent: "a"}, fact)
}

func TestNoTwoDialectsClaimOneKey(t *testing.T) {
	seen := map[string]bool{}
	for _, d := range dialects {
		for _, names := range d.keys {
			for _, name := range names {
				assert.False(t, seen[name], name)
				seen[name] = true
			}
		}
	}
}

func TestSessionKeys(t *testing.T) {
	for _, c := range []struct {
		set  attrs
		want SessionKey
	}{
		{attrs{"gen_ai.conversation.id": "c", "session.id": "s"}, SessionKey{"s", 1}},
		{attrs{"gen_ai.conversation.id": "c", "session.id": ""}, SessionKey{"c", 2}},
		{attrs{"gen_ai.conversation.id": "c", "session.id": "[Scrubbed due to 'session']"}, SessionKey{"c", 2}},
		{attrs{"gen_ai.conversation.id": "c", "ai.telemetry.metadata.sessionId": "v"}, SessionKey{"c", 2}},
		{attrs{"session.id": 42}, SessionKey{"42", 1}},
		{attrs{"user.id": "u", "": "x"}, SessionKey{}},
	} {
		span, resource := spanOf(c.set), pcommon.NewResource()
		span.Attributes().CopyTo(resource.Attributes())
		assert.Equal(t, c.want, read(span).Session)
		assert.Equal(t, c.want, testReader.Resource(resource))
	}
	subAgent := attrs{"gen_ai.conversation.id": "own", "pydantic_ai.root_conversation_id": "root"}
	assert.Equal(t, SessionKey{"root", 2}, read(chat(subAgent)).Session)
	assert.Equal(t, SessionKey{"s", 1}, read(spanOf(subAgent, attrs{"session.id": "s"})).Session)

	var fact Fact
	readInto(NewReader([]string{"", "gen_ai.agent.name"}), agent(attrs{"gen_ai.agent.name": "a"}), Scope{}, &fact)
	assert.Equal(t, Fact{Kind: Run, Agent: "a", Session: SessionKey{"a", 1}}, fact, "a key may be a field too")
}

func usageOf(set attrs) Fact {
	prefixed := attrs{}
	for key, value := range set {
		prefixed["gen_ai.usage."+key] = value
	}
	return read(chat(prefixed))
}

func TestEachTokenCountsOnce(t *testing.T) {
	for _, c := range []struct {
		set  attrs
		want pricing.Usage
	}{
		{attrs{"prompt_tokens": "12", "completion_tokens": 3.0}, pricing.Usage{Input: 12, Output: 3}},
		{attrs{"input_tokens": 12, "prompt_tokens": 99}, pricing.Usage{Input: 12}},
		{attrs{"input_tokens": 130213, "cache_read.input_tokens": 128955, "cache_creation.input_tokens": 1253}, pricing.Usage{Input: 130213, CacheRead: 128955, CacheWrite: 1253}},
		{attrs{"input_tokens": 5, "cache_read_input_tokens": 128955, "cache_write.input_tokens": 1253}, pricing.Usage{Input: 130213, CacheRead: 128955, CacheWrite: 1253}},
		{attrs{"input_tokens": 5000, "cache_read.input_tokens": 1000, "output_tokens": 100, "total_tokens": 6100}, pricing.Usage{Input: 6000, Output: 100, CacheRead: 1000}},
		{attrs{"input_tokens": 5000, "cache_read.input_tokens": 1000, "output_tokens": 100, "total_tokens": 5100}, pricing.Usage{Input: 5000, Output: 100, CacheRead: 1000}},
		{attrs{"output_tokens": 3362, "reasoning.output_tokens": 3347}, pricing.Usage{Output: 3362}},
		{attrs{"output_tokens": 15, "reasoning_tokens": 3347}, pricing.Usage{Output: 3362}},
		{attrs{"input_tokens": 10, "output_tokens": 50, "reasoning_tokens": 20, "total_tokens": 80}, pricing.Usage{Input: 10, Output: 70}},
		{attrs{"total_tokens": 8}, pricing.Usage{Input: 8}},
	} {
		assert.Equal(t, Fact{Kind: ModelCall, Usage: c.want}, usageOf(c.set), c.set)
	}
	assert.Equal(t, pricing.Usage{Input: 7}, read(agent(attrs{"gen_ai.aggregated_usage.input_tokens": 7})).Usage)
	assert.Zero(t, readIn(scopeOf("strands.telemetry.tracer", ""), agent(attrs{"gen_ai.usage.input_tokens": 7})).Usage, "lifetime totals")
	assert.Equal(t, pricing.Nanos(400_000), read(chat(attrs{"operation.cost": 0.0004})).Cost)
	assert.Zero(t, read(chat(attrs{"source.cost_usd": 1.0})).Cost)
}

func TestBadFiguresAreMalformedAndIgnored(t *testing.T) {
	for _, bad := range []any{-1, math.NaN(), math.Inf(1), int64(1e15), "many", "NaN", true, []any{1}} {
		want := Fact{Kind: ModelCall, Malformed: true, Usage: pricing.Usage{Output: 3}}
		assert.Equal(t, want, usageOf(attrs{"input_tokens": bad, "output_tokens": 3}), bad)
		assert.Equal(t, want, usageOf(attrs{"cost": bad, "output_tokens": 3}), bad)
	}
}

func TestClientAttributes(t *testing.T) {
	assert.Equal(t,
		Fact{Gated: true, Depth: 2, Limits: Limits{Budget: 5e8, CostDriftRatio: 1.5, ValidationFailures: 2, ToolRepeats: 3, MaxDepth: 1}},
		read(spanOf(attrs{
			"runguard.gated": true, "runguard.depth": 2, "runguard.limit.budget_usd": 0.5, "runguard.limit.cost_drift_ratio": 1.5,
			"runguard.limit.validation_failures": 2, "runguard.limit.tool_repeats": "3", "runguard.limit.max_depth": 1,
		})))
	for key, value := range (attrs{
		"depth": -1, "limit.budget_usd": 0, "limit.cost_drift_ratio": 1, "limit.validation_failures": 1, "limit.tool_repeats": 2.5, "limit.max_depth": 0,
	}) {
		assert.Equal(t, Fact{Malformed: true}, read(spanOf(attrs{"runguard." + key: value})), key)
	}
}

func TestRefused(t *testing.T) {
	for name, c := range map[string]struct {
		span ptrace.Span
		want bool
	}{
		"exception":       {raising(agent(nil), "runguard.BreakerOpen", "", ""), true},
		"private module":  {raising(toolSpan("{}", nil), "runguard._errors.BreakerOpen", "stopped", ""), true},
		"status":          {failing(agent(nil), "BreakerOpen: budget"), true},
		"error.type":      {chat(attrs{"error.type": "BreakerOpen"}), true},
		"a wrapper":       {failing(spanOf(attrs{"session.id": "s"}), "BreakerOpen: budget"), true},
		"group":           {raising(agent(nil), "ExceptionGroup", "unhandled errors", "  +-+--- 1 ---\n    | runguard.BreakerOpen: budget\n"), true},
		"the gate's code": {failing(chat(nil), `403 {"code":"runguard_breaker_open"}`), true},
		"in a result":     {toolSpan("{}", "Error: 403 runguard_breaker_open"), true},
		"another library": {raising(agent(nil), "resilience.BreakerOpen", "", ""), false},
		"a longer name":   {failing(agent(nil), "CircuitBreakerOpen: db"), false},
		"a source line":   {raising(agent(nil), "ExceptionGroup", "", "    except BreakerOpen:\n"), false},
		"a success":       {toolSpan("{}", "the docs mention runguard_breaker_open"), false},
	} {
		assert.Equal(t, c.want, read(c.span).Refused, name)
	}
	assert.Empty(t, read(chatAfterResult("Error: 403 runguard_breaker_open")).Quoted)
}
