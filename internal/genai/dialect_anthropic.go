package genai

// anthropicSDK is the spans that Anthropic's SDKs make of their own calls and of their tool runner.
var anthropicSDK = dialect{
	scopes: []string{"com.anthropic.sdk.python", "com.anthropic.sdk.typescript"},
	keys: map[field][]string{
		cacheHourTokens:  {"anthropic.usage.cache_creation.ephemeral_1h_input_tokens"},
		compactionInput:  {"anthropic.usage.compaction.input_tokens"},
		compactionOutput: {"anthropic.usage.compaction.output_tokens"},
		finishReasons:    {"anthropic.message.stop_reason"},
		toolResult:       {"anthropic.tool_result.content"},
	},
}
