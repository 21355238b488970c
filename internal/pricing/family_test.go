package pricing

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"
	"go.yaml.in/yaml/v3"
)

func tableFile(t *testing.T, text string) Config {
	t.Helper()
	cfg := DefaultConfig()
	cfg.Table = filepath.Join(t.TempDir(), "table.json")
	require.NoError(t, os.WriteFile(cfg.Table, []byte(text), 0o600))
	return cfg
}

// A refresh of the table moves the newest of a family, so only the family is spelled out.
func TestANewModelIsPricedAsTheNewestOfItsFamily(t *testing.T) {
	p := newPricer(DefaultConfig())
	for _, tc := range []struct{ provider, model, seller, like string }{
		{"anthropic", "claude-sonnet-9", "anthropic", `^claude-sonnet-[5-8]`},
		{"openai", "anthropic/claude-opus-9.5", "anthropic", `^claude-opus-[5-8]`},
		{"", "claude-haiku-9-20310101-thinking", "anthropic", `^claude-haiku-[5-8]`},
		{"anthropic", "claude-sonnet-5-19", "anthropic", `^claude-sonnet-[5-8]`},
		{"gcp.vertex_ai", "claude-opus-9@20310101", "google", `^claude-opus-[5-8]`},
		{"aws.bedrock", "us.anthropic.claude-sonnet-9-v1:0", "aws", `^regional.anthropic.claude-sonnet-[5-8]`},
		{"", "global.anthropic.claude-sonnet-9", "aws", `^global.anthropic.claude-sonnet-[5-8]`},
		{"openrouter", "anthropic/claude-sonnet-9", "openrouter", `^anthropic/claude-sonnet-[5-8]`},
		{"openai", "gpt-9", "openai", `^gpt-[5-8][.\d]*$`},
		{"azure.ai.openai", "gpt-9.1-mini", "openai", `^gpt-[5-8][.\d]*-mini$`},
		{"", "gpt-9-sol-2031-01-01", "openai", `^gpt-[6-8][.\d]*-sol$`},
		{"openai", "o9-mini", "openai", `^o4-mini$`},
		{"gcp.gemini", "models/gemini-9-pro-preview-05-06", "google", `^gemini-[3-8][.\d]*-pro(-preview)?$`},
		{"", "gemini-9.5-flash-lite", "google", `^gemini-[3-8][.\d]*-flash-lite$`},
		{"", "grok-9", "x-ai", `^grok-[4-8][.\d]*$`},
		{"", "deepseek-v9-pro", "deepseek", `^deepseek-v[4-8][.\d]*-pro$`},
		{"azure.ai.openai", "gpt-4.1-mini-eastus", "openai", `^gpt-4.1-mini$`},
		{"azure.ai.openai", "gpt-4o-prod", "openai", `^gpt-4o$`},
	} {
		q := p.quote(tc.provider, tc.model)
		assert.Equal(t, Family, q.source, tc.model)
		assert.Regexp(t, tc.like, q.like, tc.model)
		if m := p.table.relative(p.table.host(tc.provider), tc.model); assert.NotNil(t, m, tc.model) {
			assert.Equal(t, tc.seller, m.Provider, tc.model)
		}
	}
}

const smallTable = `{"date":"2031-01-01","providers":[{"id":"acme"}],"models":[
{"provider":"acme","id":"owl-1.9","names":["owl-1.9"],"prices":[{"rates":[1,1,1,1,1]}]},
{"provider":"acme","id":"owl-1.10","names":["owl-1.10"],"prices":[{"rates":[2,8,0.2,2.5,4]}]},
{"provider":"acme","id":"owl-2","names":["owl-2"],"prices":[{"rates":[0,0,0,0,0]}]}]}`

func TestAFileStandsInForTheTable(t *testing.T) {
	cfg := tableFile(t, "\uFEFF"+smallTable)
	require.NoError(t, cfg.Check())
	p := newPricer(cfg)
	assert.Equal(t, "2031-01-01", p.Date())
	for model, want := range map[string]Source{"owl-1.10": BuiltIn, "owl-3": Family} {
		got, source := p.Cost(Call{Provider: "acme", Model: model, Usage: Usage{Input: 1000}})
		assert.Equal(t, FromUSD(0.002), got, model)
		assert.Equal(t, want, source, model)
	}
}

func TestABadTableIsRefusedByName(t *testing.T) {
	const start = `{"date":"2031-01-01","providers":[{"id":"a"}],"models":[`
	for _, text := range []string{
		"", "[]", "{}", smallTable[:100], start + `null]}`, start + `{"provider":"b"}]}`, start + `{"provider":"a","modes":{"flex":[]}}]}`,
		start + `{"provider":"a","prices":[{"rates":[-1]}]}]}`, `{"date":"2031-01-01","providers":[{"id":"a","resells":["b"]}],"models":[{"provider":"a"}]}`,
	} {
		cfg := tableFile(t, text)
		require.ErrorContains(t, cfg.Check(), cfg.Table, text)
	}
	_, err := New(Config{Table: filepath.Join(t.TempDir(), "missing.json")}, nil)
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestEachGuessIsToldOnceWithAnEntryThatEndsIt(t *testing.T) {
	cfg := tableFile(t, smallTable)
	var told []Guess
	p, err := New(cfg, func(g Guess) { told = append(told, g) })
	require.NoError(t, err)
	guessed := Call{Provider: "acme", Model: "owl-3", Usage: Usage{Input: 1000, CacheRead: 500, CacheWrite: 100, Output: 10}}
	for _, call := range []Call{
		guessed, guessed, {Provider: "ACME", Model: "owl-3"}, {Model: "ft:lark: 1"}, {}, {Provider: "acme", Model: "owl-2"}, {Model: "paid", Reported: 1},
	} {
		p.Cost(call)
	}
	require.Equal(t, []Guess{
		{"owl-3", "owl-1.10", `"owl-3": {input: 2, output: 8, cache_read: 0.2, cache_write: 2.5}`},
		{"ft:lark: 1", "", `"ft:lark: 1": {input: 3, output: 3, cache_read: 0.3, cache_write: 3}`},
	}, told)

	var models map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(told[0].Entry+"\n"+told[1].Entry), &models))
	require.NoError(t, confmap.NewFromStringMap(map[string]any{"models": models}).Unmarshal(&cfg))
	want, _ := p.Cost(guessed)
	got, source := newPricer(cfg).Cost(guessed)
	assert.Equal(t, want, got)
	assert.Equal(t, Configured, source)

	for i := range 2 * maxGuesses {
		p.Cost(Call{Model: strconv.Itoa(i)})
	}
	assert.Len(t, told, maxGuesses)
}
