package provider

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/pricing"
)

type (
	usageTokens = pricing.Usage
	usageExtras = pricing.Extras
	usageMedia  = pricing.Media
)

var usageObjects = map[string]struct {
	text string
	want Usage
}{
	"Chat Completions": {
		`{"prompt_tokens":900,"completion_tokens":50,"total_tokens":950,"prompt_tokens_details":{"cached_tokens":800,"audio_tokens":30},
		"completion_tokens_details":{"reasoning_tokens":20,"audio_tokens":10}}`,
		Usage{Tokens: usageTokens{Input: 900, Output: 50, CacheRead: 800}, Extras: usageExtras{Audio: usageMedia{Input: 30, Output: 10}}},
	},
	"Responses": {
		`{"input_tokens":900,"output_tokens":50,"total_tokens":950,"input_tokens_details":{"cached_tokens":500,"cache_write_tokens":300,
		"cache_write_tokens_details":{"ttl_30m_tokens":100,"ttl_12h_tokens":200}},"output_tokens_details":{"reasoning_tokens":40}}`,
		Usage{Tokens: usageTokens{Input: 900, Output: 50, CacheRead: 500, CacheWrite: 300}, Extras: usageExtras{CacheWriteHalfDay: 200}},
	},
	"embeddings":   {`{"prompt_tokens":8,"total_tokens":8}`, Usage{Tokens: usageTokens{Input: 8}}},
	"only a total": {`{"total_tokens":8}`, Usage{Tokens: usageTokens{Input: 8}}},
	"Realtime": {
		`{"input_tokens":900,"output_tokens":50,"input_token_details":{"audio_tokens":300,"image_tokens":100,"cached_tokens":600,
		"cached_tokens_details":{"audio_tokens":200}},"output_token_details":{"audio_tokens":40}}`,
		Usage{
			Tokens: usageTokens{Input: 900, Output: 50, CacheRead: 600},
			Extras: usageExtras{Audio: usageMedia{Input: 300, Output: 40, CacheRead: 200}, Image: usageMedia{Input: 100}},
		},
	},
	"xAI's reasoning is beside its output": {
		`{"prompt_tokens":100,"completion_tokens":50,"total_tokens":170,"completion_tokens_details":{"reasoning_tokens":20}}`,
		Usage{Tokens: usageTokens{Input: 100, Output: 70}},
	},
	"Gemini in OpenAI's format": {`{"prompt_tokens":100,"completion_tokens":50,"total_tokens":450}`, Usage{Tokens: usageTokens{Input: 100, Output: 350}}},
	"DeepSeek": {
		`{"prompt_tokens":100,"completion_tokens":5,"prompt_cache_hit_tokens":64,"prompt_tokens_details":{"cached_tokens":null}}`,
		Usage{Tokens: usageTokens{Input: 100, Output: 5, CacheRead: 64}},
	},
	"OpenRouter": {
		`{"prompt_tokens":1,"cost":0.5,"is_byok":false,"cost_details":{"upstream_inference_cost":0.5}}`,
		Usage{Tokens: usageTokens{Input: 1}, Cost: pricing.FromUSD(0.5)},
	},
	"OpenRouter with the user's key": {
		`{"prompt_tokens":1,"cost":0.05,"is_byok":true,"cost_details":{"upstream_inference_cost":1}}`,
		Usage{Tokens: usageTokens{Input: 1}, Cost: pricing.FromUSD(1.05)},
	},
	"Perplexity": {`{"prompt_tokens":1,"cost":{"total_cost":0.012}}`, Usage{Tokens: usageTokens{Input: 1}, Cost: pricing.FromUSD(0.012)}},
	"Anthropic through LiteLLM": {
		`{"prompt_tokens":1000,"completion_tokens":5,"cache_read_input_tokens":300,"cache_creation_input_tokens":200}`,
		Usage{Tokens: usageTokens{Input: 1000, Output: 5, CacheRead: 300, CacheWrite: 200}},
	},
	"Anthropic": {
		`{"input_tokens":1000,"output_tokens":5,"cache_read_input_tokens":300,"cache_creation_input_tokens":200,"service_tier":"standard",
		"cache_creation":{"ephemeral_1h_input_tokens":150},"speed":"fast","inference_geo":"us","server_tool_use":{"web_search_requests":3}}`,
		Usage{
			Tokens: usageTokens{Input: 1500, Output: 5, CacheRead: 300, CacheWrite: 200, CacheWriteHour: 150},
			Extras: usageExtras{WebSearches: 3}, Mode: "fast", Regional: true,
		},
	},
	"Anthropic's stream": {
		`[{"input_tokens":10,"output_tokens":1,"cache_read_input_tokens":300,"service_tier":"batch"},
		{"input_tokens":0,"output_tokens":90,"cache_read_input_tokens":null}]`,
		Usage{Tokens: usageTokens{Input: 310, Output: 90, CacheRead: 300}, Mode: "batch"},
	},
	"a compaction and an advisor": {
		`{"input_tokens":30,"output_tokens":3,"iterations":[{"type":"compaction","input_tokens":100,"cache_read_input_tokens":900,"output_tokens":7},
		{"type":"message","input_tokens":30,"output_tokens":3},{"type":"advisor_message","model":"big","input_tokens":40,"output_tokens":4}]}`,
		Usage{Tokens: usageTokens{Input: 30, Output: 3}, Extras: usageExtras{Steps: []pricing.Step{
			{Usage: usageTokens{Input: 1000, Output: 7, CacheRead: 900}}, {Model: "big", Usage: usageTokens{Input: 40, Output: 4}},
		}}},
	},
	"two models that declined": {
		`{"input_tokens":30,"output_tokens":3,"iterations":[{"type":"message","model":"a","input_tokens":30,"output_tokens":0},
		{"type":"message","model":"b","input_tokens":30,"output_tokens":9},{"type":"fallback_message","model":"c","input_tokens":30,"output_tokens":3}]}`,
		Usage{Tokens: usageTokens{Input: 30, Output: 3}, Extras: usageExtras{Steps: []pricing.Step{{Model: "b", Usage: usageTokens{Input: 30, Output: 9}}}}},
	},
	"Gemini": {
		`{"promptTokenCount":1000,"cachedContentTokenCount":600,"candidatesTokenCount":1300,"thoughtsTokenCount":200,"toolUsePromptTokenCount":50,
		"totalTokenCount":2550,"trafficType":"ON_DEMAND_FLEX","promptTokensDetails":[{"modality":"TEXT","tokenCount":700},{"modality":"AUDIO","tokenCount":300}],
		"cacheTokensDetails":[{"modality":"AUDIO","tokenCount":100}],"candidatesTokensDetails":[{"modality":"IMAGE","tokenCount":1290}]}`,
		Usage{
			Tokens: usageTokens{Input: 1050, Output: 1500, CacheRead: 600},
			Extras: usageExtras{Audio: usageMedia{Input: 300, CacheRead: 100}, Image: usageMedia{Output: 1290}}, Mode: "flex",
		},
	},
	"Gemini's Python SDK": {
		`{"prompt_token_count":10,"candidates_token_count":null,"thoughts_token_count":200,"prompt_tokens_details":[{"modality":"VIDEO","token_count":8}]}`,
		Usage{Tokens: usageTokens{Input: 10, Output: 200}, Extras: usageExtras{Video: usageMedia{Input: 8}}},
	},
	"Converse": {
		`{"inputTokens":1000,"outputTokens":5,"totalTokens":1505,"cacheReadInputTokens":300,"cacheWriteInputTokens":200,
		"cacheDetails":[{"ttl":"1h","inputTokens":150},{"ttl":"5m","inputTokens":50}]}`,
		Usage{Tokens: usageTokens{Input: 1500, Output: 5, CacheRead: 300, CacheWrite: 200, CacheWriteHour: 150}},
	},
}

