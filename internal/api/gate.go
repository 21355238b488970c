package api

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/hooks"
	"github.com/otel-runguard/runguard/internal/query"
)

// Gate answers whether a session may go on.
type Gate struct {
	Guard *guard.Guard
	// Observe has the guard read posted spans, and reports their trips.
	Observe func(context.Context, ptrace.Traces)
	// Report is given the trips that a question leads to.
	Report func([]guard.Trip)
	// Answered is told of each verdict.
	Answered func(query.Decision)
	Hooks    *hooks.Reader
	// PostedBytes, if set, bounds the bodies that are read at once.
	PostedBytes int64
}

// Handler serves the gate and its hooks, and nothing else, because agents can reach it.
func (g Gate) Handler() http.Handler {
	return boundBodies(cmp.Or(g.PostedBytes, defaultPostedBytes), ignoreCallersPath(g.routes().mux()))
}

// ignoreCallersPath keeps the mux from redirecting a path with // in it, which Envoy would pass on to its caller.
func ignoreCallersPath(next http.Handler) http.Handler {
	const beneath = "/v1/gate/"
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, beneath) {
			r.URL.Path, r.URL.RawPath = beneath, ""
		}
		next.ServeHTTP(w, r)
	})
}

func (g Gate) routes() routes {
	return routes{
		"GET /v1/gate":  g.get,
		"POST /v1/gate": g.post,
		// Envoy's ext_authz keeps its caller's method and path.
		"/v1/gate/{path...}":                     g.get,
		"POST /v1/hooks/claude-code":             g.claudeCode,
		"POST /beta/litellm_basic_guardrail_api": g.liteLLM,
	}
}

// get knows no bad request, since nginx turns any status but 2xx, 401 and 403 into a 500 for its caller.
func (g Gate) get(w http.ResponseWriter, r *http.Request) {
	parameters := r.URL.Query()
	g.answer(w, r, g.identifyBy(r, parameters), readCall(parameters))
}

type decoder struct {
	ptrace.Unmarshaler
	count func(*census, []byte) error
}

var decoders = map[string]decoder{
	protobufType: {&ptrace.ProtoUnmarshaler{}, (*census).countProtobuf},
	jsonType:     {&ptrace.JSONUnmarshaler{}, (*census).countJSON},
}

func (d decoder) decode(r *http.Request, body []byte) (ptrace.Traces, error) {
	// A usual post is too short to pass a limit.
	if len(body) > usualPost {
		var held census
		if err := d.count(&held, body); err != nil {
			return ptrace.Traces{}, err
		}
		if err := reserve(r, int64(held.items)*itemBytes); err != nil {
			return ptrace.Traces{}, err
		}
	}
	return d.UnmarshalTraces(body)
}

func (g Gate) post(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		writeBodyError(w, fmt.Errorf("the body cannot be read: %w", err))
		return
	}
	parameters := r.URL.Query()
	q := g.identifyBy(r, parameters)
	if len(body) > 0 {
		decoder, known := decoders[mediaType(r)]
		if !known {
			WriteError(w, http.StatusUnsupportedMediaType, "Content-Type must be "+protobufType+" or "+jsonType)
			return
		}
		traces, err := decoder.decode(r, body)
		if err != nil {
			writeBodyError(w, fmt.Errorf("the body is not an OTLP trace export: %w", err))
			return
		}
		// The proxy passes its caller's scope on, and cannot know which attributes that stands for.
		for _, group := range traces.ResourceSpans().All() {
			g.Guard.Intake().PutScope(group.Resource(), r.Header.Get(scopeHeader))
		}
		g.Hooks.DropRetold(traces, r.Pattern)
		g.Observe(r.Context(), traces)
		g.complete(&q, traces)
	}
	g.answer(w, r, q, readCall(parameters))
}

// complete takes from the posted spans what the request itself left unsaid.
func (g Gate) complete(q *query.Query, traces ptrace.Traces) {
	if traces.ResourceSpans().Len() == 0 {
		return
	}
	resource := traces.ResourceSpans().At(0).Resource()
	if q.Scope == "" {
		q.Scope = g.Guard.Intake().ScopeOf(resource)
	}
	if service, ok := resource.Attributes().Get("service.name"); ok {
		q.Service = service.AsString()
	}
	if len(q.SessionIDs) == 0 && pcommon.TraceID(q.Trace).IsEmpty() {
		q.Trace = latestTrace(traces)
	}
}

// latestTrace returns the trace of the span that ended last.
func latestTrace(traces ptrace.Traces) (trace pcommon.TraceID) {
	var latest pcommon.Timestamp
	for _, group := range traces.ResourceSpans().All() {
		for _, scoped := range group.ScopeSpans().All() {
			for _, span := range scoped.Spans().All() {
				if span.EndTimestamp() >= latest {
					latest, trace = span.EndTimestamp(), span.TraceID()
				}
			}
		}
	}
	return trace
}

func (g Gate) answer(w http.ResponseWriter, r *http.Request, q query.Query, call *query.Call) {
	answer := g.admit(q, call)
	answer.SameAs = g.Guard.SameAs(q)
	if answer.Decision != query.Refuse {
		writeJSON(w, http.StatusOK, answer)
		return
	}
	w.Header().Set("X-Should-Retry", "false")
	if r.Method != http.MethodPost {
		w.Header().Set(refusalHeader, answer.asHeader())
	}
	// Not 429, which model SDKs retry.
	writeJSON(w, http.StatusForbidden, answer)
}
