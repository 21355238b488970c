package runguardproxyreceiver

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver/receivertest"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/otel-runguard/runguard/internal/api"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/hooks"
	"github.com/otel-runguard/runguard/internal/query"
	"github.com/otel-runguard/runguard/receiver/runguardproxyreceiver/internal/metadata"
)

type object = map[string]any

const apiKey = "sk-canary-0123456789"

var epoch = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// rig is the proxy between a scripted provider and a real gate and engine, with a clock that the test moves.
type rig struct {
	t       testing.TB
	elapsed atomic.Int64
	engine  *guard.Guard
	proxy   *proxy
	url     string
	client  *http.Client

	exported  consumertest.TracesSink
	logs      *observer.ObservedLogs
	telemetry *componenttest.Telemetry

	// These may be set before the rig starts.
	config     *Config
	settings   guard.Config
	extensions extensions
	modelTime  time.Duration
	aroundGate func(http.Handler) http.Handler

	mutex    sync.Mutex
	provider http.HandlerFunc
	seen     []seen
	trips    []guard.Trip
}

// seen is a request as the provider got it.
type seen struct {
	*http.Request
	body string
}

type extensions map[component.ID]component.Component

func (e extensions) GetExtensions() map[component.ID]component.Component { return e }

func newRig(t testing.TB, options ...func(*rig)) *rig {
	r := &rig{t: t, config: createDefaultConfig().(*Config), settings: guard.DefaultConfig()}
	r.aroundGate = func(gate http.Handler) http.Handler { return gate }
	// A slow model must not be taken for an agent that waits.
	r.modelTime = 8 * time.Second
	// A loaded machine is no slow gate.
	r.config.Gate.Timeout = time.Minute
	provider := httptest.NewServer(http.HandlerFunc(r.provide))
	t.Cleanup(provider.Close)
	r.config.Upstreams = map[string]Upstream{"model": {Client: defaultClient(provider.URL)}}
	for _, option := range options {
		option(r)
	}
	r.startGate()
	r.startProxy()
	r.client = &http.Client{
		Transport:     &http.Transport{DisableCompression: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	t.Cleanup(r.client.CloseIdleConnections)
	return r
}

func (r *rig) startGate() {
	var err error
	r.engine, err = guard.New(&r.settings, guard.Options{Now: r.now})
	require.NoError(r.t, err)
	gate := httptest.NewServer(r.aroundGate(api.Gate{
		Guard: r.engine, Answered: func(query.Decision) {}, Hooks: hooks.NewReader(r.now),
		Report:  r.report,
		Observe: func(_ context.Context, traces ptrace.Traces) { r.observe(traces, guard.Source{Gate: true}) },
	}.Handler()))
	r.t.Cleanup(gate.Close)
	r.config.Gate.Endpoint = gate.URL
}

func (r *rig) startProxy() {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(r.t, err)
	require.NoError(r.t, free.Close())
	r.config.Server.NetAddr.Endpoint, r.url = free.Addr().String(), "http://"+free.Addr().String()

	set := receivertest.NewNopSettings(metadata.Type)
	telemetry := componenttest.NewTelemetry()
	set.ID, set.TelemetrySettings = component.NewIDWithName(metadata.Type, r.t.Name()), telemetry.NewTelemetrySettings()
	r.telemetry = telemetry
	core, logs := observer.New(zap.DebugLevel)
	set.Logger, r.logs = zap.New(core), logs
	pipeline, err := consumer.NewTraces(func(ctx context.Context, traces ptrace.Traces) error {
		r.observe(traces, guard.Source{})
		return r.exported.ConsumeTraces(ctx, traces)
	})
	require.NoError(r.t, err)
	r.proxy, err = newProxy(set, r.config, pipeline)
	require.NoError(r.t, err)
	r.proxy.now = r.now
	require.NoError(r.t, r.proxy.Start(r.t.Context(), r.extensions))
	r.t.Cleanup(func() {
		require.NoError(r.t, r.proxy.Shutdown(context.Background()))
		require.NoError(r.t, telemetry.Shutdown(context.Background()))
		require.Zero(r.t, r.proxy.buffers.used.Load(), "bytes still counted as buffered")
	})
}

// now moves a little each time that it is read.
func (r *rig) now() time.Time {
	return epoch.Add(time.Duration(r.elapsed.Add(int64(time.Microsecond))))
}

func (r *rig) wait(d time.Duration) { r.elapsed.Add(int64(d)) }

func (r *rig) observe(traces ptrace.Traces, from guard.Source) {
	r.report(r.engine.Observe(traces, from))
}

func (r *rig) report(trips []guard.Trip) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.trips = append(r.trips, trips...)
}

func (r *rig) provide(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	r.mutex.Lock()
	r.seen = append(r.seen, seen{request, string(body)})
	provider := r.provider
	r.mutex.Unlock()
	r.wait(r.modelTime)
	provider(w, request)
}

func (r *rig) answerWith(provider http.HandlerFunc) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.provider = provider
}

