package formats

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/otel-runguard/runguard/internal/pricing"
)

// mlflow is a trace of MLflow 2 or 3, from to_json, search_traces, its REST API or its artifacts, or one of its spans.
var mlflow = format{
	name: "MLflow JSON",
	is: func(o object) bool {
		return o.has("info", "data") || bytes.Contains(o["spans"], mlflowMark) || o.has("name") && bytes.Contains(o["attributes"], mlflowMark)
	},
	read: readLoosely(readMLflow),
}

var mlflowMark = []byte(`"mlflow.spanType"`)

var mlflowKinds = map[string]stepKind{"LLM": modelStep, "CHAT_MODEL": modelStep, "EMBEDDING": embeddingStep, "TOOL": toolStep, "AGENT": agentStep}

func readMLflow(from record) (spans []*looseSpan, _ error) {
	if from["attributes"] != nil && from["spans"] == nil {
		return []*looseSpan{readMLflowSpan(from, nil)}, nil
	}
	info := from.record("info", "traceInfo")
	if info == nil {
		info = from
	}
	items, metadata := append(from.list("spans"), from.record("data").list("spans")...), info.record("traceMetadata", "requestMetadata")
	var all []record
	for _, item := range items {
		all = append(all, recordOf(item))
	}
	unnumber(all)
	for _, span := range all {
		spans = append(spans, readMLflowSpan(span, metadata))
	}
	return spans, nil
}

var numberedName = regexp.MustCompile(`^(.+)_\d+$`)

// unnumber undoes what older releases do to spans of one name, search_1, search_2 and so on, which would hide a loop.
func unnumber(spans []record) {
	named := map[string]int{}
	for _, span := range spans {
		named[span.text("name")]++
	}
	for _, span := range spans {
		match := numberedName.FindStringSubmatch(span.text("name"))
		if match != nil && named[match[0]] == 1 && named[match[1]+"_1"] == 1 && named[match[1]+"_2"] == 1 {
			span["name"] = match[1]
		}
	}
}

func readMLflowSpan(from, trace record) *looseSpan {
	context, status, attributes := from.record("context"), from.record("status"), mlflowAttributes(from)
	traceID := cmp.Or(from.text("traceId"), context.text("traceId"))
	span := &looseSpan{
		trace: strings.TrimPrefix(traceID, "tr-"), id: cmp.Or(from.text("spanId"), context.text("spanId")), parent: from.text("parentSpanId", "parentId"),
		name: from.text("name"), start: from.get("startTimeUnixNano", "startTime"), end: from.get("endTimeUnixNano", "endTime"), kind: from.text("kind"),
		status: cmp.Or(status.text("code"), from.text("statusCode")), message: cmp.Or(status.text("message"), from.text("statusMessage")),
		scope: "mlflow", attributes: record{}, events: eventsOf(from.list("events")),
	}
	for name, value := range attributes {
		if !strings.HasPrefix(name, "mlflow.") {
			span.attributes[name] = value
		}
	}
	tokens := attributes.record("mlflow.chat.tokenUsage")
	s := step{
		kind: mlflowKinds[attributes.text("mlflow.spanType")], metadata: attributes.record("metadata"),
		input: attributes.get("mlflow.spanInputs"), output: attributes.get("mlflow.spanOutputs"),
		session: trace.text("mlflow.trace.session"), user: trace.text("mlflow.trace.user"),
		model:    cmp.Or(attributes.text("mlflow.llm.model", "model"), attributes.record("invocation_params").text("model", "modelName")),
		provider: attributes.text("mlflow.llm.provider"), cost: attributes.record("mlflow.llm.cost").number("total_cost"),
		usage: pricing.Usage{
			Input: int64(tokens.number("input_tokens")), Output: int64(tokens.number("output_tokens")),
			CacheRead: int64(tokens.number("cache_read_input_tokens")), CacheWrite: int64(tokens.number("cache_creation_input_tokens")),
			CacheWriteHour: int64(tokens.number("cache_creation_input_tokens_above_1hr")),
		},
	}
	return s.describe(span)
}

// mlflowAttributes takes off the JSON that each value is wrapped in. The REST API has them as OTLP does.
func mlflowAttributes(span record) record {
	attributes := span.record("attributes")
	if list := span.list("attributes"); list != nil {
		if decoded, err := otlpSpan.read([]byte(textOf(record{"attributes": list}))); err == nil {
			attributes = decoded.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0).Attributes().AsRaw()
		}
	}
	for name, value := range attributes {
		var inner *string
		switch text, isText := value.(string); {
		case !isText || json.Unmarshal([]byte(text), &inner) != nil:
		case inner == nil:
			delete(attributes, name)
		default:
			attributes[name] = *inner
		}
	}
	return attributes
}
