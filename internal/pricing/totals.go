package pricing

import (
	"math"

	"github.com/otel-runguard/runguard/internal/compact"
)

// Totals is what some calls have used. As a difference, its figures may be negative.
type Totals struct {
	Cost                                             Nanos
	InputTokens, OutputTokens, ModelCalls, ToolCalls int64
}

// Add adds o. No figure overflows.
func (t *Totals) Add(o Totals) {
	t.Cost, t.InputTokens, t.OutputTokens = t.Cost.Plus(o.Cost), boundedSum(t.InputTokens, o.InputTokens), boundedSum(t.OutputTokens, o.OutputTokens)
	t.ModelCalls, t.ToolCalls = boundedSum(t.ModelCalls, o.ModelCalls), boundedSum(t.ToolCalls, o.ToolCalls)
}

// Subtract takes o away.
func (t *Totals) Subtract(o Totals) {
	t.Add(Totals{-o.Cost, -o.InputTokens, -o.OutputTokens, -o.ModelCalls, -o.ToolCalls})
}

// Minus returns the difference.
func (t Totals) Minus(o Totals) Totals {
	t.Subtract(o)
	return t
}

// TakesBack reports whether any figure is negative.
func (t *Totals) TakesBack() bool {
	return int64(t.Cost)|t.InputTokens|t.OutputTokens|t.ModelCalls|t.ToolCalls < 0
}

// AtLeast raises each figure to o's.
func (t Totals) AtLeast(o Totals) Totals {
	return Totals{
		max(t.Cost, o.Cost), max(t.InputTokens, o.InputTokens), max(t.OutputTokens, o.OutputTokens),
		max(t.ModelCalls, o.ModelCalls), max(t.ToolCalls, o.ToolCalls),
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
	compact.Numbers(c, &t.Cost)
	compact.Numbers(c, &t.InputTokens, &t.OutputTokens, &t.ModelCalls, &t.ToolCalls)
}
