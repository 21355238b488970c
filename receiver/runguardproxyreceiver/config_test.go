package runguardproxyreceiver

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"
)

func load(t *testing.T, settings object) *Config {
	config := createDefaultConfig().(*Config)
	require.NoError(t, confmap.NewFromStringMap(settings).Unmarshal(config))
	return config
}

func TestListedUpstreamsReplaceTheDefaultOnes(t *testing.T) {
	names := func(c *Config) []string { return slices.Sorted(maps.Keys(c.upstreams())) }
	assert.Equal(t, []string{"anthropic", "gemini", "openai"}, names(load(t, nil)))

	config := load(t, object{"gate": object{"endpoint": "http://gate"}, "upstreams": object{"local": object{"endpoint": "http://localhost:11434"}}})
	require.NoError(t, config.Validate())
	assert.Equal(t, []string{"local"}, names(config))
	assert.Equal(t, defaultClient("http://localhost:11434"), config.Upstreams["local"].Client)
	assert.Equal(t, 2*time.Second, config.Gate.Timeout)
	assert.Equal(t, createDefaultConfig().(*Config).Server, config.Server)
}

func TestAWrongSettingIsNamed(t *testing.T) {
	for want, settings := range map[string]object{
		"gate.endpoint":        {"gate": object{"endpoint": "localhost:4390"}},
		"gate.timeout":         {"gate": object{"timeout": "0s"}},
		"drain_timeout":        {"drain_timeout": "-1s"},
		"upstreams.a.endpoint": {"upstreams": object{"a": object{}}},
		`"a=b"`:                {"upstreams": object{"a=b": object{"endpoint": "http://localhost"}}},
	} {
		assert.ErrorContains(t, load(t, settings).Validate(), want)
	}
}
