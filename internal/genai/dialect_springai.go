package genai

import "strings"

var springKind = newField()

// springAI is Spring AI. Its scope is that of the whole application.
var springAI = dialect{
	scopes: []string{"org.springframework.boot"},
	keys: map[field][]string{
		springKind:    {"spring.ai.kind"},
		toolName:      {"spring.ai.tool.definition.name"},
		toolCallID:    {"spring.ai.tool.call.id"},
		toolArguments: {"spring.ai.tool.call.arguments"},
		toolResult:    {"spring.ai.tool.call.result"},
	},
	sessionKeys: []string{"spring.ai.chat.client.conversation.id"},
	marks:       setOf(springKind),
	refine: func(r *reading) {
		switch r.str(springKind) {
		case "chat_client":
			r.Kind = Run
		case "tool_call":
			r.Kind = ToolCall
		}
		r.AskedForTools = r.AskedForTools || strings.Contains(r.str(finishReasons), "TOOL")
	},
}
