package genai

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryLayoutQuotesTheSameCalls(t *testing.T) {
	const conventional = `[{"role":"user","parts":[{"type":"text","content":"go"}]},
		{"role":"assistant","parts":[{"type":"tool_call","id":"1","name":"a","arguments":{"q":1}},{"type":"tool_call","id":"2","name":"b","arguments":"{\"q\": 2}"}]},
		{"role":"tool","parts":[{"type":"tool_call_response","id":"1","response":"fine"}]},
		{"role":"tool","parts":[{"type":"tool_call_response","id":"2","result":"Error: no"}]}]`
	want := read(chat(attrs{"gen_ai.input.messages": conventional})).Quoted
	require.Len(t, want, 2)
	assert.Equal(t, read(toolSpan(`{"q":1}`, "fine", attrs{"gen_ai.tool.name": "a", "gen_ai.tool.call.id": "1"})).Tool, want[0])
	assert.NotZero(t, want[0].ID)
	assert.True(t, want[1].Failed)

	for name, set := range map[string]attrs{
		"structured": {"gen_ai.input.messages": decode(t, conventional)},
		"OpenAI": {"gen_ai.input.messages": `[{"role":"assistant","content":null,"tool_calls":[
			{"id":"2","type":"function","function":{"name":"b","arguments":"{\"q\":2}"}},{"id":"1","type":"function","function":{"name":"a","arguments":"{\"q\":1}"}}]},
			{"role":"tool","tool_call_id":"1","content":"fine"},{"role":"tool","tool_call_id":"2","content":"Error: no"}]`},
		"Anthropic": {"gen_ai.input.messages": `[{"role":"assistant","content":[
			{"type":"tool_use","id":"1","name":"a","input":{"q":1}},{"type":"tool_use","id":"2","name":"b","input":{"q":2}}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"1","content":"fine"},{"type":"tool_result","tool_use_id":"2","content":"Error: no","is_error":true}]}]`},
		"LiteLLM": {"gen_ai.input.messages": `[{"role":"assistant","parts":[{"type":"text","content":""}],"tool_calls":[
			{"id":"1","type":"function","function":{"name":"a","arguments":"{\"q\":1}"}},{"id":"2","type":"function","function":{"name":"b","arguments":"{\"q\":2}"}}]},
			{"role":"tool","parts":[{"type":"text","content":"fine"}],"tool_call_id":"1"},{"role":"tool","parts":[{"type":"text","content":"Error: no"}],"tool_call_id":"2"}]`},
		"flat, without ids": {
			"gen_ai.prompt.0.role": "user", "gen_ai.prompt.9.role": "assistant",
			"gen_ai.prompt.9.tool_calls.0.name": "a", "gen_ai.prompt.9.tool_calls.0.arguments": `{"q":1}`,
			"gen_ai.prompt.9.tool_calls.1.name": "b", "gen_ai.prompt.9.tool_calls.1.arguments": `{"q":2}`,
			"gen_ai.prompt.10.role": "tool", "gen_ai.prompt.10.content": "fine",
			"gen_ai.prompt.11.role": "tool", "gen_ai.prompt.11.content": "Error: no",
		},
	} {
		got := read(chat(set)).Quoted
		if name == "flat, without ids" {
			got[0].ID, got[1].ID = want[0].ID, want[1].ID
		}
		assert.Equal(t, want, got, name)
	}
}

