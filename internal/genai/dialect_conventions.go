package genai

import "strings"

// conventions is OpenTelemetry's semantic conventions for generative AI, with
// the older and misspelt names that instrumentations still send.
var conventions = dialect{
	keys: map[field][]string{
		operation:     {"gen_ai.operation.name"},
		agentName:     {"gen_ai.agent.name", "gen_ai.agent.id"},
		provider:      {"gen_ai.provider.name", "gen_ai.system"},
		requestModel:  {"gen_ai.request.model"},
		responseModel: {"gen_ai.response.model"},
		inputTokens:   {"gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"},
		outputTokens:  {"gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"},
		totalTokens:   {"gen_ai.usage.total_tokens"},
		reasoningTokens: {
			"gen_ai.usage.reasoning.output_tokens", "gen_ai.usage.reasoning_tokens",
		},
		cacheReadTokens: {
			"gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens",
			"gen_ai.usage.cache_read_tokens", "gen_ai.usage.cached_input_tokens", "gen_ai.usage.input_tokens.cached",
			"gen_ai.usage.input_cached_tokens", "gen_ai.usage.cached_tokens",
		},
		cacheWriteTokens: {
			"gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.cache_write.input_tokens",
			"gen_ai.usage.cache_creation_input_tokens", "gen_ai.usage.cache_write_input_tokens",
			"gen_ai.usage.cache_write_tokens", "gen_ai.usage.input_tokens.cache_write",
		},
		audioInput:  {"gen_ai.usage.audio.input_tokens", "gen_ai.usage.input_audio_tokens"},
		audioOutput: {"gen_ai.usage.audio.output_tokens", "gen_ai.usage.output_audio_tokens"},
		audioCached: {"gen_ai.usage.audio.cache_read.input_tokens"},
		imageInput:  {"gen_ai.usage.image.input_tokens"},
		imageOutput: {"gen_ai.usage.image.output_tokens"},
		imageCached: {"gen_ai.usage.image.cache_read.input_tokens"},
		cost:        {"gen_ai.usage.cost", "gen_ai.cost.total_cost"},
		serviceTier: {
			"openai.response.service_tier", "gen_ai.openai.response.service_tier", "anthropic.response.service_tier",
			"openai.request.service_tier", "gen_ai.openai.request.service_tier", "gen_ai.usage.service_tier",
		},
		speed:          {"gen_ai.usage.speed", "anthropic.usage.speed"},
		webSearches:    {"gen_ai.usage.web_search_requests", "gen_ai.usage.server_tool_use.web_search_requests"},
		responseID:     {"gen_ai.response.id"},
		firstChunk:     {"gen_ai.response.time_to_first_chunk"},
		finishReasons:  {"gen_ai.response.finish_reasons"},
		instructions:   {"gen_ai.system_instructions"},
		inputMessages:  {"gen_ai.input.messages"},
		outputMessages: {"gen_ai.output.messages"},
		toolName:       {"gen_ai.tool.name"},
		toolCallID:     {"gen_ai.tool.call.id"},
		toolArguments:  {"gen_ai.tool.call.arguments"},
		toolResult:     {"gen_ai.tool.call.result"},
		errorType:      {"error.type"},
		errorMessage:   {"error.message"},
	},
	rejections: bareRejections,
}

// readOperation sets the kind from the operation name. A system may have names of its own.
func (r *reading) readOperation() {
	switch r.str(operation) {
	case "chat", "generate_content", "text_completion":
		r.Kind = ModelCall
	case "execute_tool":
		r.Kind = ToolCall
	case "invoke_agent":
		r.Kind = Run
	case "embeddings":
		r.Kind, r.Auxiliary = ModelCall, true
	case "fetch_response":
		// It reads a stored reply, whose tokens were paid for when it was made.
		r.repeatsUsage = true
	case "invoke_workflow", "create_agent", "plan", "retrieval":
	case "":
		// Instrumentations older than the operation name.
		if r.has(requestModel) && (r.has(inputTokens) || r.has(outputTokens)) {
			r.Kind = ModelCall
		}
		r.Unread = r.has(requestModel) && r.has(inputMessages)
	default:
		r.Unread = r.has(inputMessages) || r.has(toolName) || r.has(responseModel)
	}
}

// agentInSpanName names a run that has no attribute for it.
func (r *reading) agentInSpanName() string {
	name, named := strings.CutPrefix(r.span.Name(), "invoke_agent ")
	if r.has(openInferenceKind) || named && name != r.str(requestModel) {
		return name
	}
	return ""
}

// detailsEvent is where the conventions let messages go instead of on the span.
const detailsEvent = "gen_ai.client.inference.operation.details"

func (r *reading) findMessagesInEvents() {
	if r.span.Events().Len() > 0 {
		r.setFromEvent(instructions, detailsEvent, "gen_ai.system_instructions")
		r.setFromEvent(inputMessages, detailsEvent, "gen_ai.input.messages")
		r.setFromEvent(outputMessages, detailsEvent, "gen_ai.output.messages")
	}
}
