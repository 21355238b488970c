package provider

import (
	"cmp"
	"slices"
	"strings"
	"unsafe"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
)

// Request is a call to a model. Only its History points into the body.
type Request struct {
	Route
	History History
	// Tier is the service tier that it asks for.
	Tier string
	// MaxOutput is its cap on output tokens, or zero.
	MaxOutput int

	body string
	// end is where its last member ends. No two edits overlap, as each is within a member of its own or comes after all.
	end int
	// These are parts of the body.
	messages, instructions, streamOptions string
	edits                                 []edit
}

// edit replaces a part of the body.
type edit struct {
	from, to int
	text     string
}

// ReadRequest reports false if the body is not a request of the route's API. What the route tells is there even so.
func ReadRequest(route Route, body string) (*Request, bool) {
	r := &Request{Route: route, body: body}
	for name, value := range rawjson.Members(body) {
		r.readMember(name, value)
		r.end = r.offsetOf(value) + len(value)
	}
	isWhole := strings.TrimSpace(body[r.end:]) == "}"
	return r, isWhole && (r.messages != "" || r.History.Bytes > 0 || r.History.Earlier != "")
}

func (r *Request) readMember(name, value string) {
	switch name {
	case r.API.history:
		r.messages = value
		r.API.ReadHistory(&r.History, value)
	case "model":
		keep(&r.Model, value)
	case "stream":
		r.Stream = value == "true"
	case "service_tier":
		keep(&r.Tier, value)
	case "max_tokens", "max_completion_tokens", "max_output_tokens":
		r.MaxOutput = integer(value)
	case "tools", "functions", "toolConfig":
		r.History.Bytes += rawjson.Size(value)
	default:
		if r.API.member != nil {
			r.API.member(r, name, value)
		}
	}
}

// AddNote tells the model something with this request. It reports false if the request has no place for that.
func (r *Request) AddNote(note string) bool {
	before := len(r.edits)
	// A reply that the caller has begun for the model must stay last.
	if r.API.note != nil && len(r.History.News) > 0 && len(r.History.begun) == 0 {
		r.API.note(r, quote(note))
	}
	return len(r.edits) > before
}

// Body returns the pieces of the body, which is as it came but for what has been added.
func (r *Request) Body() []string {
	slices.SortStableFunc(r.edits, func(a, b edit) int { return cmp.Compare(a.from, b.from) })
	pieces, from := make([]string, 0, 2*len(r.edits)+1), 0
	for _, e := range r.edits {
		pieces = append(pieces, r.body[from:e.from], e.text)
		from = e.to
	}
	return append(pieces, r.body[from:])
}

// Edited reports whether Body differs from what came.
func (r *Request) Edited() bool { return len(r.edits) > 0 }

// offsetOf takes a value that is a part of the body.
func (r *Request) offsetOf(value string) int {
	return int(uintptr(unsafe.Pointer(unsafe.StringData(value))) - uintptr(unsafe.Pointer(unsafe.StringData(r.body))))
}

func (r *Request) replace(value, text string) {
	from := r.offsetOf(value)
	r.edits = append(r.edits, edit{from, from + len(value), text})
}

// set replaces a member's value, which is "" if the request does not have the member.
func (r *Request) set(name, value, text string) {
	if value != "" {
		r.replace(value, text)
		return
	}
	r.edits = append(r.edits, edit{r.end, r.end, `,"` + name + `":` + text})
}

// appendTo adds to an array that has elements, and leaves any other value alone.
func (r *Request) appendTo(array, element string) {
	if firstElement(array) != "" {
		r.replace(array[len(array)-1:], ","+element+"]")
	}
}

func noteAsMessage(r *Request, quoted string) {
	r.appendTo(r.messages, `{"role":"user","content":`+quoted+`}`)
}
