package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/test/harness"
)

type object = map[string]any

func asJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func asLines(items []object) (text string) {
	for _, item := range items {
		text += asJSON(item) + "\n"
	}
	return text
}

func eachSpan(requests []ptrace.Traces, convert func(pcommon.Resource, pcommon.InstrumentationScope, ptrace.Span) object) (all []object) {
	for _, request := range requests {
		for _, group := range request.ResourceSpans().All() {
			for _, scoped := range group.ScopeSpans().All() {
				for _, span := range scoped.Spans().All() {
					all = append(all, convert(group.Resource(), scoped.Scope(), span))
				}
			}
		}
	}
	return all
}

func clickHouseRow(resource pcommon.Resource, scope pcommon.InstrumentationScope, span ptrace.Span) object {
	texts := func(attributes pcommon.Map) object {
		all := object{}
		for name, value := range attributes.All() {
			all[name] = value.AsString()
		}
		return all
	}
	var names, attributes []any
	for _, event := range span.Events().All() {
		names, attributes = append(names, event.Name()), append(attributes, texts(event.Attributes()))
	}
	return object{
		"Timestamp": span.StartTimestamp().AsTime().Format("2006-01-02 15:04:05.000000000"), "Duration": fmt.Sprint(uint64(span.EndTimestamp() - span.StartTimestamp())),
		"TraceId": span.TraceID().String(), "SpanId": span.SpanID().String(), "ParentSpanId": span.ParentSpanID().String(),
		"SpanName": span.Name(), "SpanKind": span.Kind().String(), "StatusCode": span.Status().Code().String(), "StatusMessage": span.Status().Message(),
		"ServiceName": texts(resource.Attributes())["service.name"], "ScopeName": scope.Name(), "ScopeVersion": scope.Version(),
		"SpanAttributes": texts(span.Attributes()), "Events.Name": names, "Events.Attributes": attributes,
	}
}

func copilotLine(resource pcommon.Resource, scope pcommon.InstrumentationScope, span ptrace.Span) object {
	at := func(t pcommon.Timestamp) []any { return []any{t / 1e9, t % 1e9} }
	var events []object
	for _, event := range span.Events().All() {
		events = append(events, object{"name": event.Name(), "attributes": event.Attributes().AsRaw()})
	}
	return object{
		"type": "span", "traceId": span.TraceID().String(), "spanId": span.SpanID().String(), "parentSpanId": span.ParentSpanID().String(),
		"name": span.Name(), "kind": span.Kind() - 1, "startTime": at(span.StartTimestamp()), "endTime": at(span.EndTimestamp()),
		"status": object{"code": span.Status().Code(), "message": span.Status().Message()}, "attributes": span.Attributes().AsRaw(), "events": events,
		"resource": object{"attributes": resource.Attributes().AsRaw()}, "instrumentationScope": object{"name": scope.Name(), "version": scope.Version()},
	}
}

func TestARecordingGivesTheSameFromClickHouseAndCopilotsFiles(t *testing.T) {
	for _, name := range []string{"pydantic-ai/storm_in_one_run", "langchain-openinference/recursion", "vercel-ai-v7/cascade", "mastra/storm", "openai-traceloop/healthy"} {
		requests := harness.Recording(t, "traces/"+name+".jsonl")
		otlp, rows := jsonLines(t, requests...), eachSpan(requests, clickHouseRow)
		slices.Reverse(rows)
		var columns []object
		compact := make([][]any, len(rows))
		for column := range rows[0] {
			columns = append(columns, object{"name": column})
			for i, row := range rows {
				compact[i] = append(compact[i], row[column])
			}
		}
		var resources string
		for line := range strings.Lines(otlp) {
			resources += strings.TrimSuffix(strings.TrimPrefix(line, `{"resourceSpans":[`), "]}\n")
		}
		want := replayJSON(t, otlp)
		for shape, text := range map[string]string{
			"JSONEachRow": asLines(rows),
			"JSON":        asJSON(object{"meta": columns, "data": rows, "rows": len(rows)}),
			"JSONCompact": asJSON(object{"meta": columns, "data": compact}),
			"resources":   resources + `{"resource": {}, "scopeMetrics": []}`,
			"spans":       asLines(eachSpan(requests, copilotLine)) + `{"type": "metric", "dataPoints": []}`,
		} {
			assert.Equal(t, want, replayJSON(t, text), "%s as %s", name, shape)
		}
	}
}

