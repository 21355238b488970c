package pricing

import (
	"fmt"
	"sync"
)

// maxGuesses bounds the models that are reported, since spans choose the names.
const maxGuesses = 1000

// Guess is a model that has no price of its own.
type Guess struct {
	Model string
	// Like is the model whose price it gets, or "" for the fallback.
	Like string
	// Entry is a line for pricing.models with the rates that were guessed, for the user to correct.
	Entry string
}

// guesses reports each guessed model once.
type guesses struct {
	report func(Guess)

	mu    sync.Mutex
	known map[string]bool
}

func (g *guesses) tell(q *quote, unix int64) {
	if g.report == nil || q.model == "" || q.told.Load() {
		return
	}
	q.told.Store(true)
	if g.isNew(q.model) {
		r := q.tariff.at("", unix).Rates
		entry := fmt.Sprintf("%q: {input: %.6g, output: %.6g, cache_read: %.6g, cache_write: %.6g}", q.model, r[freshInput], r[output], r[cacheRead], r[cacheWrite])
		g.report(Guess{Model: q.model, Like: q.like, Entry: entry})
	}
}

func (g *guesses) isNew(model string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.known[model] || len(g.known) == maxGuesses {
		return false
	}
	g.known[model] = true
	return true
}
