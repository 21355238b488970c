package runguardproxyreceiver

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"net/http"
)

// turn is what the scripted model says: words, or a search. It uses 10,000 tokens of input, 4,000 of them cached, and 100 of output.
type turn struct{ id, text, query string }

func (t turn) arguments() object { return object{"query": t.query} }

// halves is how a stream gives the arguments.
func (t turn) halves() []string {
	text := marshal(t.arguments())
	return []string{text[:5], text[5:]}
}

// wire is one API, as a provider and an agent speak it.
type wire struct {
	name, path, streamPath, history string
	fixed                           object
	usd                             float64
	user                            func(text string) object
	// said is the reply as the next request quotes it.
	said   func(turn) object
	result func(t turn, text string) object
	whole  func(turn) object
	events func(turn) []object
	// frame is nil for server-sent events.
	frame func(event object) []byte
	// refusal is a part of the error that only this API's shape has.
	refusal string
}

var wires = []*wire{chatWire, responsesWire, messagesWire, geminiWire, converseWire}

func userMessage(text string) object { return object{"role": "user", "content": text} }

var chatUsage = object{"prompt_tokens": 10_000, "completion_tokens": 100, "prompt_tokens_details": object{"cached_tokens": 4_000}}

func chatSaid(t turn) object {
	if t.query == "" {
		return object{"role": "assistant", "content": t.text}
	}
	call := object{"id": t.id, "type": "function", "function": object{"name": "search", "arguments": marshal(t.arguments())}}
	return object{"role": "assistant", "content": nil, "tool_calls": []object{call}}
}

var chatWire = &wire{
	name: "chat", path: "/v1/chat/completions", history: "messages", fixed: object{"model": "gpt-4o"}, usd: 0.021, refusal: `"code":"runguard_breaker_open"`,
	user: userMessage, said: chatSaid,
	result: func(t turn, text string) object { return object{"role": "tool", "tool_call_id": t.id, "content": text} },
	whole: func(t turn) object {
		choice := object{"index": 0, "message": chatSaid(t), "finish_reason": "stop"}
		return object{"id": "chatcmpl-" + t.id, "model": "gpt-4o", "choices": []object{choice}, "usage": chatUsage}
	},
	events: func(t turn) (events []object) {
		deltas := []object{{"role": "assistant", "content": t.text}}
		if t.query != "" {
			deltas = append(deltas, object{"tool_calls": []object{{"index": 0, "id": t.id, "function": object{"name": "search", "arguments": ""}}}})
			for _, half := range t.halves() {
				deltas = append(deltas, object{"tool_calls": []object{{"index": 0, "function": object{"arguments": half}}}})
			}
		}
		for _, delta := range deltas {
			events = append(events, object{"id": "chatcmpl-" + t.id, "model": "gpt-4o", "choices": []object{{"index": 0, "delta": delta}}, "usage": nil})
		}
		return append(events, object{"choices": []object{{"index": 0, "delta": object{}, "finish_reason": "stop"}}}, object{"choices": []object{}, "usage": chatUsage})
	},
}

func responsesSaid(t turn) object {
	if t.query == "" {
		return object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": t.text}}}
	}
	return object{"type": "function_call", "call_id": t.id, "name": "search", "arguments": marshal(t.arguments())}
}

func responsesWhole(t turn) object {
	return object{
		"id": "resp_" + t.id, "object": "response", "status": "completed", "model": "gpt-4o", "error": nil,
		"output": []object{{"type": "reasoning", "summary": []object{}}, responsesSaid(t)},
		"usage":  object{"input_tokens": 10_000, "output_tokens": 100, "input_tokens_details": object{"cached_tokens": 4_000}},
	}
}

var responsesWire = &wire{
	name: "responses", path: "/v1/responses", history: "input", fixed: object{"model": "gpt-4o"}, usd: 0.021, refusal: `"code":"runguard_breaker_open"`,
	user: userMessage, said: responsesSaid, whole: responsesWhole,
	result: func(t turn, text string) object {
		return object{"type": "function_call_output", "call_id": t.id, "output": text}
	},
	events: func(t turn) []object {
		return []object{
			{"type": "response.created", "response": object{"id": "resp_" + t.id, "status": "in_progress", "output": []object{}, "usage": nil}},
			{"type": "response.output_text.delta", "delta": t.text},
			{"type": "response.output_item.done", "item": responsesSaid(t)},
			{"type": "response.completed", "response": responsesWhole(t)},
		}
	},
}

func messagesBlock(t turn) object {
	if t.query == "" {
		return object{"type": "text", "text": t.text}
	}
	return object{"type": "tool_use", "id": t.id, "name": "search", "input": t.arguments()}
}

func messagesWhole(t turn, content []object, output int, stop any) object {
	return object{
		"id": "msg_" + t.id, "type": "message", "role": "assistant", "model": "claude-sonnet-4-5", "content": content, "stop_reason": stop,
		"usage": object{"input_tokens": 6_000, "cache_read_input_tokens": 4_000, "output_tokens": output},
	}
}

