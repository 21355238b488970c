package runguardproxyreceiver

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"testing"

	"github.com/open-telemetry/opentelemetry-collector-contrib/extension/basicauthextension"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configauth"
	"go.opentelemetry.io/collector/config/confighttp"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/extension/extensiontest"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// kept returns all that has left the proxy for the pipeline and the log.
func (r *rig) kept() string {
	r.settle()
	text := fmt.Sprint(r.logs.All())
	for _, traces := range r.exported.AllTraces() {
		spans, err := (&ptrace.JSONMarshaler{}).MarshalTraces(traces)
		require.NoError(r.t, err)
		text += string(spans)
	}
	for _, span := range r.telemetry.SpanRecorder.Ended() {
		text += fmt.Sprint(span.Attributes())
	}
	for _, ctx := range r.exported.Contexts() {
		text += fmt.Sprint(client.FromContext(ctx).Metadata)
	}
	return text
}

func TestNoKeyReachesTheGateAndNoContentGoesFurther(t *testing.T) {
	var asked sync.Map
	inEachAPI(t, func(t *testing.T, a *agent) {
		a.base, a.headers = "/token=canary-token/model", []string{"X-Api-Key: " + apiKey, "Cookie: " + apiKey}
		a.hears(done, "More, canary.")
		a.answerWith(failing(http.StatusBadRequest))
		a.send()
		a.answerWith(func(w http.ResponseWriter, _ *http.Request) {
			connection, _, _ := w.(http.Hijacker).Hijack()
			fmt.Fprint(connection, "canary\r\n\r\n")
			connection.Close()
		})
		garbled := a.post(chatPath+"?key="+apiKey, hello)
		assert.Equal(t, http.StatusBadGateway, garbled.status)
		allowed(a.repeats)
		assert.Contains(t, a.kept(), "gen_ai.usage.input_tokens")
		assert.NotContains(t, a.kept()+a.last.body+garbled.body, "canary")
	}, func(r *rig) {
		r.config.Server.IncludeMetadata = true
		r.aroundGate = func(gate http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
				whole, _ := httputil.DumpRequest(request, true)
				asked.Store(strings.Contains(string(whole), apiKey) || strings.Contains(string(whole), "canary-token"), true)
				gate.ServeHTTP(w, request)
			})
		}
	})
	_, clean := asked.Load(false)
	_, leaked := asked.Load(true)
	assert.True(t, clean)
	assert.False(t, leaked)
}

func TestTheProxysOwnTokenNamesTheUser(t *testing.T) {
	factory := basicauthextension.NewFactory()
	config := &basicauthextension.Config{Htpasswd: &basicauthextension.HtpasswdSettings{Inline: "ada:canary"}}
	users, err := factory.Create(t.Context(), extensiontest.NewNopSettings(factory.Type()), config)
	require.NoError(t, err)
	require.NoError(t, users.Start(t.Context(), extensions{}))
	id := component.NewID(factory.Type())
	r := newRig(t, func(r *rig) {
		r.extensions = extensions{id: users}
		r.config.Server.Auth = configoptional.Some(confighttp.AuthConfig{Config: configauth.Config{AuthenticatorID: id}})
	})
	r.answerWith(chatWire.saying(done, false))

	for _, header := range []string{"X-RunGuard-Token: ada:wrong", "Authorization: Basic YWRhOmNhbmFyeQ=="} {
		got := r.post("/model/v1/messages", hello, header)
		assert.Equal(t, http.StatusUnauthorized, got.status)
		assert.Contains(t, got.body, "authentication_error")
	}
	assert.Equal(t, http.StatusOK, r.post(chatPath, hello, "X-RunGuard-Token: ada:canary", "baggage: user.id=bob").status)
	assert.Equal(t, http.StatusOK, r.post("/user.id=bob,token=ada:canary"+chatPath, hello).status)
	require.Len(t, r.spans(), 2)
	for n, span := range r.spans() {
		assert.Equal(t, "ada", span.Attributes().AsRaw()["user.id"])
		assert.Equal(t, "Bearer "+apiKey, r.seen[n].Header.Get("Authorization"))
	}
	assert.NotContains(t, r.kept(), "canary")
}
