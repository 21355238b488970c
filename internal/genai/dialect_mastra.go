package genai

var mastraSpanType = newField()

// mastra is Mastra's OpenTelemetry exporter.
var mastra = dialect{
	scopes:      []string{"@mastra/otel-exporter"},
	traits:      always(toolSpans | groupedResults),
	keys:        map[field][]string{mastraSpanType: {"mastra.span.type"}},
	sessionKeys: []string{"mastra.metadata.threadId"},
	rejections: []rejection{
		{"Tool input validation failed for ", byFramework, certain(after("\n", func(s *scratch, text string) bool {
			return s.addLabelledLines(text, "- ")
		}))},
	},
	marks: setOf(mastraSpanType),
	// Its messages hold only the names of tools, so there is nothing to quote.
	refine: func(r *reading) { r.scope.traits |= toolSpans },
}
