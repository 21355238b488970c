//go:build integration

package integration

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"go.yaml.in/yaml/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/test/harness"
)

const shippedToken = "agents-token"

// shippedExport is one model call of the session s, with a prompt of so many megabytes.
func shippedExport(app *spantest.App, usd float64, megabytes int) ptrace.Traces {
	return app.Trace(spantest.Chat(1, 1).Costing(usd).Session("s").With("prompt", strings.Repeat("x", megabytes*1e6))).Batch()
}

func shippedSendGRPC(t *testing.T, c *harness.Collector, token string, export ptrace.Traces) codes.Code {
	connection, err := grpc.NewClient(c.GRPC, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer connection.Close()
	ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token)
	_, err = ptraceotlp.NewGRPCClient(connection).Export(ctx, ptraceotlp.NewExportRequestFromTraces(export))
	return status.Code(err)
}

// shippedSink is a backend that takes anything.
func shippedSink(t *testing.T) string {
	return "OTLP_BACKEND=" + gateServe(t, func(http.ResponseWriter, *http.Request) {}).URL
}

// shippedSecondTier has no Valkey to reach, so only its own storage can keep its spend.
func shippedSecondTier(t *testing.T) harness.CollectorOptions {
	return harness.CollectorOptions{
		Shipped: true, Token: shippedToken, Configs: []string{alertingShipped(t, "deploy/cluster/runguard.yaml")},
		Env: []string{"POD_IP=127.0.0.1", "VALKEY_ENDPOINT=" + harness.FreeAddress(t), "VALKEY_PASSWORD=unused", shippedSink(t)},
	}
}

// shippedReadme is the README's config, with no backend to export to.
func shippedReadme(t *testing.T) []string {
	snippet := regexp.MustCompile("(?s)```yaml\n(extensions:\n  file_storage.*?)```").FindStringSubmatch(alertingShipped(t, "README.md"))
	require.NotNil(t, snippet)
	return []string{
		strings.ReplaceAll(snippet[1], "/var/lib/runguard", t.TempDir()), alertingReader(""),
		`{exporters: {debug: {}}, service: {pipelines: {traces: {exporters: [debug]}}}}`,
	}
}

// Starting finds what validate does not, such as a list of extensions that leaves out the storage.
func TestShippedManualsConfigsStartWithAGateOverTheReadmes(t *testing.T) {
	pages, err := filepath.Glob(harness.Path("docs", "*.md"))
	require.NoError(t, err)
	var started int
	for _, page := range pages {
		name := filepath.Base(page)
		for _, snippet := range regexp.MustCompile("(?s)```yaml\n(\\w.*?)```").FindAllStringSubmatch(alertingShipped(t, "docs/"+name), -1) {
			started++
			t.Run(name, func(t *testing.T) {
				config := strings.ReplaceAll(snippet[1], "valkey.internal:6379", harness.FreeAddress(t))
				configs := append(shippedReadme(t), `receivers: {runguard_proxy: {endpoint: "localhost:4392"}}`, config)
				c := harness.StartCollectorWith(t, harness.CollectorOptions{Shipped: true, Configs: configs, Env: []string{"VALKEY_PASSWORD=unused"}})
				assert.Equal(t, http.StatusOK, clusterGate(t, c, "s"))
			})
		}
	}
	assert.NotZero(t, started)
}

func TestShippedConfigsKeepSpendTakeLargeExportsAndGuardTheirActions(t *testing.T) {
	local := alertingShipped(t, "collector-config.yaml")
	example := func(name string) harness.CollectorOptions {
		return harness.CollectorOptions{
			Binary: alertingContrib, Configs: []string{alertingShipped(t, name), alertingReader("")}, Env: []string{shippedSink(t)},
		}
	}
	configs := map[string]harness.CollectorOptions{
		"README.md":                           {Configs: shippedReadme(t)},
		"collector-config.yaml":               {Configs: []string{local}},
		"deploy/claude-code/runguard.yaml":    {Configs: []string{local, alertingShipped(t, "deploy/claude-code/runguard.yaml")}},
		"deploy/cluster/runguard.yaml":        shippedSecondTier(t),
		"deploy/collector/production.yaml":    {Token: shippedToken, Configs: []string{alertingShipped(t, "deploy/collector/production.yaml"), deployPasswords(t)}},
		"deploy/collector/tail-sampling.yaml": example("deploy/collector/tail-sampling.yaml"),
		"deploy/collector/trip-metrics.yaml":  example("deploy/collector/trip-metrics.yaml"),
	}
	paths, err := filepath.Glob(harness.Path("deploy", "collector", "*"))
	require.NoError(t, err)
	for _, path := range paths {
		assert.Contains(t, configs, "deploy/collector/"+filepath.Base(path))
	}
	for name, options := range configs {
		t.Run(name, func(t *testing.T) {
			options.Shipped = true
			c, app := harness.StartCollectorWith(t, options), spantest.NewApp("shop", time.Now())
			c.Send(shippedExport(app, 2, 30))
			require.Equal(t, codes.OK, shippedSendGRPC(t, c, c.Token, shippedExport(app, 2, 30)))
			require.NoError(t, c.Stop())
			c.Restart()
			c.Send(shippedExport(app, 1.5, 0))
			assert.Regexp(t, `RunGuard tripped.*\$5\.50`, c.Log())

			if strings.Contains(options.Configs[0], "admin:") {
				shippedCheckCredentials(t, c)
			} else {
				assert.NotContains(t, c.Log(), "RunGuard is listening")
			}
		})
	}
}

