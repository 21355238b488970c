package genai

import "strings"

// claudeCode is Claude Code and the Claude Agent SDK. Its own attribute names are
// too plain to mean anything in another scope, so they have no fields.
var claudeCode = dialect{
	scopes: []string{"com.anthropic.claude_code.tracing"},
	claims: func(r *reading) bool { return strings.HasPrefix(r.span.Name(), "claude_code.") },
	traits: always(toolSpans),
	refine: func(r *reading) {
		switch r.Kind {
		case ModelCall:
			r.setFromAttribute(cost, "cost_usd")
			r.setFromAttribute(speed, "speed")
			if r.attribute("cache_ttl") == "1h" {
				r.alias(cacheHourTokens, cacheWriteTokens)
			}
		case ToolCall:
			readClaudeCodeTool(r)
		default:
			// The tool's own span has no status.
			r.FailsParent = r.Failed && r.span.Name() == "claude_code.tool.execution"
		}
	},
}

func readClaudeCodeTool(r *reading) {
	for _, name := range [...]string{"output", "content", "diff"} {
		r.setFromEvent(toolResult, "tool.output", name)
	}
	r.setFromAttribute(toolArguments, "full_command")
	// A path is not all of a file tool's arguments, but with the text that was read or written it tells calls apart.
	if r.has(toolResult) {
		r.setFromAttribute(toolArguments, "file_path")
	}
}
