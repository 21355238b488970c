//go:build integration

package integration

import (
	"bufio"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/test/harness"
)

// gateNginxMain runs as one process, and keeps all its files in its prefix.
const gateNginxMain = `
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {}
http {
    log_format brief '$status';
    access_log access.log brief;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    include runguard.conf;
}
`

// gatePatient is an edit that keeps a busy test machine from passing for a gate that is down.
var gatePatient = []string{"250ms", "30s"}

type gateProxy struct {
	*harness.Process
	t           *testing.T
	url, folder string
}

// gateStartNginx runs deploy/nginx/runguard.conf with its three addresses set, and any further pairs of old and new text.
func gateStartNginx(t *testing.T, gate, upstream string, edits ...string) *gateProxy {
	shipped, err := os.ReadFile(harness.Path("deploy", "nginx", "runguard.conf"))
	require.NoError(t, err)
	address, folder := harness.FreeAddress(t), t.TempDir()
	edits = append([]string{"127.0.0.1:4390", gate, "127.0.0.1:8080", address, "http://127.0.0.1:8000", upstream}, edits...)
	for i := 0; i < len(edits); i += 2 {
		require.Contains(t, string(shipped), edits[i])
	}
	if token, set := os.LookupEnv("RUNGUARD_TOKEN"); set {
		// As envsubst does.
		edits = append(edits, "${RUNGUARD_TOKEN}", token)
	}
	for name, text := range map[string]string{"nginx.conf": gateNginxMain, "runguard.conf": strings.NewReplacer(edits...).Replace(string(shipped))} {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o644))
	}
	nginx := harness.Start(t, exec.Command(harness.Require(t, "nginx", "apt-get install nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"))
	nginx.AwaitListening(address)
	return &gateProxy{nginx, t, "http://" + address + "/v1", folder}
}

type gateOutcome struct{ Reply, Error, Code, Message string }

// chat makes one call of 3 MB with the real openai client. Headers are such as "Name=value".
func (n *gateProxy) chat(headers ...string) (outcome gateOutcome) {
	python := harness.Require(n.t, harness.Path("build", "gate-venv", "bin", "python"), "make build/gate-venv/.installed")
	command := exec.Command(python, append([]string{"gate_openai.py", n.url, "3000000"}, headers...)...)
	command.Stderr = n.t.Output()
	output, err := command.Output()
	require.NoError(n.t, err)
	require.NoError(n.t, json.Unmarshal(output, &outcome))
	return outcome
}

// post makes one call without the cost of starting Python. Its body is closed when the test ends.
func (n *gateProxy) post(headers ...string) (int, io.Reader) {
	request, err := http.NewRequestWithContext(n.t.Context(), http.MethodPost, n.url+"/chat/completions", strings.NewReader(`{"prompt": "hello"}`))
	require.NoError(n.t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, "=")
		request.Header.Set(name, value)
	}
	response, err := (&http.Client{Timeout: harness.Patience}).Do(request)
	require.NoError(n.t, err)
	n.t.Cleanup(func() { _ = response.Body.Close() })
	return response.StatusCode, response.Body
}

func (n *gateProxy) status(headers ...string) int {
	status, _ := n.post(headers...)
	return status
}

// served stops nginx, and returns the status of each request that it got.
func (n *gateProxy) served() []string {
	require.NoError(n.t, n.Stop())
	log, err := os.ReadFile(filepath.Join(n.folder, "access.log"))
	require.NoError(n.t, err)
	return strings.Fields(string(log))
}