func TestEachProvidersUsage(t *testing.T) {
	for name, tc := range usageObjects {
		got, ok := ReadUsage(tc.text)
		assert.True(t, ok, name)
		assert.Equal(t, tc.want, got, name)
	}
}

func TestTheTotalHasTheSteps(t *testing.T) {
	got, _ := ReadUsage(usageObjects["a compaction and an advisor"].text)
	assert.Equal(t, usageTokens{Input: 1070, Output: 14, CacheRead: 900}, got.Total())
}

func TestUnusableUsage(t *testing.T) {
	for _, text := range []string{
		"", "null", "{}", "[]", `{"seconds":4}`, `{"input_tokens":5,"output_tokens":`, `{"input_tokens":-1}`, `{"input_tokens":1e9}`,
		`{"input_tokens":"NaN"}`, `{"input_tokens":1,"iterations":[{"type":"compaction","input_tokens":1e12}]}`,
		`{"input_tokens":1,"note":"` + strings.Repeat("x", maxUsageBytes) + `"}`,
	} {
		got, ok := ReadUsage(text)
		assert.False(t, ok, "%.60s", text)
		assert.Zero(t, got)
	}
}

func FuzzReadUsage(f *testing.F) {
	for _, tc := range usageObjects {
		f.Add(tc.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, _ := ReadUsage(text)
		require.GreaterOrEqual(t, min(got.Tokens.Output, got.Tokens.CacheRead, got.Tokens.CacheWrite), int64(0))
		require.GreaterOrEqual(t, got.Tokens.Input, got.Tokens.CacheRead+got.Tokens.CacheWrite)
	})
}

func BenchmarkReadUsage(b *testing.B) {
	text := usageObjects["Chat Completions"].text
	b.ReportAllocs()
	for b.Loop() {
		ReadUsage(text)
	}
}
