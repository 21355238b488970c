package provider

import (
	"slices"
	"strings"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
)

// Reply is what a model has answered so far. It keeps no part of what it is given.
type Reply struct {
	ID, Model, Tier, FinishReason string
	Text                          Text
	Calls                         []Call
	// Usage is the provider's usage as ReadUsage takes it, or empty.
	Usage string
	// Bytes is the size of all that the model has written, thoughts too.
	Bytes                     int
	WebSearches, FileSearches int
	// Ended is set by a stream's last event, where the API has one.
	Ended bool
	// Failed is set by an error that comes after the status 200.
	Failed bool
	// Kept is set if a later request may continue the reply by its id.
	Kept bool
	// Background marks a reply that is made without the caller waiting, and is fetched later.
	Background bool

	// startUsage is what a stream said of the input before it had any output.
	startUsage string
	// onlyUsage is set if the last event had usage and nothing else.
	onlyUsage bool
}

// Call is a model's request for a tool.
type Call struct {
	ID, Name  string
	Arguments Text
	// index is a stream's number for it.
	index int
}

// ReadReply takes a whole reply. An array is a stream's events, as Gemini sends them without alt=sse.
func (a *API) ReadReply(r *Reply, body string) {
	body = strings.TrimSpace(body)
	if !isArray(body) {
		a.reply(r, body)
	}
	for event := range rawjson.Elements(body) {
		a.reply(r, event)
	}
}

// AddText takes a JSON string, and passes over any other value.
func (r *Reply) AddText(value string) {
	if rawjson.IsString(value) {
		text := rawjson.Text(value)
		r.Text.Add(text)
		r.Bytes += len(text)
	}
}

func (r *Reply) addCall(index int, id, name, arguments string) {
	if len(r.Calls) < MaxCalls {
		call := Call{index: index}
		keep(&call.ID, id)
		keep(&call.Name, name)
		r.Calls = append(r.Calls, call)
		r.addArguments(index, arguments)
	}
}

func (r *Reply) addArguments(index int, value string) {
	text := rawjson.Text(value)
	r.Bytes += len(text)
	if call := r.callAt(index); call != nil {
		call.Arguments.Add(text)
	}
}

func (r *Reply) callAt(index int) *Call {
	for i := range slices.Backward(r.Calls) {
		if r.Calls[i].index == index {
			return &r.Calls[i]
		}
	}
	return nil
}

// addParts takes the parts of a message that came whole.
func (r *Reply) addParts(read func(*History, string), message string) {
	var h History
	read(&h, message)
	for _, p := range h.begun {
		switch p.Kind {
		case TextPart:
			r.AddText(p.body)
		case CallPart:
			r.addCall(len(r.Calls), p.id, p.name, p.body)
		default:
			// Two replies that are different pictures must not look the same.
			r.Text.Add(p.Text())
		}
	}
}

func (r *Reply) setUsage(value string) {
	if strings.HasPrefix(value, "{") && len(value) <= maxUsageBytes {
		r.Usage = strings.Clone(value)
	}
}
