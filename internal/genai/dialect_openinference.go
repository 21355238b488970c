package genai

import (
	"strconv"
	"strings"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
	providers "github.com/otel-runguard/runguard/internal/provider"
)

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
	first: "llm.input_messages.0.", second: "llm.input_messages.1.", reply: "llm.output_messages.0.", image: ".image.url",
}

// openInference is Arize's OpenInference conventions.
var openInference = dialect{
	keys: map[field][]string{
		openInferenceKind:     {"openinference.span.kind"},
		openInferenceInput:    {"input.value"},
		openInferenceOutput:   {"output.value"},
		openInferenceToolCall: {"llm.output_messages.0.message.tool_calls.0.tool_call.function.name"},
		openInferenceNode:     {"graph.node.id"},
		requestModel:          {"llm.request.model_name"},
		agentName:             {"agent.name"},
		provider:              {"llm.provider", "llm.system"},
		responseModel:         {"llm.response.model_name", "llm.model_name", "embedding.model_name"},
		inputTokens:           {"llm.token_count.prompt"},
		outputTokens:          {"llm.token_count.completion"},
		totalTokens:           {"llm.token_count.total"},
		reasoningTokens:       {"llm.token_count.completion_details.reasoning"},
		cacheReadTokens:       {"llm.token_count.prompt_details.cache_read"},
		cacheWriteTokens:      {"llm.token_count.prompt_details.cache_write"},
		audioInput:            {"llm.token_count.prompt_details.audio"},
		audioOutput:           {"llm.token_count.completion_details.audio"},
		cost:                  {"llm.cost.total"},
		finishReasons:         {"llm.finish_reason"},
		toolName:              {"tool.name"},
		toolCallID:            {"tool.id", "tool_call.id"},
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
			if r.lostAttributes() {
				recoverInput(r)
			}
			readBillInBody(r)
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

// recoverInput reads the request as the API had it. That is one attribute, so
// it may be left when the flat messages have crowded out the newest of them.
func recoverInput(r *reading) {
	if messages := rawjson.Get(r.str(openInferenceInput), "messages"); messages != "" && !r.has(inputMessages) {
		r.replace(inputMessages, messages)
	}
}

// readBillInBody takes from the provider's reply what the token counts leave out, and those too if they were crowded out.
func readBillInBody(r *reading) {
	body := r.str(openInferenceOutput)
	if r.str(provider) == "anthropic" || r.lostAttributes() {
		if usage := rawjson.Get(body, "usage"); usage != "" {
			r.replace(usageObject, usage)
		}
	}
	// A wrapper's output, such as LangChain's, is no reply of a provider.
	if !strings.HasPrefix(body, `{"id"`) {
		return
	}
	if _, rest, found := strings.Cut(body, `service_tier":`); found {
		rest = strings.TrimPrefix(rest, " ")
		r.replace(serviceTier, rawjson.Inner(rest[:max(rawjson.Skip(rest, 0), 0)]))
	}
	if strings.Contains(body, `_search_call"`) {
		var reply providers.Reply
		providers.Responses.ReadReply(&reply, body)
		r.replace(webSearches, strconv.Itoa(reply.WebSearches))
		r.replace(fileSearches, strconv.Itoa(reply.FileSearches))
	}
}
