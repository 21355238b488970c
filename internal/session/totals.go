package session

import (
	"math"

	"github.com/otel-runguard/runguard/internal/pricing"
)

// Totals is what a session, or a piece of one, has used.
type Totals struct {
	Cost         pricing.Nanos `cbor:"1,keyasint,omitempty"`
	InputTokens  int64         `cbor:"2,keyasint,omitempty"`
	OutputTokens int64         `cbor:"3,keyasint,omitempty"`
	ModelCalls   int64         `cbor:"4,keyasint,omitempty"`
	ToolCalls    int64         `cbor:"5,keyasint,omitempty"`
}

// Add adds o, whose figures may be negative. No figure overflows or goes below zero.
func (t *Totals) Add(o Totals) {
	t.Cost = boundedSum(t.Cost, o.Cost)
	t.InputTokens = boundedSum(t.InputTokens, o.InputTokens)
	t.OutputTokens = boundedSum(t.OutputTokens, o.OutputTokens)
	t.ModelCalls = boundedSum(t.ModelCalls, o.ModelCalls)
	t.ToolCalls = boundedSum(t.ToolCalls, o.ToolCalls)
}

func (t Totals) minus(o Totals) Totals {
	return Totals{
		Cost:         t.Cost - o.Cost,
		InputTokens:  t.InputTokens - o.InputTokens,
		OutputTokens: t.OutputTokens - o.OutputTokens,
		ModelCalls:   t.ModelCalls - o.ModelCalls,
		ToolCalls:    t.ToolCalls - o.ToolCalls,
	}
}

func boundedSum[T ~int64](total, change T) T {
	if change > 0 && total > math.MaxInt64-change {
		return math.MaxInt64
	}
	return max(0, total+change)
}
