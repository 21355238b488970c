package genai

import (
	"strings"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
	providers "github.com/otel-runguard/runguard/internal/provider"
)

var genkitKind = newField()

// genkit is Google's Genkit, whose spans hold each action's input and output as JSON.
var genkit = dialect{
	scopes:      []string{"genkit-tracer"},
	claims:      func(r *reading) bool { return r.has(genkitKind) },
	traits:      always(toolSpans | groupedResults),
	keys:        map[field][]string{genkitKind: {"genkit:metadata:subtype"}},
	sessionKeys: []string{"genkit:metadata:agent:sessionId", "genkit:sessionId"},
	marks:       setOf(genkitKind),
	refine: func(r *reading) {
		switch r.str(genkitKind) {
		case "agent":
			r.Kind = Run
			r.setFromAttribute(agentName, "genkit:name")
		case "tool", "tool.v2":
			r.Kind = ToolCall
			r.setFromAttribute(toolName, "genkit:name")
			r.setFromAttribute(toolArguments, "genkit:input")
			r.setFromAttribute(toolResult, "genkit:output")
		case "model":
			r.Kind = ModelCall
			readGenkitCall(r)
		}
	},
}

func readGenkitCall(r *reading) {
	r.setFromAttribute(requestModel, "genkit:name")
	if messages := rawjson.Get(r.attribute("genkit:input"), "messages"); messages != "" {
		r.replace(inputMessages, messages)
	}
	output := r.attribute("genkit:output")
	if reply := rawjson.Get(output, "message"); reply != "" {
		r.replace(outputMessages, r.join("[", reply, "]"))
		r.replace(finishReasons, rawjson.Get(output, "finishReason"))
		r.AskedForTools = strings.Contains(reply, `"toolRequest":`)
	}
	// Genkit's own counts may lack the cache, so the provider's reply comes first.
	for _, path := range [...][]string{{"raw", "usage"}, {"custom", "usage"}, {"custom", "usageMetadata"}, {"usage"}} {
		usage := rawjson.Get(output, path...)
		if _, ok := providers.ReadUsage(usage); ok {
			r.replace(usageObject, usage)
			return
		}
	}
}
