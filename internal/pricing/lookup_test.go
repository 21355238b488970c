package pricing

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Rows are compared, not dollars, so that these cases tell apart sellers with equal prices and outlive a refresh.
func TestSpellingsReachTheRightRow(t *testing.T) {
	const sonnet, regional, global = "claude-sonnet-4-5", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", "global.anthropic.claude-sonnet-4-5-20250929-v1:0"
	p := newPricer(DefaultConfig())
	for _, tc := range []struct{ provider, model, seller, listed string }{
		{"openai.chat", "gpt-4o", "openai", "gpt-4o"},
		{"openai.responses", "gpt-4o-mini-2024-07-18", "openai", "gpt-4o-mini"},
		{" OpenAI", "GPT-4o ", "openai", "gpt-4o"},
		{"", "gpt-4o-2024-05-13", "openai", "gpt-4o-2024-05-13"},
		{"", "gpt-4o-20240513", "openai", "gpt-4o-2024-05-13"},
		{"", "openai:gpt-4o", "openai", "gpt-4o"},
		{"openai", "gpt-4o-2031-01-01", "openai", "gpt-4o"},
		{"acme-gateway", "team-a/gpt-4o", "openai", "gpt-4o"},

		{"azure.ai.openai", "o3", "azure", "o3"},
		{"az.ai.openai", "o3", "azure", "o3"},
		{"AzureOpenAI", "o3", "azure", "o3"},
		{"azure.ai.inference", "Phi-4", "azure", "phi-4"},
		{"azure.ai.openai", "gpt-4o", "openai", "gpt-4o"},
		{"openai", "azure/o3", "azure", "o3"},

		{"anthropic.messages", "claude-sonnet-4-5-20250929", "anthropic", sonnet},
		{"openai", sonnet, "anthropic", sonnet},
		{"anthropic", "claude-opus-5-6[1m]", "anthropic", "claude-opus-5-6"},
		{"openai", "anthropic/claude-sonnet-4.5", "anthropic", sonnet},
		{"openai", "deepseek-chat", "deepseek", "deepseek-chat"},
		{"openai.chat", "gemini-2.5-flash", "google", "gemini-2.5-flash"},

		{"aws.bedrock", regional, "aws", regional},
		{"aws.bedrock", global, "aws", global},
		{"amazon-bedrock", "eu.anthropic.claude-sonnet-4-5-20250929-v1:0", "aws", regional},
		{"anthropic", regional, "aws", regional},
		{"", global, "aws", global},
		{"", "mx.anthropic.claude-sonnet-4-5-20250929-v1:0", "aws", regional},
		{"", "arn:aws:bedrock:us-east-1:123456789012:inference-profile/" + global, "aws", global},
		{"aws.bedrock", "arn:aws:bedrock:us-east-1::foundation-model/anthropic.claude-sonnet-4-5-20250929-v1:0", "aws", regional},
		{"litellm", "bedrock/converse/" + regional, "aws", regional},
		{"", "us.amazon.nova-pro-v1:0", "aws", "amazon.nova-pro-v1:0"},

		{"gcp.vertex_ai", "claude-sonnet-4-5@20250929", "google", sonnet},
		{"vertex.anthropic.messages", "claude-sonnet-4-5@20250929", "google", sonnet},
		{"", "vertex_ai/claude-sonnet-4-5@20250929", "google", sonnet},
		{"gcp.gemini", "models/gemini-2.5-pro", "google", "gemini-2.5-pro"},
		{"gcp.gen_ai", "gemini-2.5-pro-preview-tts", "google", "gemini-2.5-pro-tts"},
		{"google.generative-ai", "gemini-2.5-flash", "google", "gemini-2.5-flash"},
		{"gcp.vertex_ai", "projects/p/locations/global/publishers/google/models/gemini-2.5-pro", "google", "gemini-2.5-pro"},
		{"litellm", "gemini/gemini-2.5-flash", "google", "gemini-2.5-flash"},

		{"openrouter", "openai/gpt-4o", "openrouter", "openai/gpt-4o"},
		{"", "openrouter/anthropic/claude-sonnet-4.5", "openrouter", "anthropic/claude-sonnet-4.5"},
		{"openai", "meta-llama/llama-3.3-70b-instruct", "openrouter", "meta-llama/llama-3.3-70b-instruct"},
		{"openai", "google/gemma-3-27b-it", "openrouter", "google/gemma-3-27b-it"},

		{"groq.chat", "openai/gpt-oss-120b", "groq", "openai/gpt-oss-120b"},
		{"", "groq/openai/gpt-oss-120b", "groq", "openai/gpt-oss-120b"},
		{"openai", "@cf/openai/gpt-oss-120b", "cloudflare", "@cf/openai/gpt-oss-120b"},
		{"", "fireworks_ai/accounts/fireworks/models/gpt-oss-120b", "fireworks", "accounts/fireworks/models/gpt-oss-120b"},
		{"x_ai", "grok-3", "x-ai", "grok-3"},
		{"mistral_ai", "mistral-large-latest", "mistral", "mistral-large-latest"},
	} {
		t.Run(tc.provider+" "+tc.model, func(t *testing.T) {
			want := builtIn().byID[tc.seller].findOwn(tc.listed)
			require.NotNil(t, want)
			got := p.quote(tc.provider, tc.model)
			require.Equal(t, BuiltIn, got.source)
			assert.Same(t, &want.Prices[0], &got.tariff.Prices[0])
		})
	}
}

func TestModelsOfNoFamilyGetTheFallback(t *testing.T) {
	p := newPricer(DefaultConfig())
	for _, tc := range [][2]string{
		{"", ""},
		{"openai", "/"},
		{"openai", "1/2/3/4/5/6/7/8/9/gpt-4o"},
		{"openai", "acme-7"},
		{"openai", "whisper-1"},
		{"azure.ai.openai", "prod-deployment"},
		{"aws.bedrock", "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/a1b2c3"},
	} {
		assert.Equal(t, Fallback, p.quote(tc[0], tc[1]).source, "%q", tc)
	}
}

func TestEveryProviderReferredToIsInTheTable(t *testing.T) {
	for alias, id := range providerAliases {
		assert.Contains(t, builtIn().byID, id, alias)
	}
	for _, p := range builtIn().Providers {
		assert.NotContains(t, p.resold, (*provider)(nil), p.ID)
	}
}
