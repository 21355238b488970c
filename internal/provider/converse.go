package provider

import (
	"cmp"
	"net/http"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
)

// Converse is Amazon Bedrock's.
var Converse = &API{
	Provider: "aws.bedrock", Operation: "chat", history: "messages",
	member: converseMember, message: converseMessage, reply: converseEvent, note: converseNote, failure: amazonFailure,
}

func converseMember(r *Request, name, value string) {
	switch name {
	case "system":
		r.History.addContent(system, value)
	case "inferenceConfig":
		r.MaxOutput = integer(rawjson.Get(value, "maxTokens"))
	case "serviceTier":
		keep(&r.Tier, rawjson.Get(value, "type"))
	}
}

func converseMessage(h *History, message string) {
	m := members(message, "role", "content")
	from := speakerOf(m[0])
	for block := range rawjson.Elements(m[1]) {
		for kind, value := range rawjson.Members(block) {
			switch kind {
			case "text":
				h.add(from, Part{Kind: TextPart, body: value})
			case "toolUse":
				call := members(value, "toolUseId", "name", "input")
				h.add(from, Part{Kind: CallPart, id: call[0], name: call[1], body: call[2]})
			case "toolResult":
				result := members(value, "toolUseId", "content", "status")
				h.add(from, Part{Kind: ResultPart, id: result[0], body: result[1], Failed: result[2] == `"error"`})
			case "cachePoint", "reasoningContent":
			default:
				h.add(from, Part{Kind: FilePart, body: value})
			}
		}
	}
	h.addEmptyReply(from)
}

// converseNote adds to the last message, since the roles must take turns.
func converseNote(r *Request, quoted string) {
	messages := rawjson.Tail(r.messages)
	messages.Take(']')
	r.appendTo(rawjson.Get(messages.Value(), "content"), `{"text":`+quoted+`}`)
}

// converseEvent tells events by their members. Their types are in the frames' headers.
func converseEvent(r *Reply, event string) {
	m := members(event, "output", "stopReason", "usage", "contentBlockIndex", "start", "delta")
	r.addParts(converseMessage, rawjson.Get(m[0], "message"))
	keep(&r.FinishReason, m[1])
	r.setUsage(m[2])
	r.Ended = m[2] != ""
	r.Failed = r.Failed || rawjson.Get(event, "message") != ""
	if call := members(rawjson.Get(m[4], "toolUse"), "toolUseId", "name"); call[1] != "" {
		r.addCall(integer(m[3]), call[0], call[1], "")
	}
	delta := members(m[5], "text", "toolUse", "reasoningContent")
	r.AddText(delta[0])
	r.addArguments(integer(m[3]), rawjson.Get(delta[1], "input"))
	r.Bytes += len(rawjson.Get(delta[2], "text"))
}

func amazonFailure(header http.Header, status int, _, message string) any {
	kinds := map[int]string{
		http.StatusBadRequest: "ValidationException", http.StatusUnauthorized: "UnrecognizedClientException",
		http.StatusForbidden: "AccessDeniedException", http.StatusNotFound: "ResourceNotFoundException", http.StatusTooManyRequests: "ThrottlingException",
	}
	header.Set("X-Amzn-Errortype", cmp.Or(kinds[status], "ServiceUnavailableException"))
	return object{"message": message}
}
