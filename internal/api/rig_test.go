package api

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/hooks"
	"github.com/otel-runguard/runguard/internal/query"
	"github.com/otel-runguard/runguard/internal/spantest"
)

var epoch = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// rig is both listeners' handlers on a real engine, with a clock that the test moves.
type rig struct {
	t         testing.TB
	now       time.Time
	app       *spantest.App
	gate      Gate
	admin     Admin
	logs      *observer.ObservedLogs
	trips     []guard.Trip
	decisions []query.Decision
}

func newRig(t testing.TB, configure ...func(*guard.Config)) *rig {
	r := &rig{t: t, now: epoch, app: spantest.NewApp("shop", epoch)}
	config := guard.DefaultConfig()
	for _, change := range configure {
		change(&config)
	}
	engine, err := guard.New(&config, guard.Options{Now: func() time.Time { return r.now }})
	require.NoError(t, err)
	core, logs := observer.New(zap.InfoLevel)
	r.logs, r.admin = logs, Admin{Guard: engine, Logger: zap.New(core)}
	r.gate = Gate{
		Guard: engine,
		Observe: func(_ context.Context, traces ptrace.Traces) {
			r.trips = append(r.trips, engine.Observe(traces, guard.Source{Gate: true})...)
		},
		Report:   func(trips []guard.Trip) { r.trips = append(r.trips, trips...) },
		Answered: func(decision query.Decision) { r.decisions = append(r.decisions, decision) },
		Hooks:    hooks.NewReader(func() time.Time { return r.now }),
	}
	return r
}

func scopedBy(keys ...string) func(*guard.Config) {
	return func(c *guard.Config) { c.Session.Scope = keys }
}

// export sends spans the way that an app's exporter does.
func (r *rig) export(spans spantest.Spans) {
	r.trips = append(r.trips, r.gate.Guard.Observe(spans.Batch(), guard.Source{})...)
}

// play exports each root as a trace of its own.
func (r *rig) play(roots ...spantest.Node) spantest.Spans {
	spans := r.app.Trace(roots...)
	r.export(spans)
	return spans
}

func (r *rig) wait(d time.Duration) {
	r.now, r.app.Now = r.now.Add(d), r.app.Now.Add(d)
	r.gate.Guard.Sweep()
}

// storm is a run that trips tool_storm, and costs $0.40.
func storm(session string) spantest.Node {
	step := spantest.Sequence(
		spantest.Chat(100, 10).Costing(0.1).Session(session),
		spantest.Tool("search", `{"q": "secret argument"}`, "secret result").Session(session),
	)
	return spantest.Agent("researcher", spantest.Times(4, step)).Session(session)
}

func spending(session string, usd float64) spantest.Node {
	return spantest.Agent("writer", spantest.Chat(100, 10).Costing(usd)).Session(session)
}

type reply struct {
	status int
	header http.Header
	text   string
	body   map[string]any
}

func (r reply) message() string {
	problem, _ := r.body["error"].(map[string]any)
	message, _ := problem["message"].(string)
	return message
}

// do makes a request with headers such as "Name: value". Every reply of the API is held against docs/openapi.yaml.
func (r *rig) do(handler http.Handler, method, target, body string, headers ...string) reply {
	r.t.Helper()
	request := httptest.NewRequest(method, "http://localhost"+target, strings.NewReader(body))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
		if name == "Host" {
			request.Host = value
		}
	}
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, request)
	answer := reply{status: recorder.Code, header: recorder.Header(), text: recorder.Body.String()}
	if answer.header.Get("Content-Type") == jsonType {
		require.NoError(r.t, json.NewDecoder(bytes.NewReader(recorder.Body.Bytes())).Decode(&answer.body))
		if strings.HasPrefix(target, "/v1/") || strings.HasPrefix(target, "/beta/") {
			requireDocumented(r.t, request, answer)
		}
	}
	return answer
}

func (r *rig) ask(query string, headers ...string) reply {
	r.t.Helper()
	return r.do(r.gate.Handler(), http.MethodGet, "/v1/gate"+query, "", headers...)
}

func (r *rig) post(query string, spans spantest.Spans) reply {
	r.t.Helper()
	body, err := (&ptrace.ProtoMarshaler{}).MarshalTraces(spans.Batch())
	require.NoError(r.t, err)
	return r.do(r.gate.Handler(), http.MethodPost, "/v1/gate"+query, string(body), "Content-Type: "+protobufType)
}

func (r *rig) get(target string, headers ...string) reply {
	r.t.Helper()
	return r.do(r.admin.Handler(), http.MethodGet, target, "", headers...)
}

func (r *rig) act(target, body string, headers ...string) reply {
	r.t.Helper()
	return r.do(r.admin.Handler(), http.MethodPost, "/v1/sessions/"+target, body, append(headers, "Content-Type: "+jsonType)...)
}

func traceparent(span ptrace.Span) string {
	return "traceparent: 00-" + span.TraceID().String() + "-" + span.SpanID().String() + "-01"
}
