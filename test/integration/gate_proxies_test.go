//go:build integration

package integration

import (
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/test/harness"
)

// gateProxies start a proxy on its shipped config. Only a patient one waits long enough for a busy test machine.
var gateProxies = map[string]func(t *testing.T, gate, model string, patient bool) *gateProxy{
	"caddy": gateStartCaddy, "traefik": gateStartTraefik,
}

func gateStartCaddy(t *testing.T, gate, model string, patient bool) *gateProxy {
	address, folder := harness.FreeAddress(t), t.TempDir()
	_, port, err := net.SplitHostPort(address)
	require.NoError(t, err)
	edits := []string{"127.0.0.1:4390", gate, "http://127.0.0.1:8000", model, ":8080", ":" + port}
	if patient {
		edits = append(edits, gatePatient...)
	}
	writeFiles(t, folder, map[string]string{"Caddyfile": "{\n\tadmin off\n}\n" + alertingShipped(t, "deploy/caddy/Caddyfile", edits...)})
	command := exec.Command(harness.Require(t, "caddy", "apt-get install caddy"), "run")
	command.Dir, command.Env = folder, append(os.Environ(), "XDG_CONFIG_HOME="+folder, "XDG_DATA_HOME="+folder)
	caddy := harness.Start(t, command)
	caddy.AwaitListening(address)
	return &gateProxy{caddy, t, "http://" + address + "/v1", folder}
}

func gateStartTraefik(t *testing.T, gate, model string, _ bool) *gateProxy {
	address, folder := harness.FreeAddress(t), t.TempDir()
	writeFiles(t, folder, map[string]string{
		"runguard.yaml": alertingShipped(t, "deploy/traefik/runguard.yaml", "127.0.0.1:4390", gate, "http://127.0.0.1:8000", model),
	})
	traefik := harness.Start(t, exec.Command(harness.Require(t, "traefik", "micromamba install -c conda-forge traefik"),
		"--entrypoints.web.address="+address, "--providers.file.directory="+folder, "--global.checknewversion=false"))
	traefik.AwaitListening(address)
	// It listens before it has its routes. This request names a session that every test refuses, or has a wrong token.
	proxy := &gateProxy{traefik, t, "http://" + address + "/v1", folder}
	harness.Await(t, "Traefik's routes", func() bool { return proxy.status(gateBlocked) != http.StatusNotFound })
	return proxy
}

// gateProgramHeaders are the session headers that other programs send by themselves.
var gateProgramHeaders = []string{"X-Claude-Code-Session-Id", "X-LiteLLM-Session-Id", "Agent-Session-Id"}

const gateBlocked = "X-RunGuard-Session=blocked"

func gateStartWithBlock(t *testing.T, configs ...string) *harness.Collector {
	c := harness.StartCollector(t, append(configs, harness.Listeners)...)
	status, body := harness.Fetch(t, http.MethodPost, "http://"+c.Admin+"/v1/sessions/blocked/block", "application/json", []byte(`{"duration": "1h"}`))
	require.Equal(t, http.StatusOK, status, body)
	return c
}

func TestGateProxiesRefuseOnlyAStoppedSession(t *testing.T) {
	for name, start := range gateProxies {
		t.Run(name, func(t *testing.T) {
			model, calls := gateModel(t)
			proxy := start(t, gateStartWithBlock(t).Gate, model, true)

			refused := proxy.chat(gateBlocked)
			assert.Equal(t, []string{"PermissionDeniedError", "runguard_breaker_open"}, []string{refused.Error, refused.Code})
			for _, header := range append([]string{"baggage=session.id"}, gateProgramHeaders...) {
				assert.Equal(t, http.StatusForbidden, proxy.status(header+"=blocked"), header)
			}
			assert.Zero(t, calls.Load())
			assert.Equal(t, gateOutcome{Reply: "Bearer test-key sent 3 MB"}, proxy.chat("X-RunGuard-Session=healthy"))
			assert.EqualValues(t, 1, calls.Load())
		})
	}
}

