package provider

import (
	"cmp"
	"net/http"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
)

// Gemini is Google's generateContent, also on Vertex AI. It takes each name in two spellings.
var Gemini = &API{
	Provider: "gcp.gemini", Operation: "generate_content", history: "contents",
	member: geminiMember, message: geminiContent, reply: geminiReply, failure: googleFailure,
	note: func(r *Request, quoted string) {
		r.appendTo(r.messages, `{"role":"user","parts":[{"text":`+quoted+`}]}`)
	},
}

// GeminiEmbeddings is Google's embedContent and batchEmbedContents.
var GeminiEmbeddings = &API{
	Provider: "gcp.gemini", Operation: "embeddings", history: "requests", reply: geminiReply, failure: googleFailure,
	message: func(h *History, request string) { geminiContent(h, rawjson.Get(request, "content")) },
	member: func(r *Request, name, value string) {
		if name == "content" {
			geminiContent(&r.History, value)
		}
	},
}

func geminiMember(r *Request, name, value string) {
	switch name {
	case "systemInstruction", "system_instruction":
		r.History.addContent(system, rawjson.Get(value, "parts"))
	case "generationConfig", "generation_config":
		m := members(value, "maxOutputTokens", "max_output_tokens")
		r.MaxOutput = integer(cmp.Or(m[0], m[1]))
	}
}

func geminiContent(h *History, content string) {
	m := members(content, "role", "parts")
	from := speakerOf(m[0])
	for part := range rawjson.Elements(m[1]) {
		if p, ok := geminiPart(part); ok {
			h.add(from, p)
		}
	}
	h.addEmptyReply(from)
}

func geminiPart(part string) (p Part, ok bool) {
	for name, value := range rawjson.Members(part) {
		if value == "null" {
			continue
		}
		switch name {
		case "thought":
			if value == "true" {
				return p, false
			}
		case "text":
			p = Part{Kind: TextPart, body: value}
		case "functionCall", "function_call":
			m := members(value, "id", "name", "args")
			p = Part{Kind: CallPart, id: m[0], name: m[1], body: cmp.Or(m[2], "{}")}
		case "functionResponse", "function_response":
			m := members(value, "id", "name", "response")
			p = Part{Kind: ResultPart, id: m[0], name: m[1], body: geminiResult(m[2])}
		case "inlineData", "inline_data", "fileData", "file_data":
			p = Part{Kind: FilePart, body: value}
		}
	}
	return p, p != Part{}
}

// geminiResult takes a text out of the object that the API makes a caller put around it.
func geminiResult(response string) string {
	text := ""
	for name, value := range rawjson.Members(response) {
		if text != "" || name != "output" && name != "result" || !rawjson.IsString(value) {
			return response
		}
		text = value
	}
	return cmp.Or(text, response)
}

func geminiReply(r *Reply, event string) {
	m := members(event, "responseId", "modelVersion", "usageMetadata", "candidates", "error")
	keep(&r.ID, m[0])
	keep(&r.Model, m[1])
	r.setUsage(m[2])
	r.Failed = r.Failed || m[4] != ""
	candidate := members(firstElement(m[3]), "content", "finishReason", "groundingMetadata")
	r.addParts(geminiContent, candidate[0])
	keep(&r.FinishReason, candidate[1])
	searches := 0
	for range rawjson.Elements(rawjson.Get(candidate[2], "webSearchQueries")) {
		searches++
	}
	r.WebSearches = max(r.WebSearches, searches)
}

func googleFailure(_ http.Header, status int, _, message string) any {
	kinds := map[int]string{
		http.StatusBadRequest: "INVALID_ARGUMENT", http.StatusUnauthorized: "UNAUTHENTICATED", http.StatusForbidden: "PERMISSION_DENIED",
		http.StatusNotFound: "NOT_FOUND", http.StatusTooManyRequests: "RESOURCE_EXHAUSTED",
	}
	return object{"error": object{"code": status, "message": message, "status": cmp.Or(kinds[status], "UNAVAILABLE")}}
}
