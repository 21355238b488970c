package pricing

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newPricer(cfg Config) *Pricer {
	p, err := New(cfg, nil)
	if err != nil {
		panic(err)
	}
	return p
}

func TestOrderOfSources(t *testing.T) {
	cfg := DefaultConfig()
	cfg.Models = map[string]Rates{"gpt-4.1": {Input: 1, Output: 2}}
	p := newPricer(cfg)
	for _, tc := range []struct {
		model          string
		reported, want Nanos
		source         Source
	}{
		{"gpt-4.1", 7, FromUSD(0.0012), Configured},
		{"gpt-4o-2024-08-06", 7, 7, Reported},
		{"unknown", 7, 7, Reported},
		{"unknown", math.MaxInt64, maxCallCost, Reported},
		{"gpt-4o-2024-08-06", 0, FromUSD(0.0035), BuiltIn},
		{"gpt-4o-2024-08-06", -7, FromUSD(0.0035), BuiltIn},
		{"unknown", 0, FromUSD(0.0033), Fallback},
	} {
		got, source := p.Cost(Call{Model: tc.model, Reported: tc.reported, Usage: Usage{Input: 1000, Output: 100}})
		assert.Equal(t, tc.want, got, "%+v", tc)
		assert.Equal(t, tc.source, source, "%+v", tc)
	}
}

func TestEachTokenIsPricedOnce(t *testing.T) {
	p := newPricer(Config{FallbackUSDPer1KTokens: 0.001, Models: map[string]Rates{
		"full":       {Input: 3, Output: 15, CacheRead: new(0.3), CacheWrite: new(3.75)},
		"plain":      {Input: 3, Output: 15},
		"free-cache": {Input: 3, Output: 15, CacheRead: new(0.0), CacheWrite: new(0.0)},
	}})
	cached := Usage{Input: 130_213, CacheRead: 128_955, CacheWrite: 1_253, Output: 10}
	for _, tc := range []struct {
		model string
		usage Usage
		want  Nanos
	}{
		{"full", cached, 5*3000 + 128_955*300 + 1_253*3750 + 10*15_000},
		{"plain", cached, 130_213*3000 + 10*15_000},
		{"free-cache", cached, 5*3000 + 10*15_000},
		{"unknown", cached, 1_268*1000 + 128_955*100},
		{"full", Usage{Input: 10, CacheRead: 100}, 100 * 300},
		{"full", Usage{Input: 10, CacheRead: -100, CacheWrite: -1, Output: -5}, 10 * 3000},
		{"full", Usage{Input: -10, Output: 1}, 15_000},
		{"full", Usage{math.MaxInt64, math.MaxInt64, math.MaxInt64, math.MaxInt64, math.MaxInt64}, maxCallCost},
	} {
		got, _ := p.Cost(Call{Model: tc.model, Usage: tc.usage})
		assert.Equal(t, tc.want, got, "%+v", tc)
	}
}

func TestFeePerCallNeedsTokens(t *testing.T) {
	fee := price{PerCall: 0.005}
	assert.InDelta(t, 0.005, fee.usd(Usage{Output: 1}, nil), 0)
	assert.Zero(t, fee.usd(Usage{}, nil))
}

func TestDailyPriceSpansMidnight(t *testing.T) {
	night := price{Daily: &[2]int64{22 * 3600, 2 * 3600}}
	for hour, want := range map[int64]bool{21: false, 22: true, 24: true, 25: true, 26: false} {
		assert.Equal(t, want, night.appliesAt(hour*3600), hour)
	}
}

func TestCallWithoutTimeIsPricedAsOfTheTable(t *testing.T) {
	day, err := time.Parse(time.DateOnly, TableDate())
	require.NoError(t, err)
	p := newPricer(DefaultConfig())
	costAt := func(at int64) Nanos {
		got, _ := p.Cost(Call{Provider: "openai", Model: "o3", Usage: Usage{Input: 1000}, At: at})
		return got
	}
	require.NotEqual(t, costAt(1), costAt(day.UnixNano()), "the price of o3 has changed")
	assert.Equal(t, costAt(day.UnixNano()), costAt(0))
	assert.Equal(t, costAt(day.UnixNano()), costAt(math.MinInt64))
}

