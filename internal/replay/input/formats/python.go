package formats

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// pythonConsole is a span as the Python SDK's ConsoleSpanExporter prints it. It names no instrumentation scope.
var pythonConsole = format{name: "Python console JSON", marks: [][]string{{"context", "start_time", "status"}}, read: readPythonConsole}

// pythonSpan is the part that Phoenix has too.
type pythonSpan struct {
	Name    string
	Context struct {
		TraceID string `json:"trace_id"`
		SpanID  string `json:"span_id"`
	}
	ParentID   string `json:"parent_id"`
	Start      string `json:"start_time"`
	End        string `json:"end_time"`
	Attributes map[string]any
	Events     []struct {
		Name, Timestamp string
		Attributes      map[string]any
	}
}

var (
	spanKinds = map[string]ptrace.SpanKind{
		"SpanKind.INTERNAL": ptrace.SpanKindInternal, "SpanKind.SERVER": ptrace.SpanKindServer, "SpanKind.CLIENT": ptrace.SpanKindClient,
		"SpanKind.PRODUCER": ptrace.SpanKindProducer, "SpanKind.CONSUMER": ptrace.SpanKindConsumer,
	}
	statusCodes = map[string]ptrace.StatusCode{"OK": ptrace.StatusCodeOk, "ERROR": ptrace.StatusCodeError}
)

func readPythonConsole(data []byte) (Decoded, error) {
	var from struct {
		pythonSpan
		Kind   string
		Status struct {
			Code        string `json:"status_code"`
			Description string
		}
		Resource map[string]any
	}
	if err := unmarshal(data, &from); err != nil {
		return Decoded{}, err
	}
	// Early SDKs printed the resource's attributes with nothing around them.
	if attributes, ok := from.Resource["attributes"].(map[string]any); ok {
		from.Resource = attributes
	}
	request, span, err := from.toOTLP(from.Resource)
	if err != nil {
		return Decoded{}, err
	}
	span.SetKind(spanKinds[from.Kind])
	span.Status().SetCode(statusCodes[from.Status.Code])
	span.Status().SetMessage(from.Status.Description)
	// People also save these as a list, in any order.
	return Decoded{Traces: request, Unordered: true, Console: true}, nil
}

func (s *pythonSpan) toOTLP(resource map[string]any) (ptrace.Traces, ptrace.Span, error) {
	request := ptrace.NewTraces()
	group := request.ResourceSpans().AppendEmpty()
	span := group.ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	var (
		trace        pcommon.TraceID
		self, parent pcommon.SpanID
	)
	if !decodeID(trace[:], s.Context.TraceID) || !decodeID(self[:], s.Context.SpanID) || !decodeID(parent[:], s.ParentID) {
		return request, span, errID
	}
	start, startErr := timestamp(s.Start)
	end, endErr := timestamp(s.End)
	if startErr != nil || endErr != nil {
		return request, span, errors.New("start_time and end_time must be such as 2026-01-31T12:00:00.5Z")
	}
	span.SetName(s.Name)
	span.SetTraceID(trace)
	span.SetSpanID(self)
	span.SetParentSpanID(parent)
	span.SetStartTimestamp(start)
	span.SetEndTimestamp(end)
	setAttributes(group.Resource().Attributes(), resource)
	setAttributes(span.Attributes(), s.Attributes)
	for _, from := range s.Events {
		event := span.Events().AppendEmpty()
		event.SetName(from.Name)
		if at, err := timestamp(from.Timestamp); err == nil {
			event.SetTimestamp(at)
		}
		setAttributes(event.Attributes(), from.Attributes)
	}
	return request, span, nil
}

func decodeID(into []byte, id string) bool {
	raw, err := hex.DecodeString(hexID(id, len(into)))
	return err == nil && copy(into, raw) == len(raw)
}

// timestamp also takes the space that Python's str() puts in a datetime.
func timestamp(text string) (pcommon.Timestamp, error) {
	at, err := time.Parse(time.RFC3339Nano, strings.Replace(text, " ", "T", 1))
	return pcommon.NewTimestampFromTime(at), err
}

func setAttributes(into pcommon.Map, attributes map[string]any) {
	plain(attributes)
	_ = into.FromRaw(attributes) // It takes every type that plain leaves.
}

// plain replaces each json.Number in a value, in place, by an int64 or a float64.
func plain(value any) any {
	switch v := value.(type) {
	case json.Number:
		if whole, err := v.Int64(); err == nil {
			return whole
		}
		if fraction, err := v.Float64(); err == nil {
			return fraction
		}
		return v.String()
	case []any:
		for i := range v {
			v[i] = plain(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = plain(v[key])
		}
	}
	return value
}
