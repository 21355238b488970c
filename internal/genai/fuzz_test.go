package genai

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
)

// readEverywhere puts a text in every place that any dialect parses.
func readEverywhere(t *testing.T, text string) {
	kinds := []attrs{
		{"gen_ai.operation.name": "chat"}, {"gen_ai.operation.name": "execute_tool"}, {"gen_ai.operation.name": "invoke_agent"},
		{"openinference.span.kind": "LLM"}, {"openinference.span.kind": "TOOL"},
	}
	for _, d := range dialects {
		for _, kind := range kinds {
			span := spanOf()
			for _, names := range slices.Concat(slices.Collect(maps.Values(d.keys)), [][]string{{
				"gen_ai.input.messages", "gen_ai.tool.call.arguments", "gen_ai.tool.call.result", "input.value", "output.value",
			}}) {
				span.Attributes().PutStr(names[0], text)
			}
			span.Attributes().PutStr("gen_ai.prompt."+text[:min(len(text), 20)], "user")
			span.Attributes().Remove("gen_ai.operation.name")
			for key, value := range kind {
				span.Attributes().PutStr(key, value.(string))
			}
			raising(span, "ToolRetriesExceeded", text, text)
			scope := scopeOf(append(slices.Clone(d.scopes), "")[0], "2.82.0")
			// A second reading gets the first one's scratch space.
			first := readIn(scope, span)
			require.Equal(t, first, readIn(scope, span))
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range append(slices.Clone(rejectionTexts),
		"", "\xff\xfe", `"`, "999999.role", `{"messages": [[{"kwargs":{"content":"x"},"id":["HumanMessage"]}]]}`,
		`{"data":{"content":[{"text":"x", "id": "lc_1"}],"tool_call_id":"1"}}`, `{"langgraph_checkpoint_ns":"tools:1|model:2"}`,
		encode([]any{message("assistant", asks("1", "{}")), message("tool", answers("1", "Error: x"))}),
	) {
		f.Add(seed)
	}
	f.Fuzz(readEverywhere)
}

// Work that grew with the square of these sizes would not end.
func TestHostileSizes(t *testing.T) {
	const deep, big = 100_000, 16 << 20
	for _, text := range []string{
		strings.Repeat("[", deep) + strings.Repeat("]", deep),
		"[" + strings.Repeat(`{"kwargs":`, deep) + "1" + strings.Repeat("}", deep) + "]",
		strings.Repeat(`\"`, deep), strings.Repeat("}]", deep), strings.Repeat("\xff-0", deep), strings.Repeat("9", deep),
	} {
		readEverywhere(t, text)
	}
	text := strings.Repeat("a ", big/2) + "b"
	assert.NotZero(t, read(failing(toolSpan(text, text), "")).Tool.Outcome)
	assert.Len(t, read(chatAfterResult(text)).Quoted, 1)

	span := toolSpan(nil, nil)
	value := span.Attributes().PutEmpty("gen_ai.tool.call.arguments")
	for range deep {
		value = value.SetEmptySlice().AppendEmpty()
	}
	assert.Zero(t, read(span).Tool.Arguments)
}

// plainCanonical is the canonical form by way of encoding/json, which sorts keys.
func plainCanonical(value any) any {
	switch v := value.(type) {
	case string:
		return strings.TrimSpace(v)
	case []any:
		for i := range v {
			v[i] = plainCanonical(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = plainCanonical(v[key])
			if slices.Contains(volatileKeys, key) {
				delete(v, key)
			}
		}
	}
	return value
}

// inexact matches numbers that a float64 may not keep apart.
var inexact = regexp.MustCompile(`[0-9.]{15}|[0-9][eE]`)

// plainArguments decodes a container that the two readers must agree on: a
// float64 holds its numbers, no key comes twice and it is not too deep.
func plainArguments(text string) (value any, ok bool) {
	if !utf8.ValidString(text) || inexact.MatchString(text) || json.Unmarshal([]byte(text), &value) != nil {
		return nil, false
	}
	nesting := strings.Count(text, "[") + strings.Count(text, "{")
	_, isString := value.(string)
	return value, !isString && nesting < maxCanonicalDepth && strings.Count(text, ":") == strings.Count(encode(value), ":")
}

func FuzzCanonical(f *testing.F) {
	f.Add(`{"b": [1.50, " x "], "a": null, "nonce": 1}`, `{"a":null,"b":[1.5,"\u0078"]}`)
	f.Add(`{"a":{"b":1}}`, `{"b":{"a":1}}`)
	f.Add(`[[],[]]`, `[[[]]]`)
	f.Fuzz(func(t *testing.T, first, second string) {
		digest, otherDigest := argumentsOf(first), argumentsOf(second)
		value, ok := plainArguments(first)
		other, otherOK := plainArguments(second)
		if !ok || digest == 0 {
			return
		}
		if structured := pcommon.NewValueEmpty(); value != nil && structured.FromRaw(value) == nil {
			span := toolSpan(nil, nil)
			structured.CopyTo(span.Attributes().PutEmpty("gen_ai.tool.call.arguments"))
			assert.Equal(t, digest, read(span).Tool.Arguments)
		}
		plain := encode(plainCanonical(value))
		assert.Equal(t, digest, argumentsOf(plain))
		if otherOK {
			assert.Equal(t, plain == encode(plainCanonical(other)), digest == otherDigest)
		}
	})
}

func FuzzMask(f *testing.F) {
	f.Add("declined", "try later")
	f.Add("2026-03-01 x", "-é\xff")
	f.Fuzz(func(t *testing.T, before, after string) {
		digest := func(noise string) Digest { return new(scratch).digestError(before + " (" + noise + ") " + after) }
		if len(before) < maxMaskedBytes/2 {
			assert.Equal(t, digest("a0b7fa39-e2a6-e366-dc1d-6e5f7ff31ce2"), digest("2026-03-01T10:00:10Z"))
		}
		assert.NotEqual(t, digest("503"), digest("404"))
	})
}

func FuzzCharacters(f *testing.F) {
	f.Add(strings.Repeat("a", 63) + "é\xff")
	f.Fuzz(func(t *testing.T, text string) { assert.Equal(t, utf8.RuneCountInString(text), characters(text)) })
}
