// Package hooks turns what a program's hooks post, or what its requests to a model show, into spans,
// so that the engine can judge a program that is not traced, or whose spans would come too late.
//
// Bodies are walked in place and never decoded whole, so reading one takes
// little more memory than the body itself.
package hooks

import (
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
)

// Reader is safe for concurrent use.
type Reader struct {
	now   func() time.Time
	notes notes
	// asked has the place of each request that LiteLLM is passing on.
	asked   memory[Place]
	answers answers
}

// NewReader returns a Reader that remembers nothing yet. Hooks carry no times, so they get those of their arrival.
func NewReader(now func() time.Time) *Reader { return &Reader{now: now} }

// Event is what one hook tells.
type Event struct {
	// Name is the program's own word for the hook.
	Name string
	// Asks is set when a model call follows, which the answer can stop.
	Asks bool
	// Service is the program's, and Session the id that it gave.
	Service, Session string
	// Header is that of the request which the program is passing on, if it is a gateway.
	Header http.Header

	// guessed is set if nobody named the session.
	guessed bool
	// run stands for one agent's work on one prompt.
	run  key
	step step
}

// Warns reports whether to pass a warning on with the event's answer. It stays in the
// agent's history, so that is done once, and not with a prompt, which may change its course.
func (r *Reader) Warns(e *Event, warningID string) bool {
	if len(e.step.calls) == 0 {
		return false
	}
	_, told := r.notes.swap(e.run.with("warned", warningID), note{})
	return !told
}

// key is a digest of a path of names.
type key uint64

func (k key) with(names ...string) key {
	for _, name := range names {
		k = key(xxh3.HashStringSeed(name, uint64(k)))
	}
	return k
}

func keyOf(names ...string) key { return key(0).with(names...) }

// object returns a body's text, if it is a JSON object.
func object(body []byte) (string, error) {
	text := string(body)
	if !json.Valid(body) || text[rawjson.SkipSpace(text, 0)] != '{' {
		return "", errors.New("the body is not a JSON object")
	}
	return text, nil
}

// pick gives each wanted member of an object its value's text, in one pass.
func pick(object string, wanted map[string]*string) {
	for name, value := range rawjson.Members(object) {
		if place := wanted[name]; place != nil {
			*place = value
		}
	}
}

// unquote returns a copy of a JSON string's text, and "" for any other value.
func unquote(value string) string {
	return string(rawjson.AppendUnescaped(nil, rawjson.Inner(value)))
}
