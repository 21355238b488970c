package pricing

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOwnEntryMatches(t *testing.T) {
	for _, tc := range []struct {
		entry, provider, model string
		want                   bool
	}{
		{"My-Model", "", "my-MODEL", true},
		{"gpt-4o", "openai", "gpt-4o-2024-08-06", true},
		{"gpt-4o", "", "openrouter/openai/gpt-4o", true},
		{"gpt-4o", "", "openai:gpt-4o", true},
		{"gpt-4", "", "gpt-4-0613", true},
		{"gemini-2.0-flash", "gcp.gemini", "models/gemini-2.0-flash-001", true},
		{"mistral-large", "", "mistral-large-latest", true},
		{"claude-sonnet-4-5", "gcp.vertex_ai", "claude-sonnet-4-5@20250929", true},
		{"claude-sonnet-4-5", "openrouter", "anthropic/claude-sonnet-4.5", true},
		{"claude-sonnet-4-5", "aws.bedrock", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", true},
		{"claude-sonnet-4-5-20250929", "", "claude-sonnet-4-5@20250929", true},
		{"anthropic.claude-sonnet-4-5-20250929-v1:0", "", "arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude-sonnet-4-5-20250929-v1:0", true},
		{"bedrock/claude-sonnet-4-5", "anthropic", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", true},
		{"azure/gpt-4o", "azure.ai.openai", "gpt-4o-2024-11-20", true},
		{"azure/gpt-4o", "openai", "azure/gpt-4o-2024-11-20", true},
		{"openai:gpt-4o", "", "gpt-4o", true},
		{"anthropic/claude-sonnet-4-5", "openai", "claude-sonnet-4-5", true},
		{"openrouter/openai/gpt-4o", "openrouter", "openai/gpt-4o", true},
		{"ollama/llama3.2:3b", "ollama.chat", "llama3.2:3b", true},
		{"Qwen/Qwen3-8B", "openai", "hosted_vllm/Qwen/Qwen3-8B", true},

		{"gpt-4o", "openai", "gpt-4o-mini", false},
		{"gpt-4o", "openai", "gpt-4o-mini-2024-07-18", false},
		{"gpt-4o", "openai", "ft:gpt-4o-2024-08-06:acme::a1", false},
		{"gpt-4", "openai", "gpt-4.1", false},
		{"claude-sonnet-4", "", "claude-sonnet-4-5-20250929", false},
		{"deepseek", "", "deepseek-v3", false},
		{"gpt-4o-2024-05-13", "openai", "gpt-4o", false},
		{"azure/gpt-4o", "openai", "gpt-4o", false},
		{"openai/gpt-4o", "azure.ai.openai", "gpt-4o", false},
		{"openai/gpt-4o", "openai", "azure/gpt-4o", false},
		{"my-openai-proxy/gpt-4o", "openai", "gpt-4o", false},
	} {
		p := newPricer(Config{Models: map[string]Rates{tc.entry: {Input: 1}}})
		_, source := p.Cost(Call{Provider: tc.provider, Model: tc.model})
		assert.Equal(t, tc.want, source == Configured, "%+v", tc)
	}
}

func TestMostSpecificOwnEntryWins(t *testing.T) {
	p := newPricer(Config{Models: map[string]Rates{
		"gpt-4o": {Input: 1}, "gpt-4o-2024-05-13": {Input: 2}, "azure/gpt-4o": {Input: 3},
		"gemini/gemini-x": {Input: 4}, "vertex_ai/gemini-x": {Input: 5},
	}})
	for call, usd := range map[[2]string]float64{
		{"openai", "gpt-4o-2024-08-06"}:     1,
		{"openai", "gpt-4o-2024-05-13"}:     2,
		{"az.ai.openai", "gpt-4o-20240513"}: 3,
		{"", "gemini/gemini-x"}:             4,
		{"", "vertex_ai/gemini-x"}:          5,
		{"gcp.gemini", "gemini-x-001"}:      4,
		{"gcp.vertex_ai", "gemini-x"}:       5,
	} {
		got, source := p.Cost(Call{Provider: call[0], Model: call[1], Usage: Usage{Input: 1e6}})
		require.Equal(t, Configured, source, call)
		assert.Equal(t, FromUSD(usd), got, call)
	}
}
