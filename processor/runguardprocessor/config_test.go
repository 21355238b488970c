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