func TestOnlyTheEndOfAHistoryCounts(t *testing.T) {
	rejected := []any{says("user", "go"), message("assistant", asks("1", nil)), message("tool", answers("1", fencedIssues))}
	assert.NotNil(t, read(chatAfter(rejected...)).Invalid)
	assert.Empty(t, read(chatAfter(rejected...)).Quoted)

	later := read(chatAfter(append(rejected, message("assistant", asks("2", nil)), message("tool", answers("2", "ok")))...))
	assert.Nil(t, later.Invalid)
	assert.Len(t, later.Quoted, 1)
	assert.Zero(t, later.Prompt)

	nextTurn := read(chatAfter(append(rejected, says("assistant", "done"), says("user", "go"))...))
	nextTurn.Reply = Reply{}
	assert.Equal(t, Fact{Kind: ModelCall, Prompt: read(chatAfter(says("system", "rules"), says("user", "go"))).Prompt}, nextTurn)
	assert.NotZero(t, nextTurn.Prompt)
	assert.NotEqual(t, nextTurn.Prompt, read(chatAfter(says("user", "stop"))).Prompt)
	assert.Zero(t, read(chatAfter(says("user", "[REDACTED]"))).Prompt)
	assert.Zero(t, read(chatAfter(message("user", attrs{"type": "text"}))).Prompt)
}

func TestACutHistorySaysNothing(t *testing.T) {
	whole := encode([]any{
		says("user", "go"), message("assistant", asks("1", []any{attrs{}})), message("tool", answers("1", fencedIssues)), says("assistant", "}]"),
	})
	for n := range len(whole) {
		assert.Equal(t, Fact{Kind: ModelCall}, read(chat(attrs{"gen_ai.input.messages": whole[:n]})), whole[:n])
	}
	flat := chat(attrs{"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": "go"})
	assert.NotZero(t, read(flat).Prompt)
	flat.SetDroppedAttributesCount(1)
	assert.Zero(t, read(flat).Prompt)
}

func TestFactsOutliveTheNextSpan(t *testing.T) {
	history := func(name string) attrs {
		return attrs{"gen_ai.input.messages": []any{message("assistant", attrs{"type": "tool_call", "name": name}), says("tool", "ok")}}
	}
	first := read(chat(history("first")))
	read(chat(history("other")))
	assert.Equal(t, "first", first.Quoted[0].Name)
}

func TestAskedForTools(t *testing.T) {
	for _, reasons := range []any{[]any{"tool_calls"}, []any{"stop", "tool-calls"}, `["tool_use"]`, "function_call"} {
		assert.True(t, read(chat(attrs{"gen_ai.response.finish_reasons": reasons})).AskedForTools, reasons)
	}
	reply := []any{message("assistant", attrs{"type": "tool_call", "name": "search"})}
	assert.True(t, read(chat(attrs{"gen_ai.response.finish_reasons": []any{"stop"}, "gen_ai.output.messages": reply})).AskedForTools)
	assert.False(t, read(chat(attrs{"gen_ai.output.messages": encode([]any{says("assistant", encode(reply))})})).AskedForTools)
}

// FuzzHistory checks the backward reader against what encoding/json wrote.
func FuzzHistory(f *testing.F) {
	f.Add(`old "}] history\`, "lookup", `{"q":"x"}`, "fine")
	f.Add("", "lookup", strings.Repeat("/", 500), "fine")
	f.Add(strings.Repeat("old ", 200), "lookup", "{}", strings.Repeat("é", 500))
	f.Add(`"role":"assistant"`, `a"b`, `\\`, `{"error":"no \"}]"}`)
	f.Fuzz(func(t *testing.T, old, name, arguments, result string) {
		valid := func(text string) string { return decode(t, encode(text)).(string) }
		name, arguments, result = "t"+valid(name), valid(arguments), valid(result)
		tail := []any{
			message("assistant", attrs{"type": "tool_call", "id": "1", "name": name, "arguments": arguments}),
			message("tool", answers("1", result)),
		}
		got := read(chatAfter(slices.Concat([]any{says("user", old), message("tool", answers("1", old))}, tail)...))
		require.Equal(t, read(chatAfter(tail...)), got)
		if got.Invalid == nil && !strings.Contains(result, refusalCode) {
			require.Len(t, got.Quoted, 1)
			assert.Equal(t, name, got.Quoted[0].Name)
			// An attribute of just a limit's length counts as cut, but the same text inside a whole history does not.
			if own := read(toolSpan(arguments, nil)).Tool.Arguments; own != 0 || !isUsualLimit(characters(arguments)) {
				assert.Equal(t, own, got.Quoted[0].Arguments)
			}
		}
	})
}
