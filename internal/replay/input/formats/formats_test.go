package formats

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// Every sample is the same failed tool call, as far as its format can say it.
const (
	otlpBody = `"name": "search", "startTimeUnixNano": "1767225600000001000", "endTimeUnixNano": 1767225600500001000,
		"status": {"code": "STATUS_CODE_ERROR", "message": "down"},
		"attributes": [{"key": "a.n", "value": {"intValue": "9007199254740993"}}, {"key": "a.x", "value": {"doubleValue": 0.5}}],
		"events": [{"name": "exception", "attributes": [{"key": "e", "value": {"boolValue": true}}]}]`
	hexSpan    = `{"traceId": "000000000000000000000000000000ab", "spanId": "00000000000000fb", "parentSpanId": "0000000000000001", ` + otlpBody + `}`
	base64Span = `{"traceId": "AAAAAAAAAAAAAAAAAAAAqw==", "spanId": "AAAAAAAAAPs=", "parentSpanId": "AAAAAAAAAAE=", ` + otlpBody + `}`
	resource   = `"resource": {"attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}]}`
	current    = `[{` + resource + `, "scopeSpans": [{"scope": {"name": "lib"}, "spans": [` + base64Span + `]}]}]`
	older      = `[{` + resource + `, "instrumentationLibrarySpans": [{"instrumentationLibrary": {"name": "lib"}, "spans": [` + hexSpan + `]}]}]`

	jaegerSample = `{"traceID": "ab", "processes": {"p1": {"serviceName": "shop", "tags": []}}, "warnings": null, "spans": [{
		"traceID": "ab", "spanID": "fb", "operationName": "search", "processID": "p1", "startTime": 1767225600000001, "duration": 500000,
		"references": [{"refType": "CHILD_OF", "traceID": "ab", "spanID": "1"}],
		"tags": [{"key": "a.n", "type": "int64", "value": 9007199254740993}, {"key": "a.x", "type": "float64", "value": 0.5},
			{"key": "error", "type": "bool", "value": true}, {"key": "otel.status_description", "type": "string", "value": "down"},
			{"key": "otel.library.name", "type": "string", "value": "lib"}],
		"logs": [{"timestamp": 1, "fields": [{"key": "event", "type": "string", "value": "exception"}, {"key": "e", "type": "bool", "value": true}]}]}]}`
	consoleSample = `{"name": "search", "context": {"trace_id": "0x000000000000000000000000000000ab", "span_id": "0x00000000000000fb", "trace_state": "[]"},
		"kind": "SpanKind.INTERNAL", "parent_id": "0x0000000000000001", "start_time": "2026-01-01T00:00:00.000001Z", "end_time": "2026-01-01T00:00:00.500001Z",
		"status": {"status_code": "ERROR", "description": "down"}, "attributes": {"a.n": 9007199254740993, "a.x": 0.5},
		"events": [{"name": "exception", "timestamp": "2026-01-01T00:00:00.4Z", "attributes": {"e": true}}], "links": [],
		"resource": {"attributes": {"service.name": "shop"}, "schema_url": ""}}`
	phoenixSample = `{"id": "U3Bhbjox", "name": "search", "context": {"trace_id": "000000000000000000000000000000ab", "span_id": "00000000000000fb"},
		"span_kind": "UNKNOWN", "parent_id": "0000000000000001", "start_time": "2026-01-01T01:00:00.000001+01:00", "end_time": "2026-01-01 00:00:00.500001+00:00",
		"status_code": "ERROR", "status_message": "down", "attributes": {"a.n": 9007199254740993, "a.x": 0.5},
		"events": [{"name": "exception", "timestamp": "2026-01-01T00:00:00.4+00:00", "attributes": {"e": true}}]}`
)

var samples = map[string]struct{ text, origin string }{
	"base64 ids":              {`{"resourceSpans": ` + current + `}`, "shop lib"},
	"older names":             {`{"resource_spans": ` + older + `}`, "shop lib"},
	"nulls":                   {`{"resourceSpans": ` + strings.Replace(current, `"name": "search"`, `"name": "search", "kind": null`, 1) + `}`, "shop lib"},
	"Tempo's API":             {`{"batches": ` + current + `}`, "shop lib"},
	"Tempo's second API":      {`{"trace": {"resourceSpans": ` + current + `}, "metrics": {}}`, "shop lib"},
	"Grafana's download":      {`{"batches": ` + older + `}`, "shop lib"},
	"Jaeger's API":            {`{"data": [` + jaegerSample + `], "total": 0, "errors": null}`, "shop lib"},
	"Jaeger's trace":          {jaegerSample, "shop lib"},
	"Jaeger's third API":      {`{"result": {"resourceSpans": ` + older + `}}`, "shop lib"},
	"Python's console":        {consoleSample, "shop "},
	"Python's early console":  {strings.Replace(consoleSample, `{"attributes": {"service.name": "shop"}, "schema_url": ""}`, `{"service.name": "shop"}`, 1), "shop "},
	"Phoenix's API":           {`{"data": [` + phoenixSample + `], "next_cursor": null}`, " "},
	"Phoenix's trees":         {strings.Replace(phoenixSample, `{"a.n": 9007199254740993, "a.x": 0.5}`, `{"a": {"n": 9007199254740993, "x": 0.5}}`, 1), " "},
	"Phoenix's spans as OTLP": {`{"data": [` + strings.NewReplacer("spanId", "span_id", "startTimeUnixNano", "start_time_unix_nano").Replace(hexSpan) + `]}`, " "},
}