func shippedCheckCredentials(t *testing.T, c *harness.Collector) {
	for _, headers := range [][]string{nil, {c.Credential()}} {
		code, body := harness.Fetch(t, http.MethodPost, "http://"+c.Admin+"/v1/sessions/s/reset", "application/json", nil, headers...)
		assert.Contains(t, []int{http.StatusUnauthorized, http.StatusForbidden}, code, body)
	}
	assert.Equal(t, http.StatusForbidden, clusterGate(t, c, "s"))
	if c.Token == "" {
		return
	}
	for _, url := range []string{c.Gate + "/v1/gate", c.Gate + "/v1/hooks/claude-code", c.OTLP + "/v1/traces"} {
		code, _ := harness.Fetch(t, http.MethodPost, "http://"+url, "application/json", []byte("{}"))
		assert.Equal(t, http.StatusUnauthorized, code, url)
	}
	assert.Equal(t, codes.Unauthenticated, shippedSendGRPC(t, c, "wrong", ptrace.NewTraces()))
}

func TestShippedLocalConfigTakesActionsOnlyWithItsToken(t *testing.T) {
	options := harness.CollectorOptions{Shipped: true, Configs: []string{alertingShipped(t, "collector-config.yaml")}}
	c, b := harness.StartCollectorWith(t, options), harness.StartBrowser(t)
	storm := spantest.NewApp("shop", time.Now()).Trace(gateStorm("s", "search"))
	c.Send(storm...)
	b.Open("http://" + c.Admin)
	pageFollow(b, "#open td.id a")
	pageAct(b, "#reset")
	pageAwait(t, b, "#outcome", "RUNGUARD_ADMIN_TOKEN")

	// YAML would read this token as a number.
	options.Env = []string{"RUNGUARD_ADMIN_TOKEN=012345"}
	c = harness.StartCollectorWith(t, options)
	c.Send(storm...)
	b.Open("http://" + c.Admin)
	// This answers the browser's password prompt, which no test can reach. The browser then keeps the answer.
	harness.Evaluate[any](b, `const x = new XMLHttpRequest(); x.open("POST", "v1/sessions/none/reset", false, "anyone", "012345"); x.send(); 0`)
	pageFollow(b, "#open td.id a")
	pageAct(b, "#reset")
	pageAwait(t, b, "#state", "The gate allows")
}

func TestShippedProductionConfigsDoNotStartWithoutAToken(t *testing.T) {
	for _, path := range []string{"deploy/collector/production.yaml", "deploy/cluster/runguard.yaml"} {
		command := exec.Command(harness.Path("bin", "otelcol-runguard"), "validate", "--config", harness.Path(path))
		command.Env = []string{"RUNGUARD_STATE_DIR=" + t.TempDir(), "RUNGUARD_TOKEN="}
		output, err := command.CombinedOutput()
		require.Error(t, err, path)
		assert.Contains(t, string(output), "no bearer token", path)
	}
}

// No build here has the load-balancing exporter, so the exporter that it makes for each collector stands in for it.
func TestShippedRouterPassesALargeExportToTheSecondTier(t *testing.T) {
	second := harness.StartCollectorWith(t, shippedSecondTier(t))
	var config map[string]map[string]map[string]any
	text := alertingShipped(t, "deploy/cluster/router.yaml", "exporters: [load_balancing]", "exporters: [otlp_grpc]", "  extensions: [bearertokenauth]\n", "")
	require.NoError(t, yaml.Unmarshal([]byte(text), &config))
	toEach := config["exporters"]["load_balancing"]["protocol"].(map[string]any)["otlp"].(map[string]any)
	toEach["endpoint"] = second.GRPC
	config["exporters"] = map[string]map[string]any{"otlp_grpc": toEach}
	edited, err := yaml.Marshal(config)
	require.NoError(t, err)
	router := harness.StartCollectorWith(t, harness.CollectorOptions{
		Shipped: true, Token: shippedToken, Configs: []string{string(edited), `service: {extensions: [bearertokenauth]}`}, Env: []string{"POD_IP=127.0.0.1"},
	})

	export := shippedExport(spantest.NewApp("shop", time.Now()), 6, 30)
	assert.Equal(t, codes.Unauthenticated, shippedSendGRPC(t, router, "wrong", export))
	router.Send(export)
	assert.Equal(t, http.StatusForbidden, clusterGate(t, second, "s"))
}

func TestShippedAlertsTellOfRequestsThatAreTurnedAway(t *testing.T) {
	t.Parallel()
	c := harness.StartCollectorWith(t, shippedSecondTier(t))
	const usualPort = "Host: localhost:4318"
	tooLarge := shippedExport(spantest.NewApp("shop", time.Now()), 1, 68)
	assert.Equal(t, codes.ResourceExhausted, shippedSendGRPC(t, c, c.Token, tooLarge))
	harness.Fetch(t, http.MethodPost, "http://"+c.OTLP+"/v1/traces", "application/x-protobuf", harness.Protobuf(t, tooLarge), c.Credential(), usualPort)
	shippedSendGRPC(t, c, "wrong", ptrace.NewTraces())
	harness.Fetch(t, http.MethodPost, "http://"+c.OTLP+"/v1/traces", "application/x-protobuf", nil, usualPort)
	harness.Fetch(t, http.MethodGet, "http://"+c.Gate+"/v1/gate", "", nil)

	stack := startAlertingStack(t, c.Admin, c.Metrics)
	stack.await("runguard:refused_requests", 4)
	stack.awaitWebhook("/ticket RunGuardExportsRefused  ", "/ticket RunGuardCallersLockedOut  ")
}
