package main

import (
	"bytes"
	"crypto/subtle"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

const (
	conversationKey = "gen_ai.conversation.id"
	customerKey     = "customer.id"
	turnsPerSession = 10
	spansPerTurn    = 5
)

func recording(path string) (spans []*template) {
	for line := range bytes.Lines(must(os.ReadFile(path))) {
		for _, group := range must((&ptrace.JSONUnmarshaler{}).UnmarshalTraces(line)).ResourceSpans().All() {
			for _, scoped := range group.ScopeSpans().All() {
				for _, span := range scoped.Spans().All() {
					spans = append(spans, &template{group.Resource(), scoped.Scope(), path, span})
				}
			}
		}
	}
	return spans
}

const recordingsFolder = "testdata/traces/pydantic-ai/"

func withContent() workload    { return recordings(false) }
func withoutContent() workload { return recordings(true) }

// recordings plays the Pydantic AI recordings round and round, runaways and their trips included.
func recordings(noContent bool) workload {
	var all [][]*template
	for _, path := range must(filepath.Glob(recordingsFolder + "*.jsonl")) {
		if strings.Contains(path, "no_content") == noContent {
			all = append(all, recording(path))
		}
	}
	return newStream(func(s *stream, n int) {
		start := s.now.Add(time.Duration(n/len(all)) * 10 * time.Minute)
		salt, later := s.spanID(), pcommon.NewTimestampFromTime(start)-all[0][0].span.StartTimestamp()
		salted := func(id pcommon.SpanID) pcommon.SpanID {
			if !id.IsEmpty() {
				subtle.XORBytes(id[:], id[:], salt[:])
			}
			return id
		}
		for _, t := range all[n%len(all)] {
			span, traceID := s.add(t), t.span.TraceID()
			subtle.XORBytes(traceID[:], traceID[:], salt[:])
			span.SetTraceID(traceID)
			span.SetSpanID(salted(span.SpanID()))
			span.SetParentSpanID(salted(span.ParentSpanID()))
			span.SetStartTimestamp(span.StartTimestamp() + later)
			span.SetEndTimestamp(span.EndTimestamp() + later)
			if id, ok := span.Attributes().Get(conversationKey); ok {
				id.SetStr(id.Str() + "-" + strconv.Itoa(n))
			}
		}
	})
}

// agentSpans returns a recorded model call that asks for a tool, a tool call and a run.
func agentSpans() (chat, tool, run *template) {
	spans := recording(recordingsFolder + "polling.jsonl")
	return spans[0], spans[1], spans[len(spans)-1]
}

func (t *trace) toolCall(from *template, arguments, result string) {
	attributes := t.child(from).Attributes()
	attributes.PutStr("gen_ai.tool.call.arguments", arguments)
	attributes.PutStr("gen_ai.tool.call.result", result)
}

const (
	question = `{"role":"user","parts":[{"type":"text","content":"Look into the failed deployment."}]}`
	exchange = `,{"role":"assistant","parts":[{"type":"tool_call","id":"call_%[1]d","name":"job_status","arguments":%[2]q}]}` +
		`,{"role":"user","parts":[{"type":"tool_call_response","id":"call_%[1]d","name":"job_status","result":%[3]s}]}`
)

// toolHeavy is runs of ten tool calls with 2 KB of JSON as the result, which each later model call has in its history.
func toolHeavy() workload {
	chat, tool, run := agentSpans()
	var arguments, results []string
	messages, histories := question, []string{"[" + question + "]"}
	for i := range 10 {
		arguments = append(arguments, fmt.Sprintf(`{"job": "build-%d", "limit": 66}`, i))
		results = append(results, "["+strings.Repeat(fmt.Sprintf(`{"id":104%d,"status":"shipped"},`, i), 66)+"{}]")
		messages += fmt.Sprintf(exchange, i, arguments[i], results[i])
		histories = append(histories, "["+messages+"]")
	}
	return newStream(func(s *stream, n int) {
		t := s.trace("session-" + strconv.Itoa(n))
		for i, history := range histories {
			t.child(chat).Attributes().PutStr("gen_ai.input.messages", history)
			if i < len(results) {
				t.toolCall(tool, arguments[i], results[i])
			}
		}
		t.end(run)
	})
}

// modelCalls is model calls whose histories have the given size and the same end.
func modelCalls(size int) workload {
	chat, _, _ := agentSpans()
	pair := fmt.Sprintf(exchange, 0, `{"job": "build-7"}`, `{"state":"running","percent":12}`)
	chat.span.Attributes().PutStr("gen_ai.input.messages", "["+question+strings.Repeat(pair, size/len(pair))+"]")
	return newStream(func(s *stream, n int) {
		t := s.trace("session-" + strconv.Itoa(n))
		for range 10 {
			t.child(chat)
		}
	})
}

// turns is turns of two tool calls. who gives the n-th one's session, and its customer if it has one.
func turns(who func(n int) (session int, customer string)) workload {
	chat, tool, run := agentSpans()
	return newStream(func(s *stream, n int) {
		session, customer := who(n)
		t := s.trace("session-" + strconv.Itoa(session))
		if customer != "" {
			for _, from := range [...]*template{chat, tool, run} {
				from.span.Attributes().PutStr(customerKey, customer)
			}
		}
		t.child(chat)
		t.toolCall(tool, `{"job": `+strconv.Itoa(n)+`}`, `"running"`)
		t.toolCall(tool, `{"log": `+strconv.Itoa(n)+`}`, `"empty"`)
		t.child(chat)
		t.end(run)
	})
}

// sessionOf keeps a number of sessions going at once. Each has ten turns, and they end at different times.
func sessionOf(turn, live int) int {
	seat := turn % live
	return seat + live*((turn/live+seat)/turnsPerSession)
}

func conversations(live int) workload {
	return turns(func(n int) (int, string) { return sessionOf(n, live), "" })
}

// sideBySide gives each of the sessions a turn, round and round.
func sideBySide(sessions int) workload {
	return turns(func(n int) (int, string) { return n % sessions, "" })
}

// customers is conversations in which every turn is another customer's, so that no key stays in the CPU's cache.
func customers(keys int) workload {
	return turns(func(n int) (int, string) { return sessionOf(n, 1_000), "customer-" + strconv.Itoa(n%keys) })
}

// ordinary is traces of ten spans with twelve attributes, in which one span in a hundred is a model call.
func ordinary() workload {
	chat, _, _ := agentSpans()
	request := *chat
	request.span, request.scope, request.service = ptrace.NewSpan(), pcommon.NewInstrumentationScope(), "shop"
	request.scope.SetName("opentelemetry.instrumentation.fastapi")
	request.span.SetName("GET /orders/{id}")
	for _, pair := range [][2]any{
		{"http.request.method", "GET"}, {"http.route", "/orders/{id}"}, {"http.response.status_code", 200}, {"url.path", "/orders/7"},
		{"url.scheme", "https"}, {"server.address", "shop.example"}, {"server.port", 443}, {"client.address", "192.0.2.1"},
		{"network.protocol.version", "1.1"}, {"user_agent.original", "curl/8"}, {"thread.id", 7}, {"enduser.id", "u1"},
	} {
		check(request.span.Attributes().PutEmpty(pair[0].(string)).FromRaw(pair[1]))
	}
	return newStream(func(s *stream, n int) {
		t, first := s.trace("session-"+strconv.Itoa(n)), &request
		if n%10 == 0 {
			first = chat
		}
		t.child(first)
		for range 8 {
			t.child(&request)
		}
		t.end(&request)
	})
}
