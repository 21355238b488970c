package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	st "github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/test/harness"
)

func TestRecordedProgramsAreChargedTheirBill(t *testing.T) {
	for _, run := range harness.RunsIn(t, "bills") {
		t.Run(run.Name, func(t *testing.T) {
			got := replayJSON(t, "", run.Path)
			require.Len(t, got.Sessions, 1)
			if run.SessionID != "-" {
				assert.Equal(t, run.SessionID, got.Sessions[0].ID)
			}
			assert.InDelta(t, run.CostUSD, got.Sessions[0].Cost, 1e-6)
			assert.NotContains(t, prose(runReplay("", run.Path)), "guess")
			var tripped []string
			for _, trip := range got.Trips {
				tripped = append(tripped, trip.Detector)
			}
			assert.ElementsMatch(t, run.Detectors, tripped)
		})
	}
}

// callTo is a model call that says nothing of its usage.
func callTo(provider, model string) st.Node {
	return st.Span("chat").With("gen_ai.operation.name", "chat").With("gen_ai.provider.name", provider).With("gen_ai.request.model", model)
}

func TestCallsAreChargedWhatIsBilled(t *testing.T) {
	const cached = "gen_ai.usage.cache_read.input_tokens"
	opus := func(more string) st.Node {
		return callTo("anthropic", "claude-opus-5").With("runguard.usage", `{"input_tokens":100000,"output_tokens":10000`+more+`}`).Usage(1, 1)
	}
	searching := func(part string) st.Node {
		reply := `[{"role":"assistant","parts":[` + part + "," + part + `]}]`
		return callTo("openai", "gpt-4.1").Usage(1000, 0).With("gen_ai.output.messages", reply)
	}
	openInference := func(provider, model, reply string) st.Node {
		call := st.Span("llm").With("openinference.span.kind", "LLM").With("llm.system", provider).With("llm.model_name", model)
		return call.With("llm.token_count.prompt", 1000).With("output.value", reply)
	}
	unanswered := callTo("openai", "gpt-4.1").With("runguard.input_bytes", 40_000).Lasting(time.Minute)
	for name, tc := range map[string]struct {
		call    st.Node
		usd     float64
		guessed bool
	}{
		"a new Sonnet, mostly cached": {call: callTo("anthropic", "claude-sonnet-5-6").Usage(100_000, 500).With(cached, 95_000), usd: 0.0245},
		"a new Opus, writing":         {call: callTo("anthropic", "claude-opus-5-6").Usage(2000, 20_000), usd: 0.408},
		"a model of a known family":   {callTo("openai", "gpt-4.1-prod").Usage(1000, 0), 0.002, true},
		"a model of none":             {callTo("openai", "acme").Usage(100_000, 0).With(cached, 90_000), 0.057, true},
		"Ollama":                      {call: callTo("ollama", "llama3.2").Usage(5e6, 1e5)},
		"Ollama by OpenAI's SDK":      {call: callTo("openai", "llama3.2").Usage(5e6, 1e5).With("server.address", "gpu").With("server.port", "11434")},
		"a regional endpoint":         {call: callTo("openai", "gpt-5.4").Usage(100_000, 0).With("server.address", "eu.api.openai.com"), usd: 0.275},

		"a usage object":    {call: opus(""), usd: 0.75},
		"fast mode":         {call: opus(`,"speed":"fast"`), usd: 1.5},
		"kept in the US":    {call: opus(`,"inference_geo":"us"`).Costing(0.75), usd: 0.825},
		"a compaction":      {call: opus(`,"iterations":[{"type":"compaction","input_tokens":180000,"output_tokens":3500}]`), usd: 1.7375},
		"twenty searches":   {call: opus(`,"server_tool_use":{"web_search_requests":20}`), usd: 0.95},
		"an unknown object": {call: callTo("openai", "gpt-4.1").Usage(1000, 0).With("runguard.usage", `{"units":7}`), usd: 0.002},
		"an advisor": {usd: 0.70, call: callTo("anthropic", "claude-sonnet-4-6").With("runguard.usage", `{"input_tokens":40000,"output_tokens":2000,
			"iterations":[{"type":"advisor_message","model":"claude-opus-5","input_tokens":100000,"output_tokens":2000}]}`)},
		"a stream that broke off": {
			call: callTo("anthropic", "claude-opus-5").With("runguard.usage", `{"input_tokens":1000,"output_tokens":1}`).With("runguard.output_bytes", 4000), usd: 0.03,
		},

		"a compaction in the SDK's span":        {call: callTo("anthropic", "claude-opus-5").Usage(1000, 0).With("anthropic.usage.compaction.input_tokens", 180_000), usd: 0.905},
		"audio":                                 {call: callTo("openai", "gpt-realtime").Usage(1000, 1000).With("gen_ai.usage.output_audio_tokens", 500), usd: 0.044},
		"an image":                              {call: callTo("gcp.gemini", "gemini-2.5-flash-image").Usage(0, 1290).With("gen_ai.usage.image.output_tokens", 1290), usd: 0.0387},
		"counted searches":                      {call: searching("{}").With("runguard.web_searches", 3).With("runguard.file_searches", 2), usd: 0.037},
		"searches counted and shown":            {call: searching(`{"type":"server_tool_call","name":"web_search"}`).With("gen_ai.usage.web_search_requests", 2), usd: 0.022},
		"the provider's searches":               {call: searching(`{"type":"server_tool_call","name":"web_search"}`), usd: 0.022},
		"searches known by their id":            {call: searching(`{"type":"tool_call","id":"srvtoolu_1","name":"web_search"}`), usd: 0.022},
		"pages that a search opened":            {call: searching(`{"type":"server_tool_call","name":"web_search","server_tool_call":{"action":{"type":"open_page"}}}`), usd: 0.002},
		"the app's own searches":                {call: searching(`{"type":"tool_call","id":"call_1","name":"web_search"}`), usd: 0.002},
		"a gateway's cache":                     {call: opus("").With("litellm.cache_hit", true)},
		"a model that LiteLLM has no price for": {call: opus("").With("hidden_params", `{"cache_key": null, "response_cost": 0.0}`), usd: 0.75},
		"Anthropic under OpenInference": {usd: 0.03, call: openInference("anthropic", "claude-opus-5",
			`{"id":"msg_1","usage":{"input_tokens":1000,"server_tool_use":{"web_search_requests":2},"service_tier":null,"speed":"fast"}}`)},
		"OpenAI under OpenInference": {usd: 0.0125, call: openInference("openai", "gpt-5",
			`{"id":"resp_1","object":"response","output":[{"action":{"type":"search"},"type":"web_search_call"}],"service_tier":"priority"}`)},

		"a timeout":              {unanswered.With("error.type", "APITimeoutError"), 0.02 + 2400*8e-6, true},
		"a gateway's timeout":    {unanswered.With("error.type", "504").With("gen_ai.request.max_tokens", 100), 0.02 + 100*8e-6, true},
		"a hang":                 {unanswered.Failing("context deadline exceeded").Lasting(time.Hour), 0.02 + 4000*8e-6, true},
		"a quick timeout":        {call: unanswered.With("error.type", "APITimeoutError").Lasting(5 * time.Second)},
		"no connection":          {call: unanswered.With("error.type", "httpx.ConnectTimeout")},
		"a refusal after a wait": {call: unanswered.With("error.type", "429")},
	} {
		t.Run(name, func(t *testing.T) {
			spans := jsonLines(t, st.NewApp("shop", start.AddDate(1, 0, 0)).Trace(tc.call.Session("s"))...)
			assert.InDelta(t, tc.usd, replayJSON(t, spans).Summary.Cost, 1e-9)
			assert.Equal(t, tc.guessed, strings.Contains(prose(runReplay(spans)), "partly a guess"))
		})
	}
}

func TestGeminiCLIsMissingTokensAreNamed(t *testing.T) {
	call := callTo("gcp.gemini", "gemini-2.5-pro").With("gen_ai.operation.name", "llm_call").By("gemini-cli").Session("s")
	spans := jsonLines(t, st.NewApp("gemini-cli", start).Trace(st.Times(3, call))...)
	assert.Contains(t, prose(runReplay(spans)), "GEMINI_TELEMETRY_TRACES_ENABLED=true, without which its token counts are only in log events")
}
