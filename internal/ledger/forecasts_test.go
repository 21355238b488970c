package ledger

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"flag"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
)

var recordedSessions = flag.String("sessions", "", "a folder of gzipped OTLP/JSON lines, on which to measure the forecasts")

func newForecaster(t *testing.T) *Forecaster {
	// A million tokens cost $1, a tenth of that from the cache, and $10 as output.
	pricer, err := pricing.New(pricing.Config{
		FallbackUSDPer1KTokens: 0.003, Models: map[string]pricing.Rates{"m": {Input: 1, Output: 10, CacheRead: new(0.1)}},
	}, nil)
	require.NoError(t, err)
	return &Forecaster{Pricer: pricer}
}

func TestForecasts(t *testing.T) {
	const million = 1_000_000
	type call struct {
		session uint64
		bytes   int64
		usage   pricing.Usage
		usd     float64
	}
	plain := call{1, 4 * million, pricing.Usage{Input: million, Output: 10_000}, 1.1}
	long := call{1, 4 * million, pricing.Usage{Input: million, Output: 500_000}, 6}
	cached := call{1, 4 * million, pricing.Usage{Input: million, CacheRead: million}, 0.1}
	for name, c := range map[string]struct {
		past          []call
		plan          Plan
		later         time.Duration
		likely, least float64
	}{
		"without a past":              {nil, Plan{InputBytes: 4 * million, MaxOutput: million}, 0, 1.01, 1},
		"under a low cap":             {nil, Plan{InputBytes: 4 * million, MaxOutput: 100}, 0, 1.001, 1},
		"like the last ones":          {[]call{plain, plain}, Plan{Session: 1, InputBytes: 4 * million}, 0, 1.1, 1.1},
		"one long reply":              {[]call{long}, Plan{Session: 1, InputBytes: 4 * million}, 0, 6, 1},
		"a long and a usual one":      {[]call{plain, long}, Plan{Session: 1, InputBytes: 4 * million}, 0, 3.55, 1.1},
		"long ago":                    {[]call{long, long}, Plan{Session: 1, InputBytes: 4 * million}, 2 * time.Hour, 1.01, 1},
		"new text is not cached":      {[]call{cached, cached}, Plan{Session: 1, InputBytes: 12 * million}, 0, 2.1, 2.1},
		"a new session has no cache":  {[]call{plain, cached, cached}, Plan{Session: 2, InputBytes: 4 * million}, 0, 1.1, 1},
		"a stranger's one film":       {[]call{{1, 40, pricing.Usage{Input: million}, 1}}, Plan{Session: 2, InputBytes: 40}, 0, 1, 0.00001},
		"images are not multiplied":   {[]call{{1, 40, pricing.Usage{Input: million}, 1}}, Plan{Session: 1, InputBytes: 40_040}, 0, 1.01, 1.01},
		"a discount carries over":     {[]call{{1, 4 * million, pricing.Usage{Input: million}, 0.5}}, Plan{Session: 1, InputBytes: 8 * million}, 0, 1, 1},
		"a search's fee counts once":  {[]call{{1, 40, pricing.Usage{Input: 10}, 0.01}}, Plan{Session: 1, InputBytes: 4*million + 40}, 0, 1.01, 1.01},
		"smaller calls come to less":  {[]call{cached, cached}, Plan{Session: 1, InputBytes: 2 * million}, 0, 0.05, 0.05},
		"a guess can refuse no calls": {nil, Plan{Model: "unheard-of", InputBytes: 4 * million}, 0, 3.003, 0},
	} {
		f := newForecaster(t)
		for _, past := range c.past {
			forecast := f.Forecast(&Plan{Model: "m", Session: past.session, InputBytes: past.bytes}, 1)
			f.Learn(&forecast, past.usage, pricing.FromUSD(past.usd), pricing.Configured, 1)
		}
		c.plan.Model = cmp.Or(c.plan.Model, "m")
		got := f.Forecast(&c.plan, 1+int64(c.later))
		assert.InDeltaSlice(t, []float64{c.likely, c.least}, []float64{got.Likely.USD(), got.Least.USD()}, 1e-6, name)
	}
}

