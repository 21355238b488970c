package formats

import (
	"bytes"
	"encoding/json"
	"strconv"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

// clickHouse is a row of the table that the Collector's ClickHouse exporter fills, from FORMAT JSONEachRow or JSON.
var clickHouse = format{
	name:  "ClickHouse JSON",
	marks: [][]string{{"TraceId", "SpanId", "SpanName"}, {"trace_id", "span_id", "span_attributes", "timestamp"}},
	read: readLoosely(func(row record) ([]*looseSpan, error) {
		return []*looseSpan{readClickHouseRow(row)}, nil
	}),
}

// clickHouseCompact is FORMAT JSONCompact, whose rows are lists.
var clickHouseCompact = format{
	name: "ClickHouse JSON",
	is: func(o object) bool {
		var rows [][]json.RawMessage
		return bytes.Contains(o["meta"], []byte(`"SpanName"`)) && json.Unmarshal(o["data"], &rows) == nil
	},
	read: readLoosely(func(answer record) (spans []*looseSpan, _ error) {
		columns := answer.list("meta")
		for _, item := range answer.list("data") {
			row, values := record{}, listOf(item)
			for i := range min(len(values), len(columns)) {
				row[recordOf(columns[i]).text("name")] = values[i]
			}
			spans = append(spans, readClickHouseRow(row))
		}
		return spans, nil
	}),
}

func readClickHouseRow(row record) *looseSpan {
	span := &looseSpan{
		trace: row.text("TraceId"), id: row.text("SpanId"), parent: row.text("ParentSpanId"), name: row.text("SpanName"), start: row.get("Timestamp"),
		kind: row.text("SpanKind"), status: row.text("StatusCode"), message: row.text("StatusMessage"),
		resource: dotted(row.record("ResourceAttributes")), attributes: dotted(row.record("SpanAttributes")),
		scope: row.text("ScopeName"), scopeVersion: row.text("ScopeVersion"), events: eventsOf(row.list("Events")),
	}
	if service := row.text("ServiceName"); service != "" {
		span.resource["service.name"] = service
	}
	// A nested column comes as one list for each of its parts, unless it was asked for whole.
	attributes := row.list("Events.Attributes")
	for i, name := range row.list("Events.Name") {
		event := looseEvent{name: textOf(name)}
		if i < len(attributes) {
			event.attributes = dotted(recordOf(attributes[i]))
		}
		span.events = append(span.events, event)
	}
	if start, err := timeOf(span.start); err == nil {
		span.end = strconv.FormatUint(uint64(start+pcommon.Timestamp(max(0, row.number("Duration")))), 10)
	}
	return span
}

// dotted gives back the names of attributes, which a column of type JSON splits at their dots.
func dotted(tree record) record {
	flat := record{}
	var add func(prefix string, tree record)
	add = func(prefix string, tree record) {
		for name, value := range tree {
			if branch, ok := value.(map[string]any); ok {
				add(prefix+name+".", branch)
			} else {
				flat[prefix+name] = value
			}
		}
	}
	add("", tree)
	return flat
}
