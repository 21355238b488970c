package genai

var (
	openInferenceKind     = newField()
	openInferenceInput    = newField()
	openInferenceOutput   = newField()
	openInferenceToolCall = newField()
	openInferenceNode     = newField()
)

var openInferenceHistory = flatLayout{
	prefix: "llm.input_messages.", role: "message.role", text: "message.content", blockText: ".message_content.text",
	resultID: "message.tool_call_id", calls: "message.tool_calls.",
	callID: "tool_call.id", callName: "tool_call.function.name", callArguments: "tool_call.function.arguments",
}

// openInference is Arize's OpenInference conventions.
var openInference = dialect{
	keys: map[field][]string{
		openInferenceKind:     {"openinference.span.kind"},
		openInferenceInput:    {"input.value"},
		openInferenceOutput:   {"output.value"},
		openInferenceToolCall: {"llm.output_messages.0.message.tool_calls.0.tool_call.function.name"},
		openInferenceNode:     {"graph.node.id"},
		agentName:             {"agent.name"},
		provider:              {"llm.provider", "llm.system"},
		responseModel:         {"llm.model_name", "embedding.model_name"},
		inputTokens:           {"llm.token_count.prompt"},
		outputTokens:          {"llm.token_count.completion"},
		totalTokens:           {"llm.token_count.total"},
		reasoningTokens:       {"llm.token_count.completion_details.reasoning"},
		cacheReadTokens:       {"llm.token_count.prompt_details.cache_read"},
		cacheWriteTokens:      {"llm.token_count.prompt_details.cache_write"},
		cost:                  {"llm.cost.total"},
		finishReasons:         {"llm.finish_reason"},
		toolName:              {"tool.name"},
	},
	marks: setOf(openInferenceKind),
	refine: func(r *reading) {
		if r.has(operation) {
			return
		}
		switch r.str(openInferenceKind) {
		case "AGENT":
			r.Kind = Run
		case "LLM":
			r.Kind, r.flatHistory = ModelCall, &openInferenceHistory
			r.AskedForTools = r.has(openInferenceToolCall)
		case "EMBEDDING":
			r.Kind, r.Auxiliary = ModelCall, true
		case "TOOL":
			r.Kind = ToolCall
			r.alias(toolArguments, openInferenceInput)
			r.alias(toolResult, openInferenceOutput)
		default:
			r.Kind = Other
		}
	},
}
