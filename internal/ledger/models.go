package ledger

import (
	"slices"

	"github.com/otel-runguard/runguard/internal/pricing"
)

// modelReach is how many ancestors of a call are asked for its model.
const modelReach = 32

// nameModels gives each call that names no model that of its nearest ancestor, once that has come.
// reseated lists, in order, the places without a model whose ancestors have grown.
func (c *Clerk) nameModels(reseated []int32) {
	first := c.known
	if len(reseated) > 0 {
		first = 0
	}
	for i := first; i < len(c.book.Rows); i++ {
		row := &c.book.Rows[i]
		if row.is(OfRun) || c.book.placeOf(row).Model != "" {
			continue
		}
		if _, moved := slices.BinarySearch(reseated, row.Place); i < c.known && !moved {
			continue
		}
		if model := c.modelAbove(row); model != "" {
			c.nameModel(c.edit(i), model)
		}
	}
}

func (c *Clerk) modelAbove(row *Row) string {
	nodes := c.Tree.Nodes
	for n, steps := nodes[row.Node].Parent, 0; n != 0 && steps < modelReach; n, steps = nodes[n].Parent, steps+1 {
		if model := nodes[n].Labels.Model(); model != "" {
			return model
		}
		if at := c.book.rowAt(n); at >= 0 && c.book.placeOf(&c.book.Rows[at]).Model != "" {
			return c.book.placeOf(&c.book.Rows[at]).Model
		}
	}
	return ""
}

// nameModel also prices the row anew, unless its cost did not depend on the model.
func (c *Clerk) nameModel(row *Row, model string) {
	place := *c.book.placeOf(row)
	place.Model = model
	row.Place = c.book.placeFor(&place)
	call := pricing.Call{Model: model, Usage: row.Usage, At: row.End}
	if row.Source == pricing.Fallback {
		row.Cost, row.Source = c.Price(call)
	}
	if row.Guess != 0 && c.book.Guesses[row.Guess-1].Cost > 0 {
		guess := &c.book.Guesses[row.Guess-1]
		call.Usage = pricing.Usage{Input: guess.Input, Output: guess.Output}
		guess.Cost, _ = c.Price(call)
	}
}
