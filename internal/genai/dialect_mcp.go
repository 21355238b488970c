package genai

import (
	"strings"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

var mcpMethod = newField()

// mcp is the Model Context Protocol's clients and servers, under any framework.
var mcp = dialect{
	keys: map[field][]string{mcpMethod: {"mcp.method.name"}},
	rejections: []rejection{
		{"Error executing tool ", byFramework, func(s *scratch, text string) bool {
			// The server names the model that it builds from a tool's signature after the tool.
			heading, _, _ := strings.Cut(text, "\n")
			return strings.Contains(heading, " validation error") && strings.HasSuffix(heading, "Arguments") && s.addPydanticText(text)
		}},
	},
	marks: setOf(mcpMethod),
	refine: func(r *reading) {
		// The framework's own span has the arguments and the result. The protocol's
		// spans beneath it repeat the call, and end first.
		if kind := r.span.Kind(); kind == ptrace.SpanKindServer || kind == ptrace.SpanKindClient && !r.has(toolArguments) {
			r.Kind = Other
		}
	},
}