func FuzzCost(f *testing.F) {
	f.Add("openai", "gpt-4o", int64(1), int64(-2), int64(math.MaxInt64), int64(math.MinInt64), int64(-1))
	f.Add("aws.", "a/:/us.b.c-v1:0@2025\xff", int64(math.MaxInt64), int64(1), int64(1), int64(1), int64(math.MaxInt64))
	f.Add("", strings.Repeat("openai/", 36), int64(1), int64(1), int64(0), int64(0), int64(0))
	cfg := DefaultConfig()
	cfg.Models = map[string]Rates{"azure/m": {Input: maxUSDPerMillion, Output: maxUSDPerMillion}}
	p := newPricer(cfg)
	f.Fuzz(func(t *testing.T, provider, model string, in, out, read, write, at int64) {
		call := Call{Provider: provider, Model: model, Usage: Usage{in, out, read, write, read}, At: at}
		call.Extras = &Extras{Audio: Media{read, write, in}, CacheWriteHalfDay: out, WebSearches: write, Steps: []Step{{model, call.Usage}}}
		got, _ := p.Cost(call)
		require.GreaterOrEqual(t, got, Nanos(0))
		require.LessOrEqual(t, got, maxCallCost)
		again, _ := p.Cost(call)
		require.Equal(t, got, again)
	})
}

func TestWhatChangesAPrice(t *testing.T) {
	cfg := DefaultConfig()
	cfg.Models = map[string]Rates{
		"team-default": {Input: 1, Output: 1},
		"one-rate":     {Input: 1, Output: 0, CacheWrite: new(2.0)},
		"two-rates":    {Input: 1, Output: 0, CacheWrite: new(2.0), CacheWriteHour: new(4.0)},
	}
	p := newPricer(cfg)
	plain := Usage{Input: 1000, Output: 100}
	cached := Usage{Input: 1000, CacheWrite: 1000, CacheWriteHour: 400}
	for name, tc := range map[string]struct {
		call Call
		usd  float64
	}{
		"standard":                      {Call{Model: "gpt-5", Mode: "default", Usage: plain}, 0.00225},
		"priority":                      {Call{Model: "gpt-5", Mode: "priority", Usage: plain}, 0.0045},
		"batch":                         {Call{Provider: "anthropic", Model: "claude-sonnet-4-5", Mode: "batch", Usage: plain}, 0.00225},
		"a reseller has no modes":       {Call{Provider: "azure.ai.openai", Model: "gpt-5", Mode: "flex", Usage: plain}, 0.00225},
		"nor one named in the model":    {Call{Provider: "openai", Model: "azure/gpt-5", Mode: "flex", Usage: plain}, 0.00225},
		"an hour in the cache":          {Call{Model: "claude-sonnet-4-5", Usage: cached}, 600*3.75e-6 + 400*6e-6},
		"own price with one write rate": {Call{Model: "one-rate", Usage: cached}, 0.002},
		"own price with two":            {Call{Model: "two-rates", Usage: cached}, 0.0028},
		"more hours than writes":        {Call{Model: "two-rates", Usage: Usage{Input: 10, CacheWrite: 10, CacheWriteHour: 99}}, 0.00004},
		"own price for an alias":        {Call{Model: "gpt-5", Alias: "team-default", Reported: 7, Usage: plain}, 0.0011},
		"an alias that names a model":   {Call{Model: "gpt-5", Alias: "gpt-4o", Usage: plain}, 0.00225},
		"rerouted by the Gemini API":    {Call{Provider: "gcp.gemini", Model: "gemini-2.5-pro", Usage: plain}, 0.001125},
		"Vertex AI as the provider":     {Call{Provider: "gcp.vertex_ai", Model: "gemini-2.5-pro", Usage: plain}, 0.00225},
		"Vertex AI as a prefix":         {Call{Provider: "openai", Model: "vertex_ai/gemini-2.5-pro", Usage: plain}, 0.00225},
		"Vertex AI as a path":           {Call{Model: "projects/p/locations/l/publishers/google/models/gemini-2.5-pro", Usage: plain}, 0.00225},
		"a batch on Vertex AI":          {Call{Provider: "google-vertex", Model: "gemini-2.5-pro", Mode: "batch", Usage: plain}, 0.001125},
	} {
		tc.call.At = time.Date(2026, 12, 15, 0, 0, 0, 0, time.UTC).UnixNano()
		got, _ := p.Cost(tc.call)
		assert.Equal(t, FromUSD(tc.usd), got, name)
	}
}
