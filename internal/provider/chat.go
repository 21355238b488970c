package provider

import (
	"cmp"
	"net/http"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
)

// Chat is OpenAI's Chat Completions, which most other providers and local servers speak too.
var Chat = &API{
	Provider: "openai", Operation: "chat", history: "messages",
	member: chatMember, message: chatMessage, reply: chatReply, note: noteAsMessage, failure: openAIFailure,
}

// Embeddings is OpenAI's.
var Embeddings = &API{
	Provider: "openai", Operation: "embeddings", history: "input",
	message: func(h *History, input string) { h.Bytes += rawjson.Size(input) }, reply: chatReply, failure: openAIFailure,
}

func chatMember(r *Request, name, value string) {
	if name == "stream_options" {
		r.streamOptions = value
	}
}

// AskForUsage has a Chat Completions stream report its tokens, which it does only when asked.
// It reports whether the caller had not asked.
func (r *Request) AskForUsage() bool {
	if r.API != Chat || !r.Stream || rawjson.Get(r.streamOptions, "include_usage") == "true" {
		return false
	}
	options := `"include_usage":true`
	if others := rawjson.Without(r.streamOptions, "include_usage"); others != "" {
		options = others + "," + options
	}
	r.set("stream_options", r.streamOptions, "{"+options+"}")
	return true
}

func chatMessage(h *History, message string) {
	m := members(message, "role", "content", "tool_calls", "tool_call_id", "function_call")
	role, content, calls, answers, oldCall := m[0], m[1], m[2], m[3], m[4]
	if role == `"tool"` || role == `"function"` {
		h.add(user, Part{Kind: ResultPart, id: answers, body: content})
		return
	}
	from := speakerOf(role)
	h.addContent(from, content)
	for call := range rawjson.Elements(calls) {
		h.add(model, chatCall(call))
	}
	if oldCall != "" {
		h.add(model, chatFunction("", oldCall))
	}
	h.addEmptyReply(from)
}

func chatCall(call string) Part {
	m := members(call, "id", "function", "custom")
	return chatFunction(m[0], cmp.Or(m[1], m[2]))
}

func chatFunction(id, function string) Part {
	m := members(function, "name", "arguments", "input")
	return Part{Kind: CallPart, id: id, name: m[0], body: cmp.Or(m[1], m[2])}
}

func chatReply(r *Reply, event string) {
	m := members(event, "id", "model", "service_tier", "usage", "choices", "error")
	keep(&r.ID, m[0])
	keep(&r.Model, m[1])
	keep(&r.Tier, m[2])
	r.setUsage(m[3])
	r.Failed = r.Failed || m[5] != ""
	r.onlyUsage = m[3] != "" && m[5] == ""
	for choice := range rawjson.Elements(m[4]) {
		r.onlyUsage = false
		c := members(choice, "index", "message", "delta", "finish_reason")
		if integer(c[0]) == 0 {
			r.addChatMessage(cmp.Or(c[1], c[2]))
			keep(&r.FinishReason, c[3])
		}
	}
}

func (r *Reply) addChatMessage(message string) {
	m := members(message, "content", "refusal", "tool_calls", "function_call", "reasoning_content", "reasoning")
	r.AddText(m[0])
	r.AddText(m[1])
	for block := range rawjson.Elements(m[0]) {
		r.AddText(rawjson.Get(block, "text"))
	}
	r.AddChatCalls(m[2])
	if m[3] != "" {
		r.addPieceOfCall(0, chatFunction("", m[3]))
	}
	r.Bytes += len(rawjson.Inner(cmp.Or(m[4], m[5])))
}

// AddChatCalls takes an array of tool calls in the shape of Chat Completions, or of their pieces.
func (r *Reply) AddChatCalls(calls string) {
	for call := range rawjson.Elements(calls) {
		r.addPieceOfCall(integer(rawjson.Get(call, "index")), chatCall(call))
	}
}

// addPieceOfCall goes by the id too, since some providers give every call the index 0.
func (r *Reply) addPieceOfCall(index int, p Part) {
	call := r.callAt(index)
	if call == nil || p.ID() != "" && p.ID() != call.ID {
		r.addCall(index, p.id, p.name, p.body)
		return
	}
	keep(&call.Name, p.name)
	r.addArguments(index, p.body)
}

func openAIFailure(_ http.Header, _ int, code, message string) any {
	return object{"error": object{"message": message, "type": code, "code": code, "param": nil}}
}
