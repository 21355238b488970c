package genai

import "strings"

// agentFramework is Microsoft Agent Framework, which follows the conventions.
var agentFramework = dialect{
	scopes: []string{"agent_framework"},
	traits: always(toolSpans),
	rejections: []rejection{
		{"Argument parsing failed.", inMessage, func(s *scratch, text string) bool {
			// The fields are named only with include_detailed_errors.
			if heading, _, _ := strings.Cut(text, "\n"); strings.Contains(heading, " validation error") {
				s.addPydanticText(text)
			}
			return true
		}},
	},
}
