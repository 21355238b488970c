package pricing

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOrderOfSources(t *testing.T) {
	cfg := DefaultConfig()
	cfg.Models = map[string]Rates{"gpt-4.1": {Input: 1, Output: 2}}
	p := New(cfg)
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
	p := New(Config{FallbackUSDPer1KTokens: 0.001, Models: map[string]Rates{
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
		{"unknown", cached, 130_223 * 1000},
		{"full", Usage{Input: 10, CacheRead: 100}, 100 * 300},
		{"full", Usage{Input: 10, CacheRead: -100, CacheWrite: -1, Output: -5}, 10 * 3000},
		{"full", Usage{Input: -10, Output: 1}, 15_000},
		{"full", Usage{math.MaxInt64, math.MaxInt64, math.MaxInt64, math.MaxInt64}, maxCallCost},
	} {
		got, _ := p.Cost(Call{Model: tc.model, Usage: tc.usage})
		assert.Equal(t, tc.want, got, "%+v", tc)
	}
}

func TestFeePerCallNeedsTokens(t *testing.T) {
	fee := price{PerCall: 0.005}
	assert.Equal(t, FromUSD(0.005), fee.cost(Usage{Output: 1}))
	assert.Zero(t, fee.cost(Usage{}))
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
	p := New(DefaultConfig())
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
	p := New(cfg)
	f.Fuzz(func(t *testing.T, provider, model string, in, out, read, write, at int64) {
		call := Call{Provider: provider, Model: model, Usage: Usage{in, out, read, write}, At: at}
		got, _ := p.Cost(call)
		require.GreaterOrEqual(t, got, Nanos(0))
		require.LessOrEqual(t, got, maxCallCost)
		again, _ := p.Cost(call)
		require.Equal(t, got, again)
	})
}
