package genai

import (
	"strings"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
)

var (
	strandsStart      = newField()
	strandsToolStatus = newField()
)

// strands is Strands Agents, which keeps content in span events.
var strands = dialect{
	scopes: []string{"strands.telemetry.tracer"},
	keys: map[field][]string{
		strandsStart:      {"gen_ai.event.start_time"},
		strandsToolStatus: {"gen_ai.tool.status"},
	},
	rejections: []rejection{
		{"Validation failed for input parameters: ", byFramework, certain((*scratch).addPydanticText)},
	},
	marks:  setOf(strandsStart),
	refine: refineStrands,
}

func refineStrands(r *reading) {
	r.scope.traits |= toolSpans | groupedResults
	if r.str(provider) == "strands-agents" {
		r.drop(provider)
	}
	switch r.Kind {
	case Run:
		// These are the totals of the agent's whole life, not of this run.
		r.drop(inputTokens, outputTokens, totalTokens, reasoningTokens, cacheReadTokens, cacheWriteTokens)
	case ModelCall:
		readStrandsMessages(r)
	case ToolCall:
		r.Failed = r.Failed || r.str(strandsToolStatus) == "error"
		r.setFromEvent(toolArguments, "gen_ai.tool.message", "content")
		r.setFromEvent(toolResult, "gen_ai.choice", "message")
		r.setFromEvent(outputMessages, detailsEvent, "gen_ai.output.messages")
		if !r.has(toolResult) {
			// Under the latest conventions a failure's text is only here.
			for message := range rawjson.Elements(r.str(outputMessages)) {
				for p := range rawjson.Elements(rawjson.Get(message, "parts")) {
					r.replace(toolResult, rawjson.Get(p, "response"))
				}
			}
		}
	default:
	}
}

// readStrandsMessages makes a history of the events at either end of the span's, which has one for each message.
func readStrandsMessages(r *reading) {
	events := r.span.Events()
	start := len(r.arena)
	r.join("[")
	// A tool's result is on its own span, and nothing before it is new.
	newest := events.Len() - 1
	for newest > 0 && newest > events.Len()-maxInputs && !endsStrandsNews(events.At(newest).Name()) {
		newest--
	}
	var reply string
	for i := 0; i < events.Len(); i++ {
		if i == 2 {
			i = max(i, newest)
		}
		event := events.At(i)
		role, isMessage := strings.CutSuffix(strings.TrimPrefix(event.Name(), "gen_ai."), ".message")
		if value, ok := event.Attributes().Get("message"); ok && event.Name() == "gen_ai.choice" {
			reply = value.Str()
		} else if value, ok := event.Attributes().Get("content"); ok && isMessage {
			parts := value.Str()
			if endsStrandsNews(event.Name()) {
				parts = `[{"toolResult":{}}]`
			} else if !strings.HasPrefix(parts, "[") || isPlaceholder(parts) {
				parts = `[{"type":"text"}]`
			}
			r.join(`{"role":"`, role, `","parts":`, parts, "},")
		}
	}
	if len(r.arena) > start+1 {
		r.arena[len(r.arena)-1] = ']'
		r.replace(inputMessages, r.since(start))
	}
	if strings.HasPrefix(reply, "[") && !isPlaceholder(reply) {
		r.replace(outputMessages, r.join(`[{"role":"assistant","parts":`, reply, "}]"))
	}
}

func endsStrandsNews(event string) bool {
	return event == "gen_ai.tool.message" || event == "gen_ai.assistant.message"
}
