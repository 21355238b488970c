package guard

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"

	"github.com/otel-runguard/runguard/internal/policy"
)

func TestASenselessValueIsRefusedByItsKey(t *testing.T) {
	for key, text := range map[string]string{
		"mode":                                      `mode: watch`,
		"session.keys":                              `session: {keys: [""]}`,
		"session.idle_timeout":                      `session: {idle_timeout: 60}`,
		"breaker.cooldown":                          `breaker: {cooldown: -1s}`,
		"limits.max_sessions":                       `limits: {max_sessions: 0}`,
		"detectors.validation_cascade.failures":     `detectors: {validation_cascade: {failures: 1}}`,
		"detectors.tool_storm.action":               `detectors: {tool_storm: {action: stop}}`,
		"detectors.tool_storm.argument_similarity":  `detectors: {tool_storm: {argument_similarity: 90}}`,
		"detectors.tool_storm.tools.sleep.repeats":  `detectors: {tool_storm: {tools: {sleep: {repeats: 0}}}}`,
		"detectors.tool_outage.action":              `detectors: {tool_outage: {action: block}}`,
		"detectors.recursion.max_depth":             `detectors: {recursion: {max_depth: 0}}`,
		"detectors.cost_drift.ratio":                `detectors: {cost_drift: {ratio: .nan}}`,
		"detectors.budget.session_usd":              `detectors: {budget: {session_usd: -5}}`,
		"overrides[0].services":                     `overrides: [{mode: observe}]`,
		"overrides[1].services":                     `overrides: [{services: [a]}, {services: [a]}]`,
		"overrides[0].detectors.budget.session_usd": `overrides: [{services: [a], detectors: {budget: {session_usd: 0}}}]`,
		"sesion_usd":                                `overrides: [{services: [a], detectors: {budget: {sesion_usd: 9}}}]`,
	} {
		assert.ErrorContains(t, configOf(t, text).Check(), key)
	}
}

func configOf(t *testing.T, text string) *Config {
	retrieved, err := confmap.NewRetrievedFromYAML([]byte(text))
	require.NoError(t, err)
	settings, err := retrieved.AsConf()
	require.NoError(t, err)
	config := DefaultConfig()
	require.NoError(t, settings.Unmarshal(&config))
	return &config
}

func TestAKeyWithNoValueKeepsItsDefault(t *testing.T) {
	for _, text := range []string{`pricing: {fallback_usd_per_1k_tokens: }`, `pricing:`, `limits:`, `detectors: {cost_drift: {trend_ratio: }}`} {
		assert.Equal(t, DefaultConfig(), *configOf(t, text), text)
	}
}

func TestAnOverridesServicesAreReadAsMeant(t *testing.T) {
	c := configOf(t, `overrides: [{services: ["shop-*", "*-eu"], mode: observe}, {services: "shop-main, app", mode: enforce}]`)
	policies, err := policy.New(c.Mode, c.Detectors, c.Overrides)
	require.NoError(t, err)
	for service, index := range map[string]int{"shop-1": 1, "coder-eu": 1, "shop-main": 2, "app": 2, "shop": 0} {
		assert.Same(t, policies.All()[index], policies.Of(service), service)
	}
}

func TestMemoryIsBoundedWhateverCountsAreGiven(t *testing.T) {
	const gib = 1 << 30
	for text, want := range map[string][2]int{
		`{}`:                             {512 << 20, gib},
		`limits: {max_sessions: 100000}`: {512 << 20, gib},
		`limits: {max_spans: 5, max_memory_mib: 64}`: {64 << 20, 64 << 20},
	} {
		limits := configOf(t, text).Limits
		assert.Equal(t, want, [2]int{limits.Memory(0), limits.Memory(3 * gib)}, text)
	}
}
