package guard

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"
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
		retrieved, err := confmap.NewRetrievedFromYAML([]byte(text))
		require.NoError(t, err)
		settings, err := retrieved.AsConf()
		require.NoError(t, err)
		config := DefaultConfig()
		require.NoError(t, settings.Unmarshal(&config))
		assert.ErrorContains(t, config.Check(), key)
	}
}
