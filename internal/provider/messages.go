package provider

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
)

// Messages is Anthropic's Messages API.
var Messages = &API{
	Provider: "anthropic", Operation: "chat", history: "messages",
	member: messagesMember, message: messagesMessage, reply: messagesEvent, note: noteAsMessage, failure: anthropicFailure,
}

func messagesMember(r *Request, name, value string) {
	switch name {
	case "system":
		r.History.addContent(system, value)
	case "thread":
		keep(&r.History.Earlier, rawjson.Get(value, "previous_message_id"))
	}
}

func messagesMessage(h *History, message string) {
	m := members(message, "role", "content")
	from := speakerOf(m[0])
	if !isArray(m[1]) {
		h.addContent(from, m[1])
	}
	for block := range rawjson.Elements(m[1]) {
		var kind string
		var p Part
		for name, value := range rawjson.Members(block) {
			switch name {
			case "type":
				kind = rawjson.Inner(value)
			case "id", "tool_use_id":
				p.id = value
			case "name":
				p.name = value
			case "text", "input", "content", "source":
				p.body = value
			case "is_error":
				p.Failed = value == "true"
			}
		}
		// Thoughts, and the tools that the provider runs itself, are left out.
		if known, ok := blockKinds[kind]; ok {
			p.Kind = known
			h.add(from, p)
		}
	}
	h.addEmptyReply(from)
}

var blockKinds = map[string]Kind{
	"text": TextPart, "tool_use": CallPart, "tool_result": ResultPart, "image": FilePart, "document": FilePart, "search_result": FilePart,
}

func messagesEvent(r *Reply, event string) {
	m := members(event, "type", "message", "index", "content_block", "delta", "usage")
	switch index := integer(m[2]); rawjson.Inner(m[0]) {
	case "message", "":
		r.readMessage(event)
	case "message_start":
		r.readMessage(m[1])
		r.startUsage = r.Usage
	case "content_block_start":
		block := members(m[3], "type", "id", "name")
		if block[0] == `"tool_use"` {
			r.addCall(index, block[1], block[2], "")
		}
	case "content_block_delta":
		delta := members(m[4], "text", "partial_json", "thinking")
		r.AddText(delta[0])
		r.addArguments(index, delta[1])
		r.Bytes += len(rawjson.Inner(delta[2]))
	case "message_delta":
		keep(&r.FinishReason, rawjson.Get(m[4], "stop_reason"))
		r.addToStartUsage(m[5])
	case "message_stop":
		r.Ended = true
	case "error":
		r.Failed = true
	}
}

func (r *Reply) readMessage(message string) {
	m := members(message, "id", "model", "stop_reason", "usage")
	keep(&r.ID, m[0])
	r.Kept = r.ID != ""
	keep(&r.Model, m[1])
	keep(&r.FinishReason, m[2])
	r.setUsage(m[3])
	r.addParts(messagesMessage, message)
}

func (r *Reply) addToStartUsage(later string) {
	if strings.HasPrefix(later, "{") && len(later) <= maxUsageBytes {
		r.Usage = "[" + cmp.Or(r.startUsage, "{}") + "," + later + "]"
	}
}

func anthropicFailure(_ http.Header, status int, _, message string) any {
	kinds := map[int]string{
		http.StatusBadRequest: "invalid_request_error", http.StatusUnauthorized: "authentication_error", http.StatusForbidden: "permission_error",
		http.StatusNotFound: "not_found_error", http.StatusTooManyRequests: "rate_limit_error",
	}
	return object{"type": "error", "error": object{"type": cmp.Or(kinds[status], "api_error"), "message": message}}
}
