package genai

import "strings"

// claudeCode is Claude Code and the Claude Agent SDK. Its own attribute names are
// too plain to mean anything in another scope, so they have no fields.
var claudeCode = dialect{
	scopes: []string{"com.anthropic.claude_code.tracing"},
	claims: func(r *reading) bool { return strings.HasPrefix(r.span.Name(), "claude_code.") },
	traits: always(toolSpans),
	refine: func(r *reading) {
		if !r.has(operation) {
			readOlderClaudeCode(r)
		}
		switch r.Kind {
		case ModelCall:
			if !r.has(inputTokens) {
				r.cacheApart = true
				r.setFromAttribute(inputTokens, "input_tokens")
				r.setFromAttribute(outputTokens, "output_tokens")
				r.setFromAttribute(cacheReadTokens, "cache_read_tokens")
				r.setFromAttribute(cacheWriteTokens, "cache_creation_tokens")
			}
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

// readOlderClaudeCode tells the spans of releases that had no operation names.
func readOlderClaudeCode(r *reading) {
	switch r.span.Name() {
	case "claude_code.interaction":
		r.Kind = Run
	case "claude_code.llm_request":
		r.Kind = ModelCall
	case "claude_code.tool":
		r.Kind = ToolCall
		r.setFromAttribute(toolName, "tool_name")
	}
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
