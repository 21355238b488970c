package pricing

import (
	"strconv"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var knownCall = Call{
	Provider: "anthropic", Model: "claude-sonnet-4-5-20250929", At: 1_790_000_000e9,
	Usage: Usage{Input: 12_000, Output: 300, CacheRead: 9_000},
}

func TestKnownModelAllocatesNothingEvenAfterAFlood(t *testing.T) {
	p := newPricer(DefaultConfig())
	want, _ := p.Cost(knownCall)
	var flood sync.WaitGroup
	for worker := range 4 {
		flood.Go(func() {
			for i := range 2 * cacheSets * cacheWays {
				p.Cost(Call{Model: strconv.Itoa(4*i + worker)})
				if i%100 == 0 {
					got, _ := p.Cost(knownCall)
					assert.Equal(t, want, got)
				}
			}
		})
	}
	flood.Wait()

	p.Cost(knownCall)
	require.NotNil(t, p.cache.get(knownCall.Provider, knownCall.Model))
	assert.Zero(t, testing.AllocsPerRun(100, func() { p.Cost(knownCall) }))
}

func TestCacheDoesNotPinTheSpan(t *testing.T) {
	span := strings.Repeat("openaigpt-4o", 1000)
	provider, model := span[:6], span[6:12]
	q := newPricer(DefaultConfig()).quote(provider, model)
	assert.NotSame(t, unsafe.StringData(provider), unsafe.StringData(q.provider))
	assert.NotSame(t, unsafe.StringData(model), unsafe.StringData(q.model))
}

func TestOverlongNamesAreNotKept(t *testing.T) {
	p := newPricer(DefaultConfig())
	long := strings.Repeat("x", maxNameBytes) + "/gpt-4o"

	q := p.quote("openai", long)
	assert.Equal(t, Fallback, q.source)
	assert.Empty(t, q.model)

	q = p.quote(long, "gpt-4o")
	assert.Equal(t, BuiltIn, q.source)
	assert.Empty(t, q.provider)
}

func BenchmarkKnownModel(b *testing.B) {
	p := newPricer(DefaultConfig())
	b.ReportAllocs()
	for b.Loop() {
		p.Cost(knownCall)
	}
}

func BenchmarkKnownModelParallel(b *testing.B) {
	p := newPricer(DefaultConfig())
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			p.Cost(knownCall)
		}
	})
}

func BenchmarkFloodOfNames(b *testing.B) {
	for _, shape := range []struct{ name, prefix string }{
		{"plain", "model-"},
		{"prefixed", "openrouter/acme/model-"},
		{"many prefixes", strings.Repeat("a.b/", maxPrefixes) + "a.b" + strings.Repeat("c", 200)},
		{"many providers", strings.Repeat("aws/", maxPrefixes) + strings.Repeat("c", 200)},
	} {
		b.Run(shape.name, func(b *testing.B) {
			p := newPricer(Config{Models: map[string]Rates{"own": {Input: 1}}})
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				p.Cost(Call{Provider: "openai", Model: shape.prefix + strconv.Itoa(i)})
			}
		})
	}
}

func BenchmarkParseTable(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		_, err := parseTable(tableJSON)
		require.NoError(b, err)
	}
}
