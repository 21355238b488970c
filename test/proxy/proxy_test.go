// Package proxy tests and measures the proxy in the built collector, with the configs that are shipped.
package proxy

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/test/harness"
)

const (
	chatPath  = "/v1/chat/completions"
	usage     = `"usage":{"prompt_tokens":100000,"completion_tokens":100}`
	opening   = `{"model":"gpt-4o","stream":true,"messages":[{"role":"user","content":"Hello."}]}`
	chatReply = `{"id":"chatcmpl-1","object":"chat.completion","created":1,"model":"gpt-4o",` + usage +
		`,"choices":[{"index":0,"finish_reason":"stop","message":{"role":"assistant","content":"Found it."}}]}`
)

func chunk(rest string) string {
	return `data: {"id":"chatcmpl-1","object":"chat.completion.chunk","created":1,"model":"gpt-4o",` + rest + "}\n\n"
}

var (
	word      = chunk(`"choices":[{"index":0,"delta":{"role":"assistant","content":"word "},"finish_reason":null}]`)
	streamEnd = chunk(`"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]`) + chunk(`"choices":[],`+usage) + "data: [DONE]\n\n"
)

// pausing is a provider whose streams stop after their first word, until goOn closes.
func pausing(t testing.TB, goOn <-chan struct{}) *httptest.Server {
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, word)
		w.(http.Flusher).Flush()
		select {
		case <-goOn:
			_, _ = io.WriteString(w, streamEnd)
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(provider.Close)
	return provider
}

// start runs a shipped config with the provider as its only upstream, which is called model.
func start(t testing.TB, path, token string, provider *httptest.Server, more ...string) *harness.Collector {
	shipped, err := os.ReadFile(harness.Path(path))
	require.NoError(t, err)
	upstream := fmt.Sprintf(`receivers: {runguard_proxy: {upstreams: {model: {endpoint: "%s"}}}}`, provider.URL)
	c := harness.StartCollectorWith(t, harness.CollectorOptions{Shipped: true, Token: token, Configs: append([]string{string(shipped), upstream}, more...)})
	c.AwaitListening(c.Proxy)
	return c
}

// open returns a stream of which the first word has come.
func open(t testing.TB, url, body string) io.Reader {
	response, err := http.Post(url+chatPath, "application/json", strings.NewReader(body))
	require.NoError(t, err)
	t.Cleanup(func() { response.Body.Close() })
	require.Equal(t, http.StatusOK, response.StatusCode)
	stream := bufio.NewReaderSize(response.Body, 256)
	_, err = stream.ReadString('\n')
	require.NoError(t, err)
	return stream
}

func finish(t testing.TB, stream io.Reader) {
	rest, err := io.ReadAll(stream)
	require.NoError(t, err)
	require.Contains(t, string(rest), "[DONE]")
}

// toFile starts its file afresh at each reload, so the file has only what the latest pipeline got.
const toFile = `{exporters: {file: {path: "${env:OUTPUT}", flush_interval: 50ms}}, service: {pipelines: {traces: {exporters: [file]}}}}`

func reload(t *testing.T, c *harness.Collector) {
	starts := func() int { return strings.Count(c.Log(), "Everything is ready") }
	harness.Await(t, "the start", func() bool { return starts() > 0 })
	before := starts()
	require.NoError(t, c.Signal(syscall.SIGHUP))
	harness.Await(t, "the reload", func() bool { return starts() > before })
	http.DefaultClient.CloseIdleConnections()
}

func exportedSessions(c *harness.Collector) (sessions []string) {
	for _, span := range harness.Spans(c.Exported()...) {
		if session, ok := span.Attributes().Get("runguard.session.id"); ok {
			sessions = append(sessions, session.Str())
		}
	}
	return sessions
}

func requireOneCharge(t *testing.T, c *harness.Collector, session string) {
	_, verdict := harness.Fetch(t, http.MethodGet, "http://"+c.Gate+"/v1/gate?session="+session, "", nil)
	require.Contains(t, verdict, `"cost_usd":0.251`)
}

func TestReloadsDoNotWaitForAStreamWhichRunsOnAndIsChargedOnce(t *testing.T) {
	goOn := make(chan struct{})
	atOnce := make(chan struct{})
	close(atOnce)
	quick := pausing(t, atOnce)
	c := start(t, "collector-config.yaml", "", pausing(t, goOn), toFile,
		fmt.Sprintf(`receivers: {runguard_proxy: {upstreams: {quick: {endpoint: "%s"}}}}`, quick.URL))
	stream := open(t, "http://"+c.Proxy+"/session.id=old/model", opening)
	reload(t, c)
	reload(t, c)

	traces := ptrace.NewTraces()
	traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty().Attributes().PutStr("runguard.session.id", "app")
	c.Send(traces)
	finish(t, open(t, "http://"+c.Proxy+"/session.id=new/quick", opening))
	harness.Await(t, "the new spans", func() bool { return len(exportedSessions(c)) == 2 })
	requireOneCharge(t, c, "new")

	close(goOn)
	finish(t, stream)
	harness.Await(t, "the old stream's span", func() bool { return len(exportedSessions(c)) > 2 })
	requireOneCharge(t, c, "old")
	require.NoError(t, c.Stop())
	assert.ElementsMatch(t, []string{"app", "new", "old"}, exportedSessions(c))
}

func TestAShutdownWaitsForAStream(t *testing.T) {
	for reloads := range 2 {
		t.Run(fmt.Sprintf("after %d reloads", reloads), func(t *testing.T) {
			goOn := make(chan struct{})
			c := start(t, "collector-config.yaml", "", pausing(t, goOn), toFile)
			stream := open(t, "http://"+c.Proxy+"/session.id=s/model", opening)
			for range reloads {
				reload(t, c)
			}
			require.NoError(t, c.Signal(syscall.SIGTERM))
			harness.Await(t, "the shutdown to begin", func() bool { return strings.Count(c.Log(), "Starting shutdown") > reloads })
			require.Never(t, c.Exited, 500*time.Millisecond, 20*time.Millisecond)
			close(goOn)
			finish(t, stream)
			harness.Await(t, "the shutdown to end", c.Exited)
			assert.Equal(t, []string{"s"}, exportedSessions(c))
			c.Restart()
			requireOneCharge(t, c, "s")
		})
	}
}

func TestTheProductionProxyNeedsTheTokenAndHasItForTheGate(t *testing.T) {
	goOn := make(chan struct{})
	close(goOn)
	c := start(t, "deploy/collector/production.yaml", "secret", pausing(t, goOn),
		`extensions: {basicauth: {htpasswd: {file: "", inline: "operator:password"}}}`,
		`processors: {runguard: {detectors: {budget: {session_usd: 0.1}}}}`)
	status := func(base string, headers ...string) int {
		code, _ := harness.Fetch(t, http.MethodPost, "http://"+c.Proxy+base+chatPath, "application/json", []byte(opening), headers...)
		return code
	}
	assert.Equal(t, http.StatusUnauthorized, status("/model"))
	assert.Equal(t, http.StatusUnauthorized, status("/token=wrong/model"))
	assert.Equal(t, http.StatusOK, status("/session.id=s/model", "X-RunGuard-Token: secret"))
	assert.Equal(t, http.StatusForbidden, status("/session.id=s,token=secret/model"))
	assert.NotContains(t, c.Log()+c.Scrape(), "secret")
}
