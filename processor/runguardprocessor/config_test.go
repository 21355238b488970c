package runguardprocessor

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"

	"github.com/otel-runguard/runguard/test/harness"
)

func TestTheManualsConfigsAreValidAndItsFirstIsTheDefault(t *testing.T) {
	page, err := os.ReadFile(harness.Path("docs", "configuration.md"))
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(page, -1)
	require.NotEmpty(t, blocks)
	for i, block := range blocks {
		retrieved, err := confmap.NewRetrievedFromYAML(block[1])
		require.NoError(t, err)
		whole, err := retrieved.AsConf()
		require.NoError(t, err)
		own, err := whole.Sub("processors::runguard")
		require.NoError(t, err)
		config := createDefaultConfig().(*Config)
		require.NoError(t, own.Unmarshal(config))
		require.NoError(t, config.Validate())
		if i == 0 {
			config.Session.Scope = nil
			assert.Equal(t, createDefaultConfig().(*Config).Config, config.Config)
		}
	}
}

func TestAListReplacesItsDefault(t *testing.T) {
	config := newRig(t, map[string]any{
		"session":   map[string]any{"keys": []any{"thread"}},
		"detectors": map[string]any{"tool_storm": map[string]any{"volatile_keys": []any{"cursor"}}},
	}).config.(*Config)
	assert.Equal(t, []string{"thread"}, config.Session.Keys)
	assert.Equal(t, []string{"cursor"}, config.Detectors.ToolStorm.VolatileKeys)
}

func loadYAML(t *testing.T, text string) error {
	retrieved, err := confmap.NewRetrievedFromYAML([]byte(text))
	require.NoError(t, err)
	conf, err := retrieved.AsConf()
	require.NoError(t, err)
	config := createDefaultConfig().(*Config)
	if err := conf.Unmarshal(config); err != nil {
		return err
	}
	return confmap.Validate(config)
}

func TestAnErrorStartsWithTheKeyThatTheFileHas(t *testing.T) {
	for text, start := range map[string]string{
		`trace_url: jaeger`:                         "^trace_url: must",
		`pricing: {fallback_usd_per_1k_tokens: -1}`: "^pricing: fallback_usd_per_1k_tokens must",
	} {
		assert.Regexp(t, start, loadYAML(t, text))
	}
}

func TestASettingThatIsLeftEmptyIsRefused(t *testing.T) {
	for text, key := range map[string]string{
		`budgets: [{name: a, period: day, limit_usd: }]`:                     "budgets[0].limit_usd",
		`budgets: [{name: a, period: day, by: }]`:                            "budgets[0].by",
		`budgets: [{name: a, period: day, by: [c], limits: {acme: }}]`:       "budgets[0].limits.acme",
		`detectors: {budget: {session_usd: }}`:                               "detectors.budget.session_usd",
		`overrides: [{services: [a], detectors: {budget: {session_usd: }}}]`: "overrides[0].detectors.budget.session_usd",
		`pricing: {models: {mine: {input: 1, output: 2, cache_read: }}}`:     "pricing.models.mine.cache_read",
		`session: {scope: [null]}`:                                           "session.scope",
		`budgets:`:                                                           "budgets",
		`storage:`:                                                           "storage",
	} {
		require.ErrorContains(t, loadYAML(t, text), key, text)
	}
	for _, text := range []string{``, `detectors:`, `detectors: {tool_storm: {tools: }}`, `pricing: {models: }`, `limits:`, `pricing: {fallback_usd_per_1k_tokens: }`, `gate:`, `budgets: []`} {
		require.NoError(t, loadYAML(t, text), text)
	}
}

func TestAnAdminListenerOnTheNetworkNeedsAGuard(t *testing.T) {
	for _, text := range []string{
		`admin: {endpoint: "0.0.0.0:4391"}`,
		`admin: {endpoint: ":4391"}`,
		`admin: {endpoint: "collector:4391", tls: {cert_file: c, key_file: k}}`,
		`{admin: {endpoint: "[::]:4391"}, admin_token: reading-needs-none}`,
	} {
		require.ErrorContains(t, loadYAML(t, text), "admin.endpoint is open to the network", text)
	}
	for _, text := range []string{
		`admin: {endpoint: "[::1]:4391"}`,
		`admin: {endpoint: /run/admin.sock, transport: unix}`,
		`admin: {endpoint: ":4391", tls: {cert_file: c, key_file: k, client_ca_file: a}}`,
		`{admin: {endpoint: ":4391", auth: {authenticator: basicauth}}, admin_token: }`,
		`{admin: {endpoint: ":4391"}, admin_behind_proxy: true}`,
	} {
		require.NoError(t, loadYAML(t, text), text)
	}
	assert.ErrorContains(t, loadYAML(t, `{admin: {auth: {authenticator: basicauth}}, admin_token: a}`), "admin_token cannot be used with admin.auth")
}