var messagesWire = &wire{
	name: "messages", path: "/v1/messages", history: "messages", fixed: object{"model": "claude-sonnet-4-5"}, usd: 0.0207, refusal: `"type":"permission_error"`,
	user: userMessage,
	said: func(t turn) object { return object{"role": "assistant", "content": []object{messagesBlock(t)}} },
	result: func(t turn, text string) object {
		return object{"role": "user", "content": []object{{"type": "tool_result", "tool_use_id": t.id, "content": []object{{"type": "text", "text": text}}}}}
	},
	whole: func(t turn) object { return messagesWhole(t, []object{messagesBlock(t)}, 100, "end_turn") },
	events: func(t turn) []object {
		events := []object{
			{"type": "message_start", "message": messagesWhole(t, []object{}, 1, nil)},
			{"type": "content_block_start", "index": 0, "content_block": object{"type": "text", "text": ""}},
			{"type": "content_block_delta", "index": 0, "delta": object{"type": "text_delta", "text": t.text}},
		}
		if t.query != "" {
			events = append(events, object{"type": "content_block_start", "index": 1, "content_block": object{"type": "tool_use", "id": t.id, "name": "search", "input": object{}}})
			for _, half := range t.halves() {
				events = append(events, object{"type": "content_block_delta", "index": 1, "delta": object{"type": "input_json_delta", "partial_json": half}})
			}
		}
		return append(events, object{"type": "message_delta", "delta": object{"stop_reason": "end_turn"}, "usage": object{"output_tokens": 100}}, object{"type": "message_stop"})
	},
}

func geminiSaid(t turn) object {
	if t.query == "" {
		return object{"role": "model", "parts": []object{{"text": t.text}}}
	}
	return object{"role": "model", "parts": []object{{"functionCall": object{"name": "search", "args": t.arguments()}}}}
}

func geminiWhole(t turn) object {
	return object{
		"responseId": t.id, "modelVersion": "gemini-2.5-pro", "candidates": []object{{"content": geminiSaid(t), "finishReason": "STOP"}},
		"usageMetadata": object{"promptTokenCount": 10_000, "cachedContentTokenCount": 4_000, "candidatesTokenCount": 40, "thoughtsTokenCount": 60},
	}
}

var geminiWire = &wire{
	name: "gemini", path: "/v1beta/models/gemini-2.5-pro:generateContent", streamPath: "/v1beta/models/gemini-2.5-pro:streamGenerateContent?alt=sse",
	history: "contents", usd: 0.009, refusal: `"status":"PERMISSION_DENIED"`, said: geminiSaid, whole: geminiWhole,
	user: func(text string) object { return object{"role": "user", "parts": []object{{"text": text}}} },
	result: func(_ turn, text string) object {
		return object{"role": "user", "parts": []object{{"functionResponse": object{"name": "search", "response": object{"output": text}}}}}
	},
	events: func(t turn) []object {
		thought := object{"role": "model", "parts": []object{{"text": "Thinking of " + t.id, "thought": true}}}
		return []object{{"candidates": []object{{"content": thought}}, "usageMetadata": object{"promptTokenCount": 10_000}}, geminiWhole(t)}
	},
}

func converseSaid(t turn) object {
	if t.query == "" {
		return object{"role": "assistant", "content": []object{{"text": t.text}}}
	}
	return object{"role": "assistant", "content": []object{{"toolUse": object{"toolUseId": t.id, "name": "search", "input": t.arguments()}}}}
}

const conversePath = "/model/anthropic.claude-sonnet-4-5-20250929-v1%3A0/converse"

var converseUsage = object{"inputTokens": 6_000, "cacheReadInputTokens": 4_000, "outputTokens": 100, "totalTokens": 10_100}

var converseWire = &wire{
	name: "converse", path: conversePath, streamPath: conversePath + "-stream", history: "messages", usd: 0.02277, refusal: `{"message":`,
	said: converseSaid,
	user: func(text string) object { return object{"role": "user", "content": []object{{"text": text}}} },
	result: func(t turn, text string) object {
		return object{"role": "user", "content": []object{{"toolResult": object{"toolUseId": t.id, "content": []object{{"text": text}}}}}}
	},
	whole: func(t turn) object {
		return object{"output": object{"message": converseSaid(t)}, "stopReason": "end_turn", "usage": converseUsage}
	},
	events: func(t turn) []object {
		events := []object{{"role": "assistant"}, {"contentBlockIndex": 0, "delta": object{"text": t.text}}}
		if t.query != "" {
			events = append(events, object{"contentBlockIndex": 1, "start": object{"toolUse": object{"toolUseId": t.id, "name": "search"}}})
			for _, half := range t.halves() {
				events = append(events, object{"contentBlockIndex": 1, "delta": object{"toolUse": object{"input": half}}})
			}
		}
		return append(events, object{"stopReason": "end_turn"}, object{"usage": converseUsage})
	},
	frame: func(event object) []byte {
		const headers = "\x0d:message-type\x07\x00\x05event"
		payload := marshal(event)
		frame := binary.BigEndian.AppendUint32(nil, uint32(16+len(headers)+len(payload)))
		frame = binary.BigEndian.AppendUint32(frame, uint32(len(headers)))
		frame = append(binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame)), headers+payload...)
		return binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame))
	},
}

// reply returns a response's type and body.
func (w *wire) reply(t turn, stream bool) (contentType string, body []byte) {
	if !stream {
		return "application/json", []byte(marshal(w.whole(t)))
	}
	if w.frame != nil {
		for _, event := range w.events(t) {
			body = append(body, w.frame(event)...)
		}
		return "application/vnd.amazon.eventstream", body
	}
	for _, event := range w.events(t) {
		body = fmt.Appendf(body, "event: any\r\ndata: %s\r\n\r\n", marshal(event))
	}
	if w.name == "chat" {
		body = append(body, "data: [DONE]\n\n"...)
	}
	return "text/event-stream; charset=utf-8", body
}

// saying writes in pieces that end anywhere in an event.
func (w *wire) saying(t turn, stream bool) http.HandlerFunc {
	return func(out http.ResponseWriter, _ *http.Request) {
		contentType, body := w.reply(t, stream)
		out.Header().Set("Content-Type", contentType)
		for ; len(body) > 0; body = body[min(len(body), 97):] {
			_, _ = out.Write(body[:min(len(body), 97)])
			out.(http.Flusher).Flush()
		}
	}
}
