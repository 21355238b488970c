package ledger

import (
	"iter"
	"slices"

	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
)

const (
	// maxBases bounds the pairs of agent and model that estimates are based on.
	maxBases = 32
	// coverReach is how many GenAI spans above a call are asked whether their usage includes it.
	coverReach = 8
	// outputWeight is about how many input tokens cost as much as one of output.
	outputWeight = 4
)

// Guess is what a call that did not say what it used comes to, without a look at any other.
type Guess struct {
	Cost          pricing.Nanos
	Input, Output int64
	// Size is the input tokens that the call's own messages come to.
	Size int64
}

// basis is an agent's last call to a model that said all that it used.
type basis struct {
	last  *Row
	model string
	// steps are how much its input grew in each of the calls up to it, the newest first.
	steps [5]int64
	// input and attributes are those of the latest call since, or its own.
	input      int64
	attributes int32
}

// estimate works out every unmetered call afresh, so that the figures do not depend on the order of arrival.
func (c *Clerk) estimate() {
	if len(c.book.Guesses) == 0 {
		return
	}
	var bases []basis
	covers := map[*Row]bool{}
	for _, i := range c.book.indexed().byEnd {
		row := &c.book.Rows[i]
		model := c.book.placeOf(row).Model
		switch {
		case row.Guess != 0 && row.Calls > 0:
			guess, cover := c.guessFromAbove(row)
			if cover != nil {
				c.passOnToCover(covers, cover, int(i))
			} else if row.Node == 0 {
				// Its tree is gone, so its estimate stands until usage covers it.
				continue
			} else if from := basisFor(bases, row, model, c.book.Guesses[row.Guess-1].Size); from != nil {
				guess = from.extend(row, guess.Size)
			}
			if guess.Cost != row.Cost || guess.Input != row.Usage.Input || guess.Output != row.Usage.Output {
				c.edit(int(i))
				row.Cost, row.Usage = guess.Cost, pricing.Usage{Input: guess.Input, Output: guess.Output}
			}
		case row.is(Pays) && row.whole() && (!row.is(Failed) || row.is(Auxiliary)):
			bases = withBasis(bases, row, model)
		}
	}
	for cover, forgiven := range covers {
		cover.mark(Forgiven, forgiven || cover.is(Forgiven))
	}
}

// rowsAbove yields the rows of the nearest spans above a row's, and whether there are only model calls up to each.
func (c *Clerk) rowsAbove(row *Row) iter.Seq2[*Row, bool] {
	return func(yield func(*Row, bool) bool) {
		n, sameCall := c.Tree.Outer(row.Node), row.Node != 0
		if row.Node == 0 {
			n = c.above[row.Place]
		}
		for steps := 0; n != 0 && steps < coverReach; n, steps = c.Tree.Outer(n), steps+1 {
			sameCall = sameCall && c.Tree.Nodes[n].Kind == genai.ModelCall
			if at := c.book.rowAt(n); at >= 0 && !yield(&c.book.Rows[at], sameCall) {
				return
			}
		}
	}
}

// guessFromAbove returns the best guess of a call's spans. If one above it has the call's usage, that is its cover.
func (c *Clerk) guessFromAbove(row *Row) (guess Guess, cover *Row) {
	guess = c.book.Guesses[row.Guess-1]
	for above, sameCall := range c.rowsAbove(row) {
		if above.is(Pays) && (above.is(Sums) || sameCall && !above.is(Auxiliary)) {
			return Guess{}, above
		}
		if sameCall && above.Guess != 0 && c.book.Guesses[above.Guess-1].Size > guess.Size {
			guess = c.book.Guesses[above.Guess-1]
		}
	}
	return guess, nil
}

// withBasis keeps the bases in the order of their calls.
func withBasis(bases []basis, call *Row, model string) []basis {
	next := basis{last: call, model: model, input: call.Usage.Input, attributes: call.Attributes}
	at := slices.IndexFunc(bases, func(o basis) bool { return o.last.Agent == call.Agent && o.model == model })
	switch {
	case at >= 0:
		next.steps[0] = call.Usage.Input - bases[at].last.Usage.Input
		copy(next.steps[1:], bases[at].steps[:])
		bases = slices.Delete(bases, at, at+1)
	case len(bases) == maxBases:
		bases = slices.Delete(bases, 0, 1)
	}
	return append(bases, next)
}

// basisFor prefers the same agent's. A call that has its own messages to go by takes no other.
func basisFor(bases []basis, call *Row, model string, size int64) (found *basis) {
	for i := range slices.Backward(bases) {
		switch b := &bases[i]; {
		case b.model != model && !pricing.SameModel(b.model, model):
		case b.last.Agent == call.Agent:
			return b
		case found == nil && (call.is(Truncated) || size == 0):
			found = b
		}
	}
	return found
}

// extend estimates a later call. While a history that overflows its span grows, the
// input is taken to grow as it did before: by the median step, which one large result does not move.
func (b *basis) extend(call *Row, size int64) Guess {
	last := &b.last.Usage
	if call.is(Truncated) && call.Attributes > b.attributes {
		steps := b.steps
		slices.Sort(steps[:])
		b.input = max(b.input, min(b.input+steps[len(steps)/2], genai.MaxGuessedTokens))
	} else if call.Attributes < b.attributes {
		b.input = last.Input
	}
	b.attributes = call.Attributes
	guess := Guess{Cost: b.last.Cost, Input: max(b.input, size), Output: last.Output}
	if weight := last.Input + outputWeight*last.Output; last.Input > 0 {
		guess.Cost = guess.Cost.Times(float64(guess.Input+outputWeight*guess.Output) / float64(weight))
	}
	return guess
}
