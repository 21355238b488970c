package pricing

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"
)

// load reads a pricing section the way the Collector does: as part of a larger configuration.
func load(t *testing.T, section string) (Config, error) {
	t.Helper()
	retrieved, err := confmap.NewRetrievedFromYAML([]byte("pricing: " + section))
	require.NoError(t, err)
	conf, err := retrieved.AsConf()
	require.NoError(t, err)
	parent := struct {
		Pricing Config `mapstructure:"pricing"`
	}{DefaultConfig()}
	if err := conf.Unmarshal(&parent); err != nil {
		return Config{}, err
	}
	return parent.Pricing, parent.Pricing.Check()
}

func TestEmptySectionsKeepTheDefaults(t *testing.T) {
	for _, section := range []string{"", "{}", "{models: {}}", "{models: }"} {
		cfg, err := load(t, section)
		require.NoError(t, err, section)
		assert.InDelta(t, 0.003, cfg.FallbackUSDPer1KTokens, 0, section)
		assert.Empty(t, cfg.Models, section)
	}
}

func TestModelsAreReadAsWritten(t *testing.T) {
	cfg, err := load(t, `{fallback_usd_per_1k_tokens: 0, models: {
		gpt-4.1: {input: 2, output: 8, cache_read: 0},
		"ft:gpt-4o:acme::a1": {input: 3, output: 12},
		"ft:gpt-4o:acme::b2": {input: 4, output: 0, cache_write: 5}}}`)
	require.NoError(t, err)
	assert.Equal(t, Config{Models: map[string]Rates{
		"gpt-4.1":            {Input: 2, Output: 8, CacheRead: new(0.0)},
		"ft:gpt-4o:acme::a1": {Input: 3, Output: 12},
		"ft:gpt-4o:acme::b2": {Input: 4, CacheWrite: new(5.0)},
	}}, cfg)
}

func TestMistakesAreNamed(t *testing.T) {
	const ok = "{input: 1, output: 1}"
	for _, tc := range [][2]string{
		{"{fallback_usd_per_1k_tokens: -1}", "fallback_usd_per_1k_tokens must be from 0 to 100"},
		{"{fallback_usd_per_1k_tokens: .nan}", "fallback_usd_per_1k_tokens must be"},
		{"{fallback_usd_per_1k_tokens: 101}", "fallback_usd_per_1k_tokens must be"},
		{"{fallback: 1}", "fallback"},
		{"{fallback: 1, models: {m: " + ok + "}}", "fallback"},
		{"{models: [m]}", "models"},
		{"{models: {m: 3}}", "models::m needs both input and output"},
		{"{models: {m: }}", "models::m needs both input and output"},
		{"{models: {m: {input: 1}}}", "models::m needs both input and output"},
		{"{models: {m: {input: 1, output: 1, cached: 1}}}", "cached"},
		{"{models: {m: {input: $1, output: 1}}}", "models::m"},
		{"{models: {m: {input: .inf, output: 1}}}", "models::m::input must be"},
		{"{models: {m: {input: 1, output: 1e9}}}", "models::m::output must be"},
		{"{models: {m: {input: 1, output: 1, cache_read: -1}}}", "models::m::cache_read must be"},
		{"{models: {m: {input: 1, output: 1, cache_write: .nan}}}", "models::m::cache_write must be"},
		{"{models: {M: " + ok + ", m: " + ok + "}}", `"M" and "m" name the same model`},
		{`{models: {" ": ` + ok + "}}", "must have 1 to 256 bytes"},
		{"{models: {" + strings.Repeat("m", maxNameBytes+1) + ": " + ok + "}}", "must have 1 to 256 bytes"},
		{`{models: {"gpt-*": ` + ok + "}}", "wildcard"},
	} {
		_, err := load(t, tc[0])
		assert.ErrorContains(t, err, tc[1], tc[0])
	}
}

func TestValidateReportsEveryMistake(t *testing.T) {
	err := Config{Models: map[string]Rates{"a": {Input: math.NaN()}, "b": {Output: -1}}}.Check()
	require.ErrorContains(t, err, "models::a::input")
	require.ErrorContains(t, err, "models::b::output")
}