// api is how a library lays out a conversation, which Langfuse and MLflow keep as it is.
type api struct {
	request func(history []any) any
	// call is a tool call as the history has it, and reply wraps it as the answer.
	call   func(id string, arguments object) any
	reply  func(call any) any
	result func(id, text string) any
}

func same(value any) any { return value }

var apis = map[string]api{
	"Chat Completions": {
		func(history []any) any { return object{"messages": history, "tools": []any{}} },
		func(id string, arguments object) any {
			return object{"role": "assistant", "content": nil, "tool_calls": []any{object{"id": id, "function": object{"name": "search", "arguments": asJSON(arguments)}}}}
		},
		func(call any) any { return object{"choices": []any{object{"message": call}}} },
		func(id, text string) any { return object{"role": "tool", "tool_call_id": id, "content": text} },
	},
	"Responses": {
		func(history []any) any { return object{"instructions": "Help.", "input": history} },
		func(id string, arguments object) any {
			return object{"type": "function_call", "id": "fc" + id, "call_id": id, "name": "search", "arguments": asJSON(arguments)}
		},
		func(call any) any { return object{"output": []any{object{"type": "reasoning"}, call}} },
		func(id, text string) any {
			return object{"type": "function_call_output", "call_id": id, "output": text}
		},
	},
	"Anthropic": {
		func(history []any) any { return object{"args": []any{}, "kwargs": object{"messages": history}} },
		func(id string, arguments object) any {
			return object{"role": "assistant", "content": []any{object{"type": "tool_use", "id": id, "name": "search", "input": arguments}}}
		},
		same,
		func(id, text string) any {
			return object{"role": "user", "content": []any{object{"type": "tool_result", "tool_use_id": id, "content": text}}}
		},
	},
	"Gemini": {
		func(history []any) any { return object{"contents": history} },
		func(_ string, arguments object) any {
			return object{"role": "model", "parts": []any{object{"text": nil, "function_call": object{"name": "search", "args": arguments}}}}
		},
		func(call any) any { return object{"candidates": []any{object{"content": call}}} },
		func(_, text string) any {
			return object{"role": "user", "parts": []any{object{"functionResponse": object{"name": "search", "response": object{"result": text}}}}}
		},
	},
	"LangChain": {
		func(history []any) any {
			return []any{append(slices.Clone(history), object{"role": "tool", "content": object{"type": "function", "function": object{"name": "search"}}})}
		},
		func(id string, arguments object) any {
			return object{"type": "ai", "content": "", "tool_calls": []any{object{"id": id, "name": "search", "args": arguments}}}
		},
		func(call any) any { return object{"generations": []any{[]any{object{"text": "", "message": call}}}} },
		func(id, text string) any {
			return object{"lc": 1, "id": []any{"langchain", "ToolMessage"}, "kwargs": object{"tool_call_id": id, "content": text}}
		},
	},
}

// stored is a span as either tool knows it. Each model call reads 1,000 tokens, 400 of them cached, and writes 100.
type stored struct {
	id, parent, kind, name string
	start, end             time.Time
	input, output          any
}

// searches is an agent that asks for 7 searches and makes 6.
func searches(layout api, healthy, toolSpans bool) []stored {
	spans := []stored{{"1", "", "AGENT", "helper", start, start.Add(time.Minute), nil, nil}}
	history := []any{object{"role": "user", "content": "Find it."}}
	for i := range 7 {
		id, at, query := strconv.Itoa(10+i), start.Add(time.Duration(2*i+1)*time.Second), "cats"
		if healthy {
			query = strings.Fields("cats dogs owls eels yaks bees ants")[i]
		}
		call, result := layout.call(id, object{"q": query}), "Nothing was found about "+query
		spans = append(spans, stored{id, "1", "MODEL", "call", at, at.Add(time.Second), layout.request(history), layout.reply(call)})
		if toolSpans && i < 6 {
			output := object{"content": result, "tool_call_id": id}
			spans = append(spans, stored{"f" + id, "1", "TOOL", "search", at.Add(time.Second), at.Add(1500 * time.Millisecond), object{"q": query}, output})
		}
		history = append(slices.Clip(history), call, layout.result(id, result))
	}
	slices.Reverse(spans)
	return spans
}

