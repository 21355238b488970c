package genai

import "strings"

var (
	vercelOperation = newField()
	vercelText      = newField()
	vercelCalls     = newField()
)

// vercel is the Vercel AI SDK: its own attributes up to version 6, and the
// conventions from version 7.
var vercel = dialect{
	scopes: []string{"ai", "gen_ai"},
	traits: always(toolSpans | groupedResults),
	keys: map[field][]string{
		vercelOperation:  {"ai.operationId"},
		vercelText:       {"ai.response.text", "ai.response.object"},
		vercelCalls:      {"ai.response.toolCalls"},
		agentName:        {"ai.telemetry.functionId"},
		provider:         {"ai.model.provider"},
		requestModel:     {"ai.model.id"},
		responseModel:    {"ai.response.model"},
		inputTokens:      {"ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens"},
		outputTokens:     {"ai.usage.outputTokens", "ai.usage.completionTokens"},
		totalTokens:      {"ai.usage.totalTokens"},
		reasoningTokens:  {"ai.usage.outputTokenDetails.reasoningTokens", "ai.usage.reasoningTokens"},
		cacheReadTokens:  {"ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"},
		cacheWriteTokens: {"ai.usage.inputTokenDetails.cacheWriteTokens"},
		responseID:       {"ai.response.id"},
		firstChunk:       {"ai.response.msToFirstChunk"},
		finishReasons:    {"ai.response.finishReason"},
		inputMessages:    {"ai.prompt.messages"},
		toolName:         {"ai.toolCall.name"},
		toolCallID:       {"ai.toolCall.id"},
		toolArguments:    {"ai.toolCall.args", "ai.toolCall.input"},
		toolResult:       {"ai.toolCall.result", "ai.toolCall.output"},
	},
	// The app chooses the last part of these names.
	sessionKeys: []string{
		"ai.telemetry.metadata.sessionId", "ai.settings.context.sessionId",
		"ai.telemetry.metadata.session_id", "ai.settings.context.session_id",
		"ai.telemetry.metadata.conversationId", "ai.settings.context.conversationId",
		"ai.telemetry.metadata.threadId", "ai.settings.context.threadId",
		"ai.telemetry.metadata.chatId", "ai.settings.context.chatId",
	},
	rejections: []rejection{
		{"Invalid input for tool ", inMessage, addVercelIssues},
		{"AI_InvalidToolInputError: ", inMessage, addVercelIssues},
	},
	marks: setOf(vercelOperation),
	refine: func(r *reading) {
		if !r.has(vercelOperation) {
			return
		}
		r.Kind, r.repeatsUsage = Other, true
		switch id := r.str(vercelOperation); id {
		case "ai.toolCall":
			r.Kind = ToolCall
		case "ai.generateText", "ai.streamText", "ai.generateObject", "ai.streamObject":
			r.Kind = Run
		default:
			r.Auxiliary = strings.HasSuffix(id, ".doEmbed")
			if r.Auxiliary || strings.HasSuffix(id, ".doGenerate") || strings.HasSuffix(id, ".doStream") {
				r.Kind = ModelCall
				readVercelReply(r)
			}
		}
	},
}

// readVercelReply gives the reply the layout of the conventions.
func readVercelReply(r *reading) {
	if calls := r.str(vercelCalls); strings.HasPrefix(calls, "[{") {
		r.AskedForTools = true
		r.replace(outputMessages, r.join(`[{"role":"assistant","parts":`, calls, "}]"))
	} else if r.has(vercelText) {
		r.replyText = content{r.str(vercelText), true}
	}
}

// addVercelIssues reads the issues after the rejected value. That value is JSON
// on one line, so it cannot hold the marker.
func addVercelIssues(s *scratch, text string) bool {
	_, issues, _ := strings.Cut(text, "\nError message: ")
	s.addIssueList(issues)
	return true
}
