package runguardprocessor

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/extension/basicauthextension"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/extension/extensiontest"
	"go.opentelemetry.io/collector/processor"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/otel-runguard/runguard/test/harness"
)

// listenerHost has the real basicauth extension, which knows one user.
type listenerHost map[component.ID]component.Component

func (h listenerHost) GetExtensions() map[component.ID]component.Component { return h }

func newListenerHost(t *testing.T) listenerHost {
	factory := basicauthextension.NewFactory()
	config := factory.CreateDefaultConfig()
	require.NoError(t, confmap.NewFromStringMap(map[string]any{"htpasswd::inline": "oncall:test-password"}).Unmarshal(config))
	auth, err := factory.Create(t.Context(), extensiontest.NewNopSettings(factory.Type()), config)
	require.NoError(t, err)
	host := listenerHost{component.NewID(factory.Type()): auth}
	require.NoError(t, auth.Start(t.Context(), host))
	t.Cleanup(func() { require.NoError(t, auth.Shutdown(context.WithoutCancel(t.Context()))) })
	return host
}

// listenerRig is a processor whose two listeners have the same settings.
type listenerRig struct {
	*rig
	gate, admin string
	client      *http.Client
}

func newListenerRig(t *testing.T, settings map[string]any) *listenerRig {
	r := &listenerRig{gate: harness.FreeAddress(t), admin: harness.FreeAddress(t), client: &http.Client{Transport: &http.Transport{}}}
	config := map[string]any{"gate::endpoint": r.gate, "admin::endpoint": r.admin}
	for key, value := range settings {
		config["gate::"+key], config["admin::"+key] = value, value
	}
	r.rig = newRig(t, config)
	return r
}

func (r *listenerRig) start() (processor.Traces, error) {
	p, err := r.factory.CreateTraces(r.t.Context(), r.settings, r.config, consumertest.NewNop())
	require.NoError(r.t, err)
	r.t.Cleanup(func() {
		r.client.CloseIdleConnections()
		r.stop(p)
	})
	return p, p.Start(r.t.Context(), newListenerHost(r.t))
}

func (r *listenerRig) mustStart() processor.Traces {
	p, err := r.start()
	require.NoError(r.t, err)
	return p
}

type listenerReply struct {
	status int
	header http.Header
	body   string
}

// fetch posts if there is a body. Headers are such as "Name: value".
func (r *listenerRig) fetch(url, body string, headers ...string) listenerReply {
	r.t.Helper()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(r.t.Context(), method, url, strings.NewReader(body))
	require.NoError(r.t, err)
	request.Header.Set("Content-Type", "application/json")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
		if name == "Host" {
			request.Host = value
		}
	}
	response, err := r.client.Do(request)
	require.NoError(r.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(r.t, err)
	return listenerReply{response.StatusCode, response.Header, string(text)}
}

func TestListenersAreOffUnlessSetAndDefaultToLoopback(t *testing.T) {
	config := newRig(t, nil).config.(*Config)
	assert.False(t, config.Gate.HasValue() || config.Admin.HasValue())

	config = newRig(t, map[string]any{"gate": nil, "admin": map[string]any{}}).config.(*Config)
	assert.Equal(t, "localhost:4390", config.Gate.Get().NetAddr.Endpoint)
	assert.Equal(t, "localhost:4391", config.Admin.Get().NetAddr.Endpoint)
}

func TestListenersUseAnAuthExtensionAndLogItsUser(t *testing.T) {
	r := newListenerRig(t, map[string]any{"auth::authenticator": "basicauth"})
	r.mustStart()
	const order = `{"duration": "1h"}`
	ask, block := r.gate+"/v1/gate?session=s", r.admin+"/v1/sessions/s/block"

	for _, prefix := range []string{"http://", "http://oncall:wrong@"} {
		for target, body := range map[string]string{ask: "", block: order, r.admin: ""} {
			refused := r.fetch(prefix+target, body)
			assert.Equal(t, http.StatusUnauthorized, refused.status)
			assert.Contains(t, refused.body, `"code":"unauthorized"`)
			assert.Equal(t, `Basic realm="RunGuard"`, refused.header.Get("WWW-Authenticate"))
		}
	}
	const signedIn = "http://oncall:test-password@"
	assert.Equal(t, http.StatusOK, r.fetch(signedIn+ask, "").status)
	assert.Equal(t, http.StatusOK, r.fetch(signedIn+block, order, "Host: runguard.example.com").status)
	assert.Equal(t, http.StatusForbidden, r.fetch(signedIn+ask, "").status)

	assert.EqualValues(t, 2, r.counter("gate_requests", "decision")["unauthorized"])
	assert.Equal(t, 1, r.logs.FilterMessageSnippet("turned away a caller").Len())
	logged := r.logs.FilterMessage("RunGuard admin action").All()
	require.Len(t, logged, 1)
	assert.Equal(t, "oncall", logged[0].ContextMap()["user"])
}