func observations(spans []stored, snake bool, usage object) (all []object) {
	for _, s := range spans {
		o := object{
			"id": "span-" + s.id, "traceId": "ticket 7", "type": strings.Replace(s.kind, "MODEL", "GENERATION", 1), "name": s.name,
			"startTime": s.start, "endTime": s.end, "input": s.input, "output": s.output, "level": "DEFAULT", "totalCost": 0,
		}
		if s.parent != "" {
			o["parentObservationId"] = "span-" + s.parent
		}
		if s.kind == "MODEL" {
			o["model"], o["usageDetails"] = "gpt-4o", usage
		}
		if snake {
			const layout = "2006-01-02 15:04:05.000000"
			o = object{
				"id": o["id"], "trace_id": o["traceId"], "type": o["type"], "name": s.name, "parent_observation_id": o["parentObservationId"], "session_id": "s1",
				"start_time": s.start.Format(layout), "end_time": s.end.Format(layout), "input": asJSON(s.input), "output": asJSON(s.output),
				"provided_model_name": o["model"], "usage_details": o["usageDetails"],
			}
		}
		all = append(all, o)
	}
	return all
}

func mlflowSpans(spans []stored, version int) (all []object) {
	seen := map[string]int{}
	for _, s := range spans {
		attributes := object{
			"mlflow.spanType": asJSON(strings.Replace(s.kind, "MODEL", "CHAT_MODEL", 1)), "mlflow.spanInputs": asJSON(s.input), "mlflow.spanOutputs": asJSON(s.output),
		}
		if s.kind == "MODEL" {
			attributes["model"] = `"gpt-4o"`
			attributes["mlflow.chat.tokenUsage"] = `{"input_tokens": 1000, "output_tokens": 100, "cache_read_input_tokens": 400}`
		}
		id := func(text string) []byte { return fmt.Appendf(nil, "%8s", text) }
		span := object{
			"trace_id": []byte("0123456789abcdef"), "span_id": id(s.id), "parent_span_id": nil, "name": s.name, "attributes": attributes,
			"start_time_unix_nano": s.start.UnixNano(), "end_time_unix_nano": s.end.UnixNano(), "status": object{"code": "STATUS_CODE_OK"},
		}
		if s.parent != "" {
			span["parent_span_id"] = id(s.parent)
		}
		switch version {
		case 2:
			seen[s.name]++
			if s.parent != "" {
				s.name += fmt.Sprint("_", seen[s.name])
			}
			span = object{
				"context": object{"trace_id": "0xab", "span_id": "0x" + s.id}, "parent_id": s.parent, "name": s.name, "attributes": attributes,
				"start_time": s.start.UnixNano(), "end_time": s.end.UnixNano(), "status_code": "OK",
			}
		case 4:
			var list []object
			for key, value := range attributes {
				list = append(list, object{"key": key, "value": object{"string_value": value}})
			}
			span["attributes"] = list
		}
		all = append(all, span)
	}
	return all
}

func storeShapes(spans []stored) map[string]string {
	buckets := object{"input": 600, "input_cached_tokens": 400, "output": 80, "output_reasoning_tokens": 20, "total": 1100}
	trace := func(usage object) object {
		return object{"id": "ticket 7", "sessionId": "s1", "observations": observations(spans, false, usage)}
	}
	session := object{"mlflow.trace.session": "s1"}
	whole := object{"info": object{"trace_metadata": session}, "data": object{"spans": mlflowSpans(spans, 3)}}
	// Langfuse's second SDK has no span for the trace itself, and no type for tools.
	var rootless []object
	for _, o := range observations(spans, false, nil) {
		delete(o, "parentObservationId")
		if o["type"] == "TOOL" {
			o["type"] = "SPAN"
		} else {
			o["usage"] = buckets
			o["metadata"] = asJSON(object{"attributes": object{"gen_ai.usage.input_tokens": `{"intValue":1000}`}})
		}
		if o["type"] != "AGENT" {
			rootless = append(rootless, o)
		}
	}
	return map[string]string{
		"Langfuse 2":               asJSON(object{"sessionId": "s1", "observations": rootless}),
		"Langfuse's trace":         asJSON(trace(buckets)),
		"Langfuse's download":      asJSON(object{"trace": object{"sessionId": "s1", "observations": []any{}}, "observations": observations(spans, false, buckets)}),
		"Langfuse's list":          asJSON(object{"data": observations(spans, true, buckets), "meta": object{"cursor": nil}}),
		"Langfuse's blob":          asLines(observations(spans, true, buckets)),
		"Langfuse's parts":         asJSON([]any{trace(object{"input": 1000, "input_cache_read": 400, "output": 100, "output_reasoning": 20, "total": 1100})}),
		"Langfuse with Anthropic":  asJSON(trace(object{"input": 600, "cache_read_input_tokens": 400, "output": 100, "total": 700})),
		"Langfuse with a provider": asJSON(trace(object{"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": object{"cached_tokens": 400}})),
		"MLflow's trace":           asJSON(whole),
		"MLflow's frame":           asJSON([]any{object{"trace_id": "tr-1", "trace": asJSON(whole)}}),
		"MLflow's spans column":    asJSON(object{"trace_metadata": session, "spans": mlflowSpans(spans, 3)}),
		"MLflow 2":                 asJSON(object{"info": object{"request_metadata": session}, "data": object{"spans": mlflowSpans(spans, 2)}}),
		"MLflow's API":             asJSON(object{"trace": object{"trace_info": object{"trace_metadata": session}, "spans": mlflowSpans(spans, 4)}}),
	}
}

