// Package formats turns the JSON that tracing tools export into OTLP. Each format has a file.
package formats

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

var (
	// ErrOtherSignal is for metrics, logs and profiles.
	ErrOtherSignal = errors.New("it is not about traces")
	// ErrUnknown is for JSON that is in no format that has a name here.
	ErrUnknown = errors.New("it is JSON without spans in a known format")
)

// Decoded is the spans of one JSON object.
type Decoded struct {
	ptrace.Traces
	// Unordered is set for a store's export, which does not list spans in the order in which they arrived.
	Unordered bool
	// Console is set for what a program printed, among which its other output is to be expected.
	Console bool
	// Continues is set for a page of a list that has a next one, and Ends for its last.
	Continues, Ends bool
}

// object is a JSON object whose values are still text.
type object map[string]json.RawMessage

func (o object) has(keys ...string) bool {
	for _, key := range keys {
		if o[key] == nil {
			return false
		}
	}
	return true
}

// format is known by an object that has all the keys of one of its marks, or that it says it is.
type format struct {
	name  string
	marks [][]string
	is    func(object) bool
	read  func(data []byte) (Decoded, error)
}

func (f *format) fits(o object) bool {
	for _, keys := range f.marks {
		if o.has(keys...) {
			return true
		}
	}
	return f.is != nil && f.is(o)
}

// readable is tried in order.
var readable = []*format{
	&otlp, &otlpResource, &tempo, &jaeger, &phoenix, &pythonConsole, &mlflow, &otlpSpan, &javaScriptSpan, &clickHouse, &clickHouseCompact, &langfuse,
}

// envelopes are the keys under which query APIs give an item or a list of them.
var envelopes = []string{"data", "result", "trace", "traces", "spans"}

// maxEnvelopes bounds how many times over the same bytes are parsed.
const maxEnvelopes = 3

// Decode reads one JSON object. Even with an error it returns the spans that it could read.
func Decode(data []byte) (Decoded, error) {
	request, err := (&ptrace.JSONUnmarshaler{}).UnmarshalTraces(data)
	if err == nil && request.SpanCount() > 0 {
		return Decoded{Traces: request}, nil
	}
	all := Decoded{Traces: ptrace.NewTraces()}
	err = all.add(data, 0)
	return all, err
}

func (all *Decoded) add(data []byte, depth int) error {
	var fields object
	if err := json.Unmarshal(data, &fields); err != nil {
		if _, broken := errors.AsType[*json.SyntaxError](err); broken {
			return fmt.Errorf("it is not valid JSON: %w", err)
		}
		return ErrUnknown
	}
	if err := refusal(fields); err != nil || len(fields) == 0 {
		return err
	}
	for _, f := range readable {
		if !f.fits(fields) {
			continue
		}
		part, err := f.read(data)
		if part.Traces != (ptrace.Traces{}) {
			part.ResourceSpans().MoveAndAppendTo(all.ResourceSpans())
			all.Unordered, all.Console = all.Unordered || part.Unordered || depth > 0, all.Console || part.Console
		}
		if _, unread := errors.AsType[*UnreadError](err); err != nil && !unread {
			return fmt.Errorf("it is not valid %s: %w", f.name, err)
		}
		return err
	}
	all.notePage(fields)
	for _, key := range envelopes {
		if fields.has(key) && depth < maxEnvelopes {
			return all.addEach(fields[key], depth+1)
		}
	}
	return ErrUnknown
}

// notePage reads whether Phoenix's or Langfuse's list goes on.
func (all *Decoded) notePage(fields object) {
	var meta record
	_ = json.Unmarshal(fields["meta"], &meta) // Other tools have other things there.
	switch cursor := fields["next_cursor"]; {
	case cursor != nil:
		all.Continues = string(cursor) != "null"
	case meta != nil:
		all.Continues = meta.get("cursor") != nil || meta.number("page") < meta.number("totalPages")
	default:
		return
	}
	all.Ends = !all.Continues
}

// addEach takes an item, its JSON as text or a list of items, and returns the first error.
func (all *Decoded) addEach(data json.RawMessage, depth int) (first error) {
	var text string
	if bytes.HasPrefix(data, []byte(`"{`)) && json.Unmarshal(data, &text) == nil {
		return all.add([]byte(text), depth)
	}
	var items []json.RawMessage
	if json.Unmarshal(data, &items) != nil {
		return all.add(data, depth)
	}
	for _, item := range items {
		first = cmp.Or(first, all.add(item, depth))
	}
	return first
}

// unmarshal keeps numbers as they are written, since a float cannot hold a time in nanoseconds.
func unmarshal(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err := decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%q cannot be a JSON %s", wrong.Field, wrong.Value)
	}
	return err
}
