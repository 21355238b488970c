package pricing

import (
	"math"

	"github.com/otel-runguard/runguard/internal/compact"
)

// Totals is what some calls have used. As a difference, its figures may be negative.
type Totals struct {
	// Guessed is the part of Cost whose Source is a guess, and CachedTokens the part of InputTokens that was read from a cache.
	Cost, Guessed                           Nanos
	InputTokens, CachedTokens, OutputTokens int64
	ModelCalls, ToolCalls                   int64
}

// Add adds o. No figure overflows.
func (t *Totals) Add(o Totals) {
	t.Cost, t.Guessed = t.Cost.Plus(o.Cost), t.Guessed.Plus(o.Guessed)
	t.InputTokens, t.CachedTokens = boundedSum(t.InputTokens, o.InputTokens), boundedSum(t.CachedTokens, o.CachedTokens)
	t.OutputTokens = boundedSum(t.OutputTokens, o.OutputTokens)
	t.ModelCalls, t.ToolCalls = boundedSum(t.ModelCalls, o.ModelCalls), boundedSum(t.ToolCalls, o.ToolCalls)
}

// Negated returns what takes t away.
func (t Totals) Negated() Totals {
	return Totals{-t.Cost, -t.Guessed, -t.InputTokens, -t.CachedTokens, -t.OutputTokens, -t.ModelCalls, -t.ToolCalls}
}

// Minus returns the difference.
func (t Totals) Minus(o Totals) Totals {
	t.Add(o.Negated())
	return t
}

// Positive leaves out the figures that are negative.
func (t Totals) Positive() Totals {
	return Totals{
		max(t.Cost, 0), max(t.Guessed, 0), max(t.InputTokens, 0), max(t.CachedTokens, 0), max(t.OutputTokens, 0),
		max(t.ModelCalls, 0), max(t.ToolCalls, 0),
	}
}

// Plus returns the sum, which does not overflow.
func (n Nanos) Plus(o Nanos) Nanos { return Nanos(boundedSum(int64(n), int64(o))) }

func boundedSum(a, b int64) int64 {
	switch {
	case b > 0 && a > math.MaxInt64-b:
		return math.MaxInt64
	case b < 0 && a < -math.MaxInt64-b:
		return -math.MaxInt64
	}
	return a + b
}

// Pack writes the totals, or reads them.
func (t *Totals) Pack(c *compact.Codec) {
	compact.Numbers(c, &t.Cost, &t.Guessed)
	compact.Numbers(c, &t.InputTokens, &t.CachedTokens, &t.OutputTokens, &t.ModelCalls, &t.ToolCalls)
}
