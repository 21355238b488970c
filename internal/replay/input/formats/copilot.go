package formats

import "cmp"

// otlpResource is one item of resourceSpans with nothing around it, as some of Copilot's files have.
var otlpResource = format{
	name:  "OTLP/JSON",
	marks: [][]string{{"scopeSpans"}, {"scope_spans"}, {"instrumentationLibrarySpans"}},
	read:  func(data []byte) (Decoded, error) { return readOTLP(`{"resourceSpans":[%s]}`, data) },
}

// javaScriptSpan is a span of the JavaScript SDK, as the file exporters of Copilot's CLI and of VS Code write it.
var javaScriptSpan = format{
	name:  "Copilot JSON",
	marks: [][]string{{"traceId", "spanId", "startTime", "attributes"}, {"_spanContext", "startTime"}},
	read:  readLoosely(readJavaScriptSpan),
}

// That SDK numbers kinds from zero, unlike OTLP.
var (
	javaScriptKinds    = map[string]string{"0": "INTERNAL", "1": "SERVER", "2": "CLIENT", "3": "PRODUCER", "4": "CONSUMER"}
	javaScriptStatuses = map[string]string{"1": "OK", "2": "ERROR"}
)

func readJavaScriptSpan(from record) ([]*looseSpan, error) {
	context, status, scope := from.record("_spanContext"), from.record("status"), from.record("instrumentationScope", "instrumentationLibrary")
	resource := record{}
	for _, item := range from.record("resource").list("_rawAttributes") {
		if pair := listOf(item); len(pair) == 2 {
			resource[textOf(pair[0])] = pair[1]
		}
	}
	if len(resource) == 0 {
		resource = from.record("resource").record("attributes", "_attributes")
	}
	return []*looseSpan{{
		trace: cmp.Or(from.text("traceId"), context.text("traceId")), id: cmp.Or(from.text("spanId"), context.text("spanId")),
		parent: cmp.Or(from.text("parentSpanId"), from.record("parentSpanContext").text("spanId")),
		name:   from.text("name"), start: from.get("startTime"), end: from.get("endTime"),
		kind: javaScriptKinds[from.text("kind")], status: javaScriptStatuses[status.text("code")], message: status.text("message"),
		resource: resource, attributes: from.record("attributes"), scope: scope.text("name"), scopeVersion: scope.text("version"),
		dropped: from.number("droppedAttributesCount", "_droppedAttributesCount"), events: eventsOf(from.list("events")),
	}}, nil
}
