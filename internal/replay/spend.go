package replay

import (
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Spend is an amount, and how far it can be trusted.
type Spend struct {
	Cost pricing.Nanos
	// Guessed is the part of Cost that was estimated, or took a guessed price.
	Guessed pricing.Nanos
	// Unpriced counts the model calls that were answered, but whose cost is unknown.
	Unpriced int64
}

func spendOf(d *tracetree.Detail) Spend {
	s, t := Spend{Cost: d.Totals.Cost}, &d.Totals
	if d.Source.Guessed() {
		s.Guessed = s.Cost
	}
	if s.Cost == 0 && t.InputTokens == 0 && t.OutputTokens == 0 && !d.Failed {
		s.Unpriced = t.ModelCalls
	}
	return s
}

// Add cannot overflow.
func (s *Spend) Add(o Spend) {
	s.Cost, s.Guessed, s.Unpriced = s.Cost.Plus(o.Cost), s.Guessed.Plus(o.Guessed), s.Unpriced+o.Unpriced
}