func TestLangfuseAndMLflowGiveTheSpendAndTheLoop(t *testing.T) {
	for library, layout := range apis {
		for _, mode := range []struct{ healthy, toolSpans bool }{{false, false}, {false, true}, {true, false}, {true, true}} {
			for shape, text := range storeShapes(searches(layout, mode.healthy, mode.toolSpans)) {
				name := fmt.Sprintf("%s, %s, %+v", shape, library, mode)
				got := runReplay(text, "--format", "json")
				var found struct {
					Sessions, Trips, Unseen []object
				}
				require.NoError(t, json.Unmarshal([]byte(got.stdout), &found), "%s: %s", name, got.stderr)
				require.Len(t, found.Sessions, 1, name)
				assert.Empty(t, got.stderr, name)
				assert.Empty(t, slices.DeleteFunc(found.Unseen, func(gap object) bool { return shape == "Langfuse 2" && gap["kind"] == "agents" }), name)
				// 600 tokens at $2.50 a million, 400 at $1.25 and 100 at $10.
				assert.Subset(t, found.Sessions[0], object{
					"id": "s1", "model_calls": 7.0, "tool_calls": 6.0, "input_tokens": 7000.0, "output_tokens": 700.0, "cost_usd": 0.021,
				}, name)
				if mode.healthy {
					assert.Empty(t, found.Trips, name)
				} else if assert.Len(t, found.Trips, 1, name) {
					assert.Subset(t, found.Trips[0], object{"pattern": "repeat", "tool": "search"}, name)
				}
			}
		}
	}
}

func TestOneAnswerToManyInputsIsNoLoop(t *testing.T) {
	for _, distinct := range []int{30, 1} {
		spans := []stored{{"1", "", "AGENT", "sorter", start, start.Add(time.Minute), nil, nil}}
		for i := range 30 {
			at, mail := start.Add(time.Duration(i)*time.Second), "Buy "+strings.Repeat("more ", i%distinct)
			input := object{"args": []any{mail}, "kwargs": object{"prompt": "Is this spam?"}}
			spans = append(spans, stored{strconv.Itoa(10 + i), "1", "MODEL", "call", at, at.Add(time.Second), input, "Yes, it is spam."})
		}
		for shape, text := range storeShapes(spans) {
			assert.Equal(t, distinct == 1, len(replayJSON(t, text).Trips) > 0, shape)
		}
	}
}

func TestLangfusesOwnCostAndOtherUnits(t *testing.T) {
	got := replayJSON(t, `{"id": "t", "observations": [
		{"id": "a", "type": "SPAN", "startTime": "2026-01-01T00:00:00Z", "totalCost": 0.75},
		{"id": "b", "parentObservationId": "a", "type": "GENERATION", "startTime": "2026-01-01T00:00:01Z", "model": "ours",
			"usage": {"input": 10, "output": 5, "unit": "TOKENS"}, "calculatedTotalCost": 0.5},
		{"id": "c", "parentObservationId": "a", "type": "GENERATION", "startTime": "2026-01-01T00:00:02Z", "model": "voice",
			"usage": {"input": 9000, "unit": "CHARACTERS"}, "calculatedTotalCost": 0.25}]}`)
	require.Len(t, got.Sessions, 1)
	assert.Equal(t, []any{10, 0.75}, []any{got.Sessions[0].InputTokens, got.Sessions[0].Cost})
}

func TestAListThatIsCutShortSaysSo(t *testing.T) {
	rows := observations(searches(apis["Responses"], true, false), true, object{"input": 1, "output": 1})
	assert.Contains(t, runReplay(asJSON(object{"data": rows, "meta": object{"page": 1, "totalPages": 2}})).stdout, "only a part")

	first, rest, _ := strings.Cut(asLines(rows), "\n")
	got := runReplay(first[:len(first)/2] + "\n" + rest)
	assert.Contains(t, got.stderr, "line 1: it is cut short")
	assert.Contains(t, got.stdout, "6 model calls")
}