func firstSpan(decoded Decoded) ptrace.Span {
	return decoded.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0)
}

func TestEveryFormatGivesTheSameSpan(t *testing.T) {
	for name, sample := range samples {
		t.Run(name, func(t *testing.T) {
			decoded, err := Decode([]byte(sample.text))
			require.NoError(t, err)
			require.Equal(t, 1, decoded.SpanCount())
			group, span := decoded.ResourceSpans().At(0), firstSpan(decoded)
			service, _ := group.Resource().Attributes().AsRaw()["service.name"].(string)
			assert.Equal(t, sample.origin, service+" "+group.ScopeSpans().At(0).Scope().Name())
			assert.Equal(t,
				"search 000000000000000000000000000000ab 00000000000000fb 0000000000000001 1767225600000001000 1767225600500001000 Error down exception map[e:true]\n",
				fmt.Sprintln(span.Name(), span.TraceID(), span.SpanID(), span.ParentSpanID(), uint64(span.StartTimestamp()), uint64(span.EndTimestamp()),
					span.Status().Code(), span.Status().Message(), span.Events().At(0).Name(), span.Events().At(0).Attributes().AsRaw()))
			assert.Equal(t, map[string]any{"a.n": int64(9007199254740993), "a.x": 0.5}, span.Attributes().AsRaw())
		})
	}
}

func TestPhoenixGetsItsAttributesBack(t *testing.T) {
	decoded, err := Decode([]byte(strings.NewReplacer(
		"UNKNOWN", "LLM", `"a.n": 9007199254740993, "a.x": 0.5`, `"llm": {"input_messages": [{"message": {"role": "user"}}]}, "tags": ["a"]`,
	).Replace(phoenixSample)))
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"openinference.span.kind": "LLM", "llm.input_messages.0.message.role": "user", "tags": []any{"a"}},
		firstSpan(decoded).Attributes().AsRaw())
}

func TestABrokenItemIsNamedAndItsNeighboursAreRead(t *testing.T) {
	for _, test := range []struct{ good, right, wrong, message string }{
		{jaegerSample, `"spanID": "fb"`, `"spanID": "secret"`, "Jaeger JSON: trace and span ids must be"},
		{jaegerSample, `500000`, `"secret"`, `Jaeger JSON: "Spans.Duration" cannot be a JSON string`},
		{phoenixSample, `2026-01-01T01`, `secret`, "Phoenix JSON: start_time and end_time must be"},
		{consoleSample, `0x00000000000000fb`, `0x00000000000000fbfb`, "Python console JSON: trace and span ids must be"},
		{hexSpan, `"STATUS_CODE_ERROR"`, `"secret"`, `OTLP/JSON: near "code"`},
	} {
		decoded, err := Decode([]byte(`{"data": [` + strings.Replace(test.good, test.right, test.wrong, 1) + "," + test.good + "]}"))
		require.ErrorContains(t, err, test.message)
		assert.NotContains(t, err.Error(), "secret")
		assert.Equal(t, 1, decoded.SpanCount())
	}
}

func TestFormatsThatAreNotReadAreNamed(t *testing.T) {
	for text, name := range map[string]string{
		`{"traceId": "1", "id": "2", "localEndpoint": {}}`:          "zipkin receiver",
		`{"data": [{"id": "1", "observations": ["2"]}]}`:            "/v2/observations",
		`{"id": "1", "timestamp": "", "bookmarked": false}`:         "/v2/observations",
		`{"traces": [{"trace_id": "tr-1", "trace_location": {}}]}`:  "to_json()",
		`{"traces": [{"traceID": "1", "rootServiceName": "shop"}]}`: "GET /api/traces/ID",
		`{"name": "search", "context.span_id": "00000000000000fb"}`: "GET /v1/projects/NAME/spans",
	} {
		_, err := Decode([]byte(text))
		require.ErrorContains(t, err, name)
	}
	for head, name := range map[string]string{
		"\xfd7zXZ\x00": "xz", "name,span_kind,context.span_id\n": "Phoenix", "{\n  resource: {\n": "Node",
		"Timestamp\tSpanAttributes\n": "JSONEachRow", "id,parentObservationId\n": "Langfuse",
		"2026-01-01T00:00:00Z\tinfo\tResourceSpans #0\n":        "debug exporter",
		"a.jsonl" + strings.Repeat("\x00", 250) + "ustar\x0000": "tar",
	} {
		require.ErrorContains(t, Refuse([]byte(head)), name)
	}
	assert.NoError(t, Refuse([]byte(`{"prompt": "a,context.span_id ResourceSpans #0"}`)))
}

func FuzzDecode(f *testing.F) {
	for _, sample := range samples {
		f.Add([]byte(sample.text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		decoded, _ := Decode(data)
		_, err := (&ptrace.ProtoMarshaler{}).MarshalTraces(decoded.Traces)
		require.NoError(t, err)
	})
}
