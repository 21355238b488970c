package pricing

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWhatIsBilledBesideText(t *testing.T) {
	p := newPricer(DefaultConfig())
	plain := Usage{Input: 1000, Output: 100}
	const sonnet, sonnetUSD = "claude-sonnet-4-6", 0.0045
	vertex := Server{Address: "us-east5-aiplatform.googleapis.com"}
	for name, tc := range map[string]struct {
		call Call
		usd  float64
	}{
		"audio": {Call{Model: "gpt-realtime", Usage: plain, Extras: &Extras{Audio: Media{Input: 600, Output: 50}}}, 400*4e-6 + 600*32e-6 + 50*16e-6 + 50*64e-6},
		"audio that must have been cached": {
			Call{Model: "gpt-realtime", Usage: Usage{Input: 1000, CacheRead: 900}, Extras: &Extras{Audio: Media{Input: 600}}}, 100*32e-6 + 900*0.4e-6,
		},
		"more audio than tokens":     {Call{Model: "gpt-realtime", Usage: plain, Extras: &Extras{Audio: Media{Input: 9000}}}, 1000*32e-6 + 100*16e-6},
		"an image":                   {Call{Model: "gemini-2.5-flash-image", Usage: Usage{Output: 1300}, Extras: &Extras{Image: Media{Output: 1290}}}, 1290*30e-6 + 10*2.5e-6},
		"searches":                   {Call{Model: "gpt-5", Usage: plain, Extras: &Extras{WebSearches: 3, FileSearches: 2}}, 0.00225 + 0.03 + 0.005},
		"searches of an unknown fee": {Call{Provider: "vertex_ai", Model: sonnet, Usage: plain, Extras: &Extras{WebSearches: 3}}, sonnetUSD + 0.03},
		"Gemini 2.5's searches":      {Call{Model: "gemini-2.5-flash", Extras: &Extras{WebSearches: 3}}, 0.035},
		"Gemini 3's searches":        {Call{Model: "gemini-3-pro-preview", Extras: &Extras{WebSearches: 3}}, 0.042},
		"12 hours in the cache":      {Call{Model: "gpt-5", Usage: Usage{Input: 1000, CacheWrite: 1000}, Extras: &Extras{CacheWriteHalfDay: 400}}, 1400 * 1.25e-6},
		"a compaction, which is a prompt of its own size": {
			Call{Model: "claude-sonnet-4-5", Usage: Usage{Input: 100_000}, Extras: &Extras{Steps: []Step{{Usage: Usage{Input: 150_000}}}}}, 0.75,
		},
		"an advisor":                        {Call{Model: sonnet, Usage: plain, Extras: &Extras{Steps: []Step{{"claude-opus-5", plain}}}}, sonnetUSD + 0.0075},
		"kept in the US":                    {Call{Model: sonnet, Usage: plain, Regional: true, Extras: &Extras{WebSearches: 1}}, sonnetUSD*1.1 + 0.01},
		"a region of Vertex AI":             {Call{Provider: "anthropic", Model: sonnet, Usage: plain, Server: vertex}, sonnetUSD * 1.1},
		"an older model there":              {Call{Provider: "vertex_ai", Model: "claude-sonnet-4@20250514", Usage: plain, Server: vertex}, sonnetUSD},
		"all of Vertex AI":                  {Call{Model: sonnet, Usage: plain, Server: Server{Address: "aiplatform.googleapis.com"}}, sonnetUSD},
		"a region of OpenAI":                {Call{Provider: "openai", Model: "gpt-5.4", Usage: plain, Server: Server{Address: "eu.api.openai.com"}}, 0.004 * 1.1},
		"a region of Bedrock, added once":   {Call{Model: "us.anthropic." + sonnet, Usage: plain, Regional: true}, sonnetUSD * 1.1},
		"a gateway's cache":                 {Call{Model: sonnet, Usage: plain, Free: true}, 0},
		"OpenRouter's fee for an own key":   {Call{Provider: "openrouter", Model: "openai/gpt-5", Usage: plain, Reported: FromUSD(0.0001125)}, 0.00225 * 1.05},
		"a cheap call through OpenRouter":   {Call{Provider: "openrouter", Model: "openai/gpt-5", Usage: plain, Reported: FromUSD(0.0002)}, 0.0002},
		"Azure, by an SDK that says OpenAI": {Call{Provider: "openai", Model: "gpt-5", Mode: "flex", Usage: plain, Server: Server{Address: "acme.openai.azure.com"}}, 0.00225},
	} {
		tc.call.At = time.Date(2026, 12, 15, 0, 0, 0, 0, time.UTC).UnixNano()
		got, source := p.Cost(tc.call)
		assert.Equal(t, FromUSD(tc.usd), got, name)
		assert.False(t, source.Guessed(), name)
	}
	_, source := p.Cost(Call{Model: sonnet, Extras: &Extras{Steps: []Step{{"claude-opus-9", plain}}}})
	assert.Equal(t, Family, source)
}

func TestWhatCostsNothing(t *testing.T) {
	cfg := DefaultConfig()
	cfg.Models = map[string]Rates{"ollama/charged-back": {Input: 1}}
	p := newPricer(cfg)
	for call, free := range map[Call]bool{
		{Provider: "ollama", Model: "deepseek-r1"}:                                           true,
		{Provider: "openai", Model: "openrouter/free"}:                                       true,
		{Provider: "Ollama"}:                                                                 true,
		{Provider: "litellm", Model: "ollama_chat/qwen3"}:                                    true,
		{Model: "ollama:qwen3"}:                                                              true,
		{Model: "hosted_vllm/openai/gpt-oss-120b"}:                                           true,
		{Provider: "lmstudio.chat", Model: "gemma-3"}:                                        true,
		{Provider: "openai", Model: "gpt-oss:20b"}:                                           true,
		{Provider: "openai", Model: "qwen3:30b-a3b-q4_K_M"}:                                  true,
		{Provider: "openai", Model: "mistral", Server: Server{"gpu-1", 11434}}:               true,
		{Provider: "openai", Model: "openai/gpt-oss-20b", Server: Server{"localhost", 1234}}: true,
		{Provider: "openai", Model: "acme/owl-9:free"}:                                       true,
		{Provider: "openrouter", Model: "google/gemini-9-flash:free"}:                        true,

		{Provider: "openai", Model: "team-default", Server: Server{"localhost", 4000}}:   false,
		{Provider: "openai", Model: "claude-opus-5", Server: Server{"localhost", 11434}}: false,
		{Provider: "ollama", Model: "gpt-oss:120b-cloud"}:                                false,
		{Provider: "ollama", Model: "gpt-oss:120b", Server: Server{"ollama.com", 443}}:   false,
		{Provider: "ollama", Model: "charged-back"}:                                      false,
		{Model: "anthropic.claude-3-haiku-20240307-v1:0:200k"}:                           false,
		{Provider: "openai", Model: "ft:gpt-4o:acme::7b"}:                                false,
		{Provider: "groq", Model: "llama-3.3-70b-versatile"}:                             false,
	} {
		call.Usage = Usage{Input: 1000, Output: 100}
		got, source := p.Cost(call)
		assert.Equal(t, free, got == 0, "%+v", call)
		assert.False(t, free && source.Guessed(), "%+v", call)
	}
}