func gateServe(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

// gateModel is a chat endpoint that counts its calls.
func gateModel(t *testing.T) (url string, calls *atomic.Int32) {
	calls = new(atomic.Int32)
	return gateServe(t, func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		assert.Equal(t, "POST /v1/chat/completions", r.Method+" "+r.URL.Path)
		assert.Empty(t, r.Header.Get("X-RunGuard-Session")+r.Header.Get("X-RunGuard-Token"))
		size, err := io.Copy(io.Discard, r.Body)
		assert.NoError(t, err)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"choices": [{"message": {"role": "assistant", "content": "%s sent %d MB"}}]}`, r.Header.Get("Authorization"), size/1e6)
	}).URL, calls
}

func gateStorm(session, tool string) spantest.Node {
	step := spantest.Sequence(spantest.Chat(9000, 200).Session(session), spantest.Tool(tool, "{}", "nothing").Session(session))
	return spantest.Agent("researcher", spantest.Times(4, step)).Session(session)
}

func TestGateNginxRefusesTheOpenAIClientOnce(t *testing.T) {
	c := harness.StartCollector(t, harness.Listeners, `processors: {runguard: {breaker: {cooldown: 1h}}}`)
	c.Send(spantest.NewApp("shop", time.Now()).Trace(gateStorm("looping", "büscar $uri"))...)
	model, calls := gateModel(t)
	nginx := gateStartNginx(t, c.Gate, model, gatePatient...)

	refused := nginx.chat("X-RunGuard-Session=looping")
	assert.Equal(t, []string{"PermissionDeniedError", "runguard_breaker_open"}, []string{refused.Error, refused.Code})
	assert.Contains(t, refused.Message, `Tool "büscar $uri"`)
	assert.Zero(t, calls.Load())

	assert.Equal(t, gateOutcome{Reply: "Bearer test-key sent 3 MB"}, nginx.chat("X-RunGuard-Session=healthy"))
	assert.Equal(t, []string{"403", "200"}, nginx.served(), "the refused call is not retried")
	assert.EqualValues(t, 1, calls.Load())
}

func TestGateNginxPassesOnEveryNameForASession(t *testing.T) {
	c := harness.StartCollector(t, harness.Listeners, `processors: {runguard: {breaker: {cooldown: 1h}, session: {scope: [tenant]}}}`)
	app := spantest.NewApp("shop", time.Now())
	app.Resource = map[string]any{"tenant": "a"}
	spans := app.Trace(gateStorm("looping", "search").Unfinished())
	c.Send(spans...)
	model, _ := gateModel(t)
	nginx := gateStartNginx(t, c.Gate, model, gatePatient...)

	assert.Equal(t, http.StatusForbidden, nginx.status("X-RunGuard-Scope=a", "X-RunGuard-Session=looping"))
	for _, header := range append([]string{"baggage=session.id"}, gateProgramHeaders...) {
		assert.Equal(t, http.StatusForbidden, nginx.status("X-RunGuard-Scope=a", header+"=looping"), header)
	}
	assert.Equal(t, http.StatusForbidden, nginx.status(fmt.Sprintf("traceparent=00-%s-%s-01", spans.At(0).TraceID(), spans.At(0).SpanID())))
	assert.Equal(t, http.StatusOK, nginx.status("X-RunGuard-Scope=b", "X-RunGuard-Session=looping"))
	assert.Equal(t, http.StatusOK, nginx.status())
}

func TestGateNginxLetsTrafficThroughWhileTheCollectorIsDown(t *testing.T) {
	c := harness.StartCollector(t, harness.Listeners)
	model, _ := gateModel(t)
	nginx := gateStartNginx(t, c.Gate, model)
	const session = "X-RunGuard-Session=s"
	block := func() {
		harness.Fetch(t, http.MethodPost, "http://"+c.Admin+"/v1/sessions/s/block", "application/json", []byte(`{"duration": "1h"}`))
		harness.Await(t, "a refusal", func() bool { return nginx.status(session) == http.StatusForbidden })
	}
	block()

	c.Crash()
	assert.Equal(t, gateOutcome{Reply: "Bearer test-key sent 3 MB"}, nginx.chat(session))
	c.Restart()
	block()

	require.NoError(t, c.Signal(syscall.SIGSTOP))
	defer c.Crash()
	harness.Await(t, "nginx to stop waiting for the hung gate", func() bool {
		status := nginx.status(session)
		require.Contains(t, []int{http.StatusOK, http.StatusForbidden}, status)
		return status == http.StatusOK && strings.Contains(nginx.Log(), "no live upstreams")
	})
}

func TestGateNginxShowsTheGateNoSecretsAndPassesWhateverElseItAnswers(t *testing.T) {
	model, _ := gateModel(t)
	gate := gateServe(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "GET /v1/gate", r.Method+" "+r.URL.Path)
		assert.Zero(t, r.ContentLength)
		assert.Len(t, r.Header, 1)
		status, _ := strconv.Atoi(r.Header.Get("X-RunGuard-Session"))
		w.WriteHeader(status)
	})
	nginx := gateStartNginx(t, gate.Listener.Addr().String(), model, gatePatient...)
	for _, answer := range []string{"302", "400", "404", "429", "500", "503"} {
		assert.Equal(t, http.StatusOK, nginx.status("X-RunGuard-Session="+answer, "Authorization=Bearer test-key"), answer)
	}
}

func TestGateNginxCanFailClosed(t *testing.T) {
	c := harness.StartCollector(t, harness.Listeners)
	model, calls := gateModel(t)
	nginx := gateStartNginx(t, c.Gate, model, "error_page 301", "# error_page 301")
	c.Crash()
	assert.Equal(t, http.StatusInternalServerError, nginx.status("X-RunGuard-Session=s"))
	assert.Zero(t, calls.Load())
}

func TestGateNginxStreamsFromAnHTTPSEndpointThatItTrusts(t *testing.T) {
	c, read := harness.StartCollector(t, harness.Listeners), make(chan struct{})
	model := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "data: first")
		w.(http.Flusher).Flush()
		<-read
	}))
	defer model.Close()
	defer close(read)
	// nginx compares names only, and this is the one in the test server's certificate.
	named := []string{"proxy_ssl_server_name on;", "proxy_ssl_name example.com;"}
	assert.Equal(t, http.StatusBadGateway, gateStartNginx(t, c.Gate, model.URL, named...).status())

	authority := filepath.Join(t.TempDir(), "authority.pem")
	require.NoError(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: model.Certificate().Raw}), 0o644))
	_, stream := gateStartNginx(t, c.Gate, model.URL, append(named, "/etc/ssl/certs/ca-certificates.crt", authority)...).post()
	line, err := bufio.NewReader(stream).ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, "data: first\n", line)
}
