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

func (s *Spend) add(o Spend) {
	s.Cost, s.Guessed, s.Unpriced = sum(s.Cost, o.Cost), sum(s.Guessed, o.Guessed), s.Unpriced+o.Unpriced
}

// sum cannot overflow.
func sum(a, b pricing.Nanos) pricing.Nanos {
	totals := pricing.Totals{Cost: a}
	totals.Add(pricing.Totals{Cost: b})
	return totals.Cost
}
