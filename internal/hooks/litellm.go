package hooks

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
	"github.com/otel-runguard/runguard/internal/names"
	"github.com/otel-runguard/runguard/internal/provider"
)

const (
	maxHeaders, maxHeaderBytes = 256, 8 << 10
	// hiddenValue is what LiteLLM sends for a header that its config does not list under extra_headers.
	hiddenValue = "[present]"
	// maxMadeUpID fits the UUID or trace id that LiteLLM gives a request which names no session.
	maxMadeUpID = 36
)

// LiteLLM reads a post from LiteLLM's generic guardrail.
//
// A request has the history, whose end holds the last reply's calls and their
// results. A response says when a reply ended, which tells waiting from looping.
func (r *Reader) LiteLLM(body []byte) (*Event, error) {
	text, err := object(body)
	if err != nil {
		return nil, err
	}
	var kind, request, session, messages, texts, asked, headers, caller string
	pick(text, map[string]*string{
		"input_type": &kind, "litellm_call_id": &request, "litellm_trace_id": &session, "structured_messages": &messages,
		"texts": &texts, "tool_calls": &asked, "request_headers": &headers, "request_data": &caller,
	})
	switch unquote(kind) {
	case "response":
		r.liteLLMReplied(keyOf(request), texts, asked)
		return &Event{Name: "response", Service: "litellm"}, nil
	case "request":
	default:
		return nil, errors.New("input_type is neither request nor response, so the body is not from LiteLLM's guardrail")
	}

	header, named := readHeaders(headers)
	from := Caller{Key: rawjson.Get(caller, "user_api_key_hash"), Session: cmp.Or(header.Get(names.SessionHeader), unquote(session))}
	if !named && len(from.Session) <= maxMadeUpID {
		from.Session, from.NewSession = "", from.Session
	}
	var history provider.History
	provider.Chat.ReadHistory(&history, messages)
	e, place := r.Follow(from, &history)
	e.Name, e.Service, e.Header = "request", "litellm", header
	r.asked.put(keyOf(request), place)
	return e, nil
}

func (r *Reader) liteLLMReplied(request key, texts, calls string) {
	place, found := r.asked.get(request)
	if !found {
		return
	}
	var reply provider.Reply
	for text := range rawjson.Elements(texts) {
		reply.AddText(text)
	}
	reply.AddChatCalls(calls)
	r.Replied(&place, &reply)
}

// readHeaders returns the headers whose values were passed on, and whether any header names a session to LiteLLM or to RunGuard.
func readHeaders(object string) (header http.Header, named bool) {
	header = http.Header{}
	for name, value := range rawjson.Members(object) {
		name, value = strings.ToLower(name), unquote(value)
		if value != hiddenValue && len(header) < maxHeaders && len(name)+len(value) <= maxHeaderBytes {
			header.Set(name, value)
		}
		named = named || strings.HasSuffix(name, "session-id") || name == "x-litellm-trace-id" || name == "traceparent"
	}
	return header, named || header.Get(names.SessionHeader) != ""
}