func TestActionsNeedTheAdminTokenAndPagesDoNot(t *testing.T) {
	const order = `{"duration": "1h"}`
	start := func(token any) *listenerRig {
		r := newListenerRig(t, nil)
		require.NoError(t, confmap.NewFromStringMap(map[string]any{"admin_token": token}).Unmarshal(r.config))
		r.mustStart()
		assert.Equal(t, http.StatusOK, r.fetch("http://"+r.admin, "").status)
		return r
	}
	for _, unset := range []any{nil, ""} {
		r := start(unset)
		refused := r.fetch("http://anyone:@"+r.admin+"/v1/sessions/s/exempt", order)
		assert.Equal(t, http.StatusForbidden, refused.status)
		assert.Contains(t, refused.body, "RUNGUARD_ADMIN_TOKEN")
	}

	r := start("sesame")
	for _, action := range []string{"sessions/s/reset", "sessions/s/block", "sessions/s/exempt", "budgets/raise"} {
		for _, headers := range [][]string{nil, {"Authorization: Bearer sesam"}} {
			assert.Equal(t, http.StatusUnauthorized, r.fetch("http://"+r.admin+"/v1/"+action, order, headers...).status, action)
		}
	}
	assert.Equal(t, http.StatusOK, r.fetch("http://"+r.admin+"/v1/sessions/s/block", order, "Authorization: Bearer sesame").status)
	assert.Equal(t, http.StatusOK, r.fetch("http://anyone:sesame@"+r.admin+"/v1/sessions/s/reset", "{}").status)
}

func TestListenersServeTLS(t *testing.T) {
	// The server only lends its certificate for 127.0.0.1, and a client that trusts it.
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	r := newListenerRig(t, map[string]any{
		"tls::cert_pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})),
		"tls::key_pem":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	})
	r.client = lender.Client()
	r.mustStart()

	assert.Equal(t, http.StatusOK, r.fetch("https://"+r.admin+"/v1/sessions/s/block", `{"duration": "1h"}`).status)
	assert.Equal(t, http.StatusForbidden, r.fetch("https://"+r.gate+"/v1/gate?session=s", "").status)
	assert.Equal(t, http.StatusBadRequest, r.fetch("http://"+r.admin+"/v1/sessions", "").status)
}

func TestTheAdminListenerAnswersToTheOriginsThatItsConfigLists(t *testing.T) {
	r := newListenerRig(t, map[string]any{"cors::allowed_origins": []any{"https://runguard.example.com"}})
	r.mustStart()
	assert.Equal(t, http.StatusOK, r.fetch("http://"+r.admin, "", "Host: runguard.example.com").status)
	assert.Equal(t, http.StatusForbidden, r.fetch("http://"+r.admin, "", "Host: other.example.com").status)
	fromListed := r.fetch("http://"+r.admin+"/v1/sessions/s/block", `{"duration": "1h"}`, "Origin: https://runguard.example.com", "Sec-Fetch-Site: cross-site")
	assert.Equal(t, http.StatusForbidden, fromListed.status, "a listed origin may read, and not act")
}

func TestTheGateLimitsABodyAfterDecompressingIt(t *testing.T) {
	r := newListenerRig(t, map[string]any{"max_request_body_size": 4096})
	r.mustStart()
	post := func(body string, headers ...string) listenerReply {
		return r.fetch("http://"+r.gate+"/v1/gate", body, append(headers, "Content-Type: application/x-protobuf")...)
	}
	zipped := func(body string) string {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, err := io.WriteString(writer, body)
		require.NoError(t, err)
		require.NoError(t, writer.Close())
		return packed.String()
	}
	const encoding = "Content-Encoding: gzip"
	small := string(harness.Protobuf(t, costlyCalls("shop", 0, 1)))
	large := strings.Repeat(small, 100)

	assert.Equal(t, http.StatusRequestEntityTooLarge, post(large).status)
	assert.Equal(t, http.StatusRequestEntityTooLarge, post(zipped(large), encoding).status)
	assert.Equal(t, http.StatusBadRequest, post(small, encoding).status)
	assert.Equal(t, http.StatusBadRequest, post(zipped(small)[:30], encoding).status)
	assert.Empty(t, r.counter("gate_requests", "decision"))

	assert.Equal(t, http.StatusForbidden, post(zipped(small), encoding).status)
	assert.Equal(t, map[string]int64{"refuse": 1}, r.counter("gate_requests", "decision"))
}

func TestEveryAdminActionIsLoggedDespiteSampling(t *testing.T) {
	r := newListenerRig(t, nil)
	r.settings.Logger = r.settings.Logger.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		return zapcore.NewSamplerWithOptions(core, time.Hour, 1, 0)
	}))
	r.mustStart()
	for range 5 {
		r.fetch("http://"+r.admin+"/v1/sessions/s/exempt", `{"duration": "1h"}`)
	}
	assert.Equal(t, 5, r.logs.FilterMessage("RunGuard admin action").Len())
}

func TestAListenerThatCannotStartIsNamedAndFreesTheOther(t *testing.T) {
	r := newListenerRig(t, nil)
	taken, err := net.Listen("tcp", r.admin)
	require.NoError(t, err)
	defer taken.Close()
	p, err := r.start()
	require.ErrorContains(t, err, "admin: listen tcp "+r.admin)
	r.stop(p)
	freed, err := net.Listen("tcp", r.gate)
	require.NoError(t, err)
	require.NoError(t, freed.Close())

	_, err = newListenerRig(t, map[string]any{"auth::authenticator": "oidc"}).start()
	assert.ErrorContains(t, err, `gate: failed to resolve authenticator "oidc"`)
}
