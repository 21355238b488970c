package formats

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// record is a JSON object of a tool whose API, SDKs and downloads each spell it their own way.
type record map[string]any

// recordOf takes an object, or its JSON as text. Anything else gives an empty record.
func recordOf(value any) record {
	fields, _ := parsed(value).(map[string]any)
	return fields
}

func listOf(value any) []any {
	list, _ := parsed(value).([]any)
	return list
}

// parsed returns the object or list that a text holds as JSON, and any other value as it is.
func parsed(value any) any {
	text, _ := value.(string)
	text = strings.TrimSpace(text)
	if text == "" || text[0] != '{' && text[0] != '[' || !json.Valid([]byte(text)) {
		return value
	}
	_ = unmarshal([]byte(text), &value) // It is valid.
	return value
}

// get returns the first of the named members that is set. A name in camelCase also finds its snake_case.
func (r record) get(names ...string) any {
	for _, name := range names {
		for _, spelling := range [...]string{name, snakeCase(name)} {
			if value := r[spelling]; value != nil && value != "" {
				return value
			}
		}
	}
	return nil
}

func snakeCase(name string) string {
	var snake []byte
	for i, c := range []byte(name) {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
			if i > 0 {
				snake = append(snake, '_')
			}
		}
		snake = append(snake, c)
	}
	return string(snake)
}

func (r record) record(names ...string) record { return recordOf(r.get(names...)) }
func (r record) list(names ...string) []any    { return listOf(r.get(names...)) }
func (r record) text(names ...string) string   { return textOf(r.get(names...)) }

// number is zero for what is not a number, or a text that spells one.
func (r record) number(names ...string) float64 {
	n, _ := strconv.ParseFloat(r.text(names...), 64)
	return n
}

// textOf returns a text as it is, nothing as "", and any other value as JSON.
func textOf(value any) string {
	if text, isText := value.(string); isText || value == nil {
		return text
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // It came from JSON.
	return strings.TrimSuffix(text.String(), "\n")
}

var errTime = errors.New("a span's time must be such as 2026-01-31T12:00:00.5Z, or a Unix time")

// timeOf takes a date, which is in UTC unless it has a zone, a Unix time in any unit, or JavaScript's seconds and nanoseconds.
func timeOf(value any) (pcommon.Timestamp, error) {
	if pair, _ := value.([]any); len(pair) == 2 {
		seconds, err := timeOf(pair[0])
		nanos, _ := strconv.ParseUint(textOf(pair[1]), 10, 64)
		return seconds + pcommon.Timestamp(nanos), err
	}
	text := textOf(value)
	if n, err := strconv.ParseFloat(text, 64); err == nil && n > 0 && n < math.MaxInt64 {
		// No time in nanoseconds is before 1973, and none in a larger unit reaches that.
		const earliest = 1e17
		unit := uint64(1)
		for n*float64(unit) < earliest && unit < uint64(time.Second) {
			unit *= 1000
		}
		if whole, err := strconv.ParseUint(text, 10, 64); err == nil {
			return pcommon.Timestamp(whole * unit), nil
		}
		return pcommon.Timestamp(n * float64(unit)), nil
	}
	for _, zone := range [...]string{"Z07:00", "", "Z0700", "Z07"} {
		if at, err := time.Parse(time.DateTime+zone, strings.Replace(text, "T", " ", 1)); err == nil {
			return pcommon.NewTimestampFromTime(at), nil
		}
	}
	return 0, errTime
}

// looseSpan is a span whose parts are as such a tool gave them.
type looseSpan struct {
	// An id that is not one of OpenTelemetry's is hashed.
	trace, id, parent string
	name              string
	// A span without an end has no duration.
	start, end any
	// kind and status are names such as Client or STATUS_CODE_ERROR.
	kind, status, message string
	resource, attributes  record
	scope, scopeVersion   string
	dropped               float64
	events                []looseEvent
}

type looseEvent struct {
	name       string
	attributes record
}

func (s *looseSpan) addTo(request ptrace.Traces) error {
	start, err := timeOf(s.start)
	end := start
	if err == nil && s.end != nil {
		end, err = timeOf(s.end)
	}
	if err != nil {
		return err
	}
	if s.trace == "" || s.id == "" {
		return errors.New("a span must have an id and a trace's id")
	}
	group := request.ResourceSpans().AppendEmpty()
	setAttributes(group.Resource().Attributes(), s.resource)
	scoped := group.ScopeSpans().AppendEmpty()
	scoped.Scope().SetName(s.scope)
	scoped.Scope().SetVersion(s.scopeVersion)

	span := scoped.Spans().AppendEmpty()
	span.SetTraceID(pcommon.TraceID(anyID(s.trace, len(pcommon.TraceID{}))))
	span.SetSpanID(pcommon.SpanID(anyID(s.id, len(pcommon.SpanID{}))))
	span.SetParentSpanID(pcommon.SpanID(anyID(s.parent, len(pcommon.SpanID{}))))
	span.SetName(s.name)
	span.SetStartTimestamp(start)
	span.SetEndTimestamp(end)
	span.SetKind(spanKinds["SpanKind."+strings.TrimPrefix(strings.ToUpper(s.kind), "SPAN_KIND_")])
	span.Status().SetCode(statusCodes[strings.TrimPrefix(strings.ToUpper(s.status), "STATUS_CODE_")])
	span.Status().SetMessage(s.message)
	span.SetDroppedAttributesCount(uint32(max(0, min(s.dropped, math.MaxUint32))))
	setAttributes(span.Attributes(), s.attributes)
	for _, from := range s.events {
		event := span.Events().AppendEmpty()
		event.SetName(from.name)
		setAttributes(event.Attributes(), from.attributes)
	}
	return nil
}

func anyID(text string, size int) []byte {
	id := make([]byte, size)
	if !decodeID(id, text) {
		hash := sha256.Sum256([]byte(text))
		copy(id, hash[:])
	}
	return id
}

func eventsOf(list []any) (events []looseEvent) {
	for _, item := range list {
		event := recordOf(item)
		events = append(events, looseEvent{event.text("name", "Name"), event.record("attributes", "Attributes")})
	}
	return events
}

// readLoosely makes a format's reader of a function that finds the spans in an object. The others are read even if one is broken.
func readLoosely(find func(record) ([]*looseSpan, error)) func([]byte) (Decoded, error) {
	return func(data []byte) (Decoded, error) {
		var from record
		if err := unmarshal(data, &from); err != nil {
			return Decoded{}, err
		}
		decoded := Decoded{Traces: ptrace.NewTraces(), Unordered: true}
		spans, first := find(from)
		for _, span := range spans {
			if err := span.addTo(decoded.Traces); first == nil {
				first = err
			}
		}
		return decoded, first
	}
}
