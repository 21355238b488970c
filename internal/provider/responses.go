package provider

import (
	"cmp"
	"strings"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
)

// Responses is OpenAI's Responses API.
var Responses = &API{
	Provider: "openai", Operation: "chat", history: "input",
	member: responsesMember, message: responsesItem, reply: responsesEvent, note: responsesNote, failure: openAIFailure,
}

func responsesMember(r *Request, name, value string) {
	switch name {
	case "instructions":
		r.instructions = value
		r.History.addContent(system, value)
	case "prompt":
		// A stored prompt's variables are all that the request shows of it.
		r.History.add(system, Part{Kind: TextPart, body: rawjson.Get(value, "id")})
		for _, variable := range rawjson.Members(rawjson.Get(value, "variables")) {
			r.History.add(system, contentPart(variable))
		}
	case "previous_response_id":
		keep(&r.History.Earlier, value)
	case "conversation":
		keep(&r.History.Earlier, cmp.Or(rawjson.Get(value, "id"), value))
		r.History.Stays = value != "null"
	}
}

func responsesItem(h *History, item string) {
	var kind, role, id, name, body string
	for member, value := range rawjson.Members(item) {
		switch member {
		case "type":
			kind = value
		case "role":
			role = value
		case "call_id":
			id = value
		case "name":
			name = value
		case "content", "output", "arguments", "input", "action", "actions", "operation":
			body = value
		}
	}
	switch {
	case role != "":
		h.addContent(speakerOf(role), body)
		h.addEmptyReply(speakerOf(role))
	case strings.HasSuffix(kind, `_output"`):
		h.add(user, Part{Kind: ResultPart, id: id, body: body, isFile: kind == `"computer_call_output"`})
	case rawjson.IsString(id):
		h.add(model, Part{Kind: CallPart, id: id, name: cmp.Or(name, kind), body: body})
	}
}

func responsesNote(r *Request, quoted string) {
	if r.History.Earlier == "" && isArray(r.messages) {
		noteAsMessage(r, quoted)
		return
	}
	// The provider would keep an input item for good. Instructions hold for one request.
	if earlier := rawjson.Inner(r.instructions); earlier != "" {
		quoted = `"` + earlier + `\n\n` + quoted[1:]
	}
	r.set("instructions", r.instructions, quoted)
}

func responsesEvent(r *Reply, event string) {
	m := members(event, "type", "response", "delta", "item")
	switch kind := rawjson.Inner(m[0]); kind {
	case "":
		r.readResponse(event)
	case "response.output_item.done":
		r.addItem(m[3])
	case "error":
		r.Failed = true
	case "response.completed", "response.incomplete", "response.failed":
		r.readResponse(m[1])
		r.Ended = true
	default:
		r.Bytes += len(rawjson.Inner(m[2]))
		r.readResponse(m[1])
	}
}

func (r *Reply) readResponse(response string) {
	var output string
	for name, value := range rawjson.Members(response) {
		switch name {
		case "id":
			keep(&r.ID, value)
			r.Kept = true
		case "model":
			keep(&r.Model, value)
		case "service_tier":
			keep(&r.Tier, value)
		case "usage":
			r.setUsage(value)
		case "status":
			r.Failed = r.Failed || value == `"failed"`
			if value == `"completed"` {
				r.FinishReason = "stop"
			}
		case "incomplete_details":
			keep(&r.FinishReason, rawjson.Get(value, "reason"))
		case "output":
			output = value
		case "background":
			r.Background = value == "true"
		}
	}
	// A stream's last event repeats the items, but on some hosts it has none.
	if firstElement(output) != "" {
		r.Text, r.Calls, r.WebSearches, r.FileSearches = Text{}, nil, 0, 0
	}
	for item := range rawjson.Elements(output) {
		r.addItem(item)
	}
}

func (r *Reply) addItem(item string) {
	counted := r.Bytes
	r.addParts(responsesItem, item)
	// A stream's deltas have been counted already.
	r.Bytes = max(counted, r.Bytes-counted)
	switch rawjson.Get(item, "type") {
	case `"web_search_call"`:
		// Opening a page or searching within one is not billed.
		if action := rawjson.Get(item, "action", "type"); action == "" || action == `"search"` {
			r.WebSearches++
		}
	case `"file_search_call"`:
		r.FileSearches++
	}
}