type recordedCall struct {
	Plan
	priced pricing.Call
}

// readCalls gives each call 3 bytes a token, since no recording has whole requests. A forecast assumes 4, and must learn better.
func readCalls(t *testing.T, path string) (calls []recordedCall) {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	text, err := gzip.NewReader(file)
	require.NoError(t, err)
	lines, reader := bufio.NewScanner(text), genai.NewReader([]string{genai.ConversationKey})
	for lines.Buffer(nil, 1<<30); lines.Scan(); {
		traces, err := (&ptrace.JSONUnmarshaler{}).UnmarshalTraces(lines.Bytes())
		require.NoError(t, err)
		for _, group := range traces.ResourceSpans().All() {
			for _, scoped := range group.ScopeSpans().All() {
				scope := reader.Scope(scoped.Scope())
				for _, span := range scoped.Spans().All() {
					var fact genai.Fact
					if session, _ := reader.Read(span, &scope, &fact); fact.Kind == genai.ModelCall && fact.Usage.Input > 0 {
						plan := Plan{Provider: fact.Provider, Model: fact.Model, InputBytes: 3 * fact.Usage.Input, Session: xxh3.HashString(session.ID), Service: path}
						calls = append(calls, recordedCall{plan, fact.Priced(int64(span.EndTimestamp()))})
					}
				}
			}
		}
	}
	require.NoError(t, lines.Err())
	return calls
}

func TestForecastsOfRecordedSessions(t *testing.T) {
	if *recordedSessions == "" {
		t.Skip("give a folder with -sessions")
	}
	paths, err := filepath.Glob(filepath.Join(*recordedSessions, "*.jsonl.gz"))
	require.NoError(t, err)
	var calls []recordedCall
	for _, path := range paths {
		calls = append(calls, readCalls(t, path)...)
	}
	require.NotEmpty(t, calls)
	slices.SortStableFunc(calls, func(a, b recordedCall) int { return cmp.Compare(a.priced.At, b.priced.At) })

	f := newForecaster(t)
	var misses, overLeast, runs []float64
	var held, spent, runHeld, runSpent float64
	for i, call := range calls {
		forecast := f.Forecast(&call.Plan, call.priced.At)
		cost, source := f.Pricer.Cost(call.priced)
		f.Learn(&forecast, call.priced.Usage, cost, source, call.priced.At)
		misses, overLeast = append(misses, math.Abs(forecast.Likely.USD()/cost.USD()-1)), append(overLeast, (forecast.Least-cost).USD())
		held, spent = held+forecast.Likely.USD(), spent+cost.USD()
		if i%40 == 39 {
			runs = append(runs, (spent-runSpent)/(held-runHeld))
			runHeld, runSpent = held, spent
		}
	}
	at := func(values []float64, part float64) float64 {
		return slices.Sorted(slices.Values(values))[int(part*float64(len(values)-1))]
	}
	t.Logf("%d calls cost $%.0f, and $%.0f was held. One is off by %.0f%% at the median, and %.0f%% at the 90th percentile.",
		len(calls), spent, held, 100*at(misses, 0.5), 100*at(misses, 0.9))
	t.Logf("40 in a row cost %.2f times their holds at the median, %.2f at the 90th percentile and %.2f at the 99th.", at(runs, 0.5), at(runs, 0.9), at(runs, 0.99))
	t.Logf("What would refuse a call is above its cost by $%.3f at the 99th percentile, and $%.2f at the most.", at(overLeast, 0.99), at(overLeast, 1))
	assert.InEpsilon(t, spent, held, 0.25)
	assert.Less(t, at(runs, 0.9), 1.1)
	assert.Less(t, at(misses, 0.5), 0.35)
	assert.Less(t, at(overLeast, 0.99), 0.1)
}