func TestGateProxiesShowTheGateNoSecrets(t *testing.T) {
	for name, start := range gateProxies {
		t.Run(name, func(t *testing.T) {
			model, _ := gateModel(t)
			gate := gateServe(t, func(w http.ResponseWriter, r *http.Request) {
				assert.Equal(t, "GET /v1/gate", r.Method+" "+r.RequestURI)
				assert.Zero(t, r.ContentLength)
				assert.NotContains(t, fmt.Sprint(r.Header), "secret")
				w.WriteHeader(http.StatusForbidden)
			})
			proxy := start(t, gate.Listener.Addr().String(), model, true)
			assert.Equal(t, http.StatusForbidden, proxy.status("Authorization=Bearer secret", "X-Api-Key=secret", "Api-Key=secret", "Cookie=secret"))
		})
	}
}

func TestGateProxiesSendTheirTokenAndStopEveryCallWithoutIt(t *testing.T) {
	c := gateStartWithBlock(t, `
extensions: {bearertokenauth: {token: sesame}}
processors: {runguard: {gate: {auth: {authenticator: bearertokenauth}}}}
service: {extensions: [bearertokenauth]}`)
	proxies := maps.Clone(gateProxies)
	proxies["nginx"] = func(t *testing.T, gate, model string, _ bool) *gateProxy {
		return gateStartNginx(t, gate, model, gatePatient...)
	}
	for name, start := range proxies {
		t.Run(name, func(t *testing.T) {
			model, calls := gateModel(t)
			for _, wrong := range []string{"", "stale"} {
				t.Setenv("RUNGUARD_TOKEN", wrong)
				status, body := start(t, c.Gate, model, true).post("X-RunGuard-Session=healthy")
				reply, err := io.ReadAll(body)
				require.NoError(t, err)
				assert.Equal(t, http.StatusUnauthorized, status)
				assert.Contains(t, string(reply), "check RUNGUARD_TOKEN")
			}
			assert.Zero(t, calls.Load())

			t.Setenv("RUNGUARD_TOKEN", "sesame")
			proxy := start(t, c.Gate, model, true)
			assert.Equal(t, http.StatusForbidden, proxy.status(gateBlocked, "Authorization=Bearer test-key"))
			assert.Equal(t, gateOutcome{Reply: "Bearer test-key sent 3 MB"}, proxy.chat("X-RunGuard-Session=healthy"))
		})
	}
}

func TestGateCaddyFailsOpen(t *testing.T) {
	c := gateStartWithBlock(t)
	model, calls := gateModel(t)
	caddy := gateStartCaddy(t, c.Gate, model, false)
	require.NoError(t, c.Signal(syscall.SIGSTOP))
	assert.Equal(t, http.StatusOK, caddy.status("X-RunGuard-Session=s"), "the gate hangs")
	c.Crash()
	assert.Equal(t, gateOutcome{Reply: "Bearer test-key sent 3 MB"}, caddy.chat(gateBlocked), "the gate is down")
	assert.EqualValues(t, 2, calls.Load())

	failing := gateServe(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
	status, body := gateStartCaddy(t, strings.TrimPrefix(failing.URL, "http://"), model, true).post(gateBlocked)
	reply, err := io.ReadAll(body)
	require.NoError(t, err)
	assert.Equal(t, http.StatusOK, status)
	assert.Contains(t, string(reply), "sent 0 MB", "the gate answers with an error")
}

func TestGateCaddyDoesNotRepeatACallThatTheModelDropped(t *testing.T) {
	var calls atomic.Int32
	model := gateServe(t, func(http.ResponseWriter, *http.Request) {
		calls.Add(1)
		panic(http.ErrAbortHandler)
	})
	assert.Equal(t, http.StatusBadGateway, gateStartCaddy(t, gateStartWithBlock(t).Gate, model.URL, true).status())
	assert.EqualValues(t, 1, calls.Load())
}

func TestGateTraefikFailsClosed(t *testing.T) {
	c := gateStartWithBlock(t)
	model, calls := gateModel(t)
	traefik := gateStartTraefik(t, c.Gate, model, true)
	c.Crash()
	assert.Equal(t, http.StatusInternalServerError, traefik.status("X-RunGuard-Session=s"))
	assert.Zero(t, calls.Load())
}
