// Package provider reads the model providers' own formats: requests, replies, streams and usage.
//
// JSON is walked in place and never decoded whole. On text that is not what it should be, less is read, and nothing fails.
package provider

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// API is one provider's wire format. Others speak it too.
type API struct {
	// Provider and Operation are as the GenAI conventions spell them.
	Provider, Operation string

	// history is the request's member that holds the messages.
	history string
	// member takes any other member of a request. It may be nil.
	member func(r *Request, name, value string)
	// message adds one message's parts.
	message func(h *History, message string)
	// reply takes a whole reply, or one event of a stream.
	reply func(r *Reply, event string)
	// note adds a JSON string to a request, as words for the model.
	note func(r *Request, quoted string)
	// failure returns the body of an error.
	failure func(header http.Header, status int, code, message string) any
}

// Route is what a request's method and path tell.
type Route struct {
	// API is nil for a path that is not read.
	API *API
	// Model and Stream are set where the path says them, and not the body.
	Model  string
	Stream bool
	// Fetches is the id of the stored reply that the request reads or cancels.
	Fetches string
	// Auxiliary is set if what comes back is no reply in a conversation.
	Auxiliary bool
	// Free is set if no model runs, as when tokens are counted or models listed.
	Free bool
}

// RouteOf goes by the end of a path, still escaped, since its start differs from host to host.
func RouteOf(method, path string) Route {
	rest, last := cutLast(strings.TrimRight(path, "/"), "/")
	earlier, before := cutLast(rest, "/")
	model, verb := cutLast(unescapePath(last), ":")
	switch {
	case method == http.MethodGet && before == "responses":
		return Route{API: Responses, Fetches: last}
	case method != http.MethodPost:
		return Route{Free: true}
	case last == "cancel" && strings.HasSuffix(earlier, "/responses"):
		return Route{API: Responses, Fetches: before}
	case last == "completions" && before == "chat":
		return Route{API: Chat}
	case last == "responses":
		return Route{API: Responses}
	case last == "compact" && before == "responses":
		return Route{API: Responses, Auxiliary: true}
	case last == "messages" && !strings.HasSuffix(earlier, "/threads"):
		return Route{API: Messages}
	case last == "embeddings":
		return Route{API: Embeddings, Auxiliary: true}
	case last == "converse", last == "converse-stream":
		return Route{API: Converse, Model: unescapePath(before), Stream: last != "converse"}
	case verb == "generateContent", verb == "streamGenerateContent":
		return Route{API: Gemini, Model: model, Stream: verb != "generateContent"}
	case verb == "embedContent", verb == "batchEmbedContents":
		return Route{API: GeminiEmbeddings, Model: model, Auxiliary: true}
	}
	return Route{Free: slices.Contains(freeEnds, verb) || strings.HasSuffix(earlier, "/uploads")}
}

// freeEnds are the last words of the paths at which no model is paid for.
var freeEnds = []string{"count_tokens", "count-tokens", "countTokens", "input_tokens", "moderations", "files", "uploads", "cancel"}

func cutLast(text, separator string) (before, after string) {
	at := strings.LastIndex(text, separator)
	return text[:max(at, 0)], text[at+1:]
}

func unescapePath(segment string) string {
	plain, err := url.PathUnescape(segment)
	if err != nil {
		return segment
	}
	return plain
}

// Failure returns the body of an error in the API's own shape, and sets the headers that go with it.
// A nil API answers as OpenAI does.
func (a *API) Failure(header http.Header, status int, code, message string) any {
	if a == nil {
		a = Chat
	}
	return a.failure(header, status, code, message)
}

type object = map[string]any