func (r *rig) lastSeen() seen {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.seen[len(r.seen)-1]
}

type response struct {
	status int
	header http.Header
	body   string
}

// request takes headers such as "Name: value".
func (r *rig) request(method, path string, body io.Reader, headers ...string) *http.Request {
	request, err := http.NewRequestWithContext(r.t.Context(), method, r.url+path, body)
	require.NoError(r.t, err)
	request.Header.Set("Authorization", "Bearer "+apiKey)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	return request
}

func (r *rig) do(request *http.Request) response {
	r.t.Helper()
	answer, err := r.client.Do(request)
	require.NoError(r.t, err)
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	require.NoError(r.t, err)
	return response{answer.StatusCode, answer.Header, string(body)}
}

func (r *rig) post(path, body string, headers ...string) response {
	r.t.Helper()
	return r.do(r.request(http.MethodPost, path, strings.NewReader(body), headers...))
}

// settle waits until the gate and the pipeline have been told of every call so far.
func (r *rig) settle() { <-r.proxy.calls.ended() }

func (r *rig) admin(method, path, body string, into any) {
	r.t.Helper()
	r.settle()
	request, recorder := httptest.NewRequest(method, "http://localhost"+path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Content-Type", "application/json")
	api.Admin{Guard: r.engine, Logger: zap.NewNop()}.Handler().ServeHTTP(recorder, request)
	require.Equal(r.t, http.StatusOK, recorder.Code, recorder.Body.String())
	require.NoError(r.t, json.Unmarshal(recorder.Body.Bytes(), into))
}

func (r *rig) block(session string) {
	r.admin(http.MethodPost, "/v1/sessions/"+session+"/block", `{"duration": "1h"}`, new(object))
}

type session struct {
	ID         string  `json:"id"`
	Service    string  `json:"service"`
	USD        float64 `json:"cost_usd"`
	ModelCalls int     `json:"model_calls"`
	ToolCalls  int     `json:"tool_calls"`
}

func (r *rig) sessions() []session {
	var list struct{ Sessions []session }
	r.admin(http.MethodGet, "/v1/sessions", "", &list)
	return list.Sessions
}

func (r *rig) onlySession() session {
	r.t.Helper()
	sessions := r.sessions()
	require.Len(r.t, sessions, 1)
	return sessions[0]
}

// spans returns the exported ones.
func (r *rig) spans() (spans []ptrace.Span) {
	r.settle()
	for _, traces := range r.exported.AllTraces() {
		for _, span := range traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().All() {
			spans = append(spans, span)
		}
	}
	return spans
}

// unguarded returns the metric's series that are above zero.
func (r *rig) unguarded() map[gap]int64 {
	r.settle()
	metric, err := r.telemetry.GetMetric("otelcol_receiver_runguard_proxy_unguarded_calls")
	require.NoError(r.t, err)
	counts := map[gap]int64{}
	for _, point := range metric.Data.(metricdata.Sum[int64]).DataPoints {
		if reason, _ := point.Attributes.Value("reason"); point.Value > 0 {
			counts[gap(reason.AsString())] = point.Value
		}
	}
	return counts
}

func marshal(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}
