package tracetree

import (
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

// basis is an agent's last call to a model that said all that it used.
type basis struct {
	last *Node
	// steps are how much its input grew in each of the calls up to it, the newest first.
	steps [5]int64
	// input and attributes are those of the latest call since, or its own.
	input      int64
	attributes int32
}

// estimate works out every unmetered call afresh, so that the figures do not depend on the order of arrival.
func (b *Builder) estimate() {
	if !b.owes {
		return
	}
	var bases []basis
	for _, n := range b.calls {
		self := &b.Nodes[n]
		switch {
		case self.Bill.Owed != nil && self.isCall():
			guess, covered := b.guessFromAbove(n)
			if from := basisFor(bases, self); from != nil && !covered {
				guess = from.extend(self.Bill, guess.Size)
			}
			if guess.Cost != self.Cost || guess.Input != self.InputTokens || guess.Output != self.OutputTokens {
				b.revise(n, func(n *Node) { n.Cost, n.InputTokens, n.OutputTokens = guess.Cost, guess.Input, guess.Output })
			}
		case self.offered()&usageCounts != 0 && !self.Bill.Truncated && self.Offers&(countsCall|countsSideUsage) != 0:
			bases = withBasis(bases, self)
		}
	}
}

// guessFromAbove returns the best guess of a call's spans. If one above it has the call's usage, nothing is owed.
func (t *Tree) guessFromAbove(n Ref) (guess Owed, covered bool) {
	guess = *t.Nodes[n].Bill.Owed
	sameCall := true
	for range coverReach {
		if n = t.above(t.Nodes[n].Parent).first; n == 0 {
			break
		}
		above := &t.Nodes[n]
		sameCall = sameCall && above.Kind == genai.ModelCall
		if above.offered()&countsAnyUsage != 0 || sameCall && above.offered()&countsUsage != 0 {
			return Owed{}, true
		}
		if sameCall && above.Bill != nil && above.Bill.Owed != nil && above.Bill.Owed.Size > guess.Size {
			guess = *above.Bill.Owed
		}
	}
	return guess, false
}

// withBasis keeps the bases in the order of their calls.
func withBasis(bases []basis, call *Node) []basis {
	next := basis{last: call, input: call.InputTokens, attributes: call.Bill.Attributes}
	at := slices.IndexFunc(bases, func(o basis) bool { return o.last.Bill.Agent == call.Bill.Agent && o.last.name == call.name })
	switch {
	case at >= 0:
		next.steps[0] = call.InputTokens - bases[at].last.InputTokens
		copy(next.steps[1:], bases[at].steps[:])
		bases = slices.Delete(bases, at, at+1)
	case len(bases) == maxBases:
		bases = slices.Delete(bases, 0, 1)
	}
	return append(bases, next)
}

// basisFor prefers the same agent's. A call that has its own messages to go by takes no other.
func basisFor(bases []basis, call *Node) (found *basis) {
	for i := range slices.Backward(bases) {
		switch last := bases[i].last; {
		case last.name != call.name && !pricing.SameModel(last.Name(), call.Name()):
		case last.Bill.Agent == call.Bill.Agent:
			return &bases[i]
		case found == nil && (call.Bill.Truncated || call.Bill.Owed.Size == 0):
			found = &bases[i]
		}
	}
	return found
}

// extend estimates a later call. While a history that overflows its span grows, the
// input is taken to grow as it did before: by the median step, which one large result does not move.
func (b *basis) extend(call *Bill, size int64) Owed {
	if call.Truncated && call.Attributes > b.attributes {
		steps := b.steps
		slices.Sort(steps[:])
		b.input = max(b.input, min(b.input+steps[len(steps)/2], genai.MaxGuessedTokens))
	} else if call.Attributes < b.attributes {
		b.input = b.last.InputTokens
	}
	b.attributes = call.Attributes
	guess := Owed{Cost: b.last.Cost, Input: max(b.input, size), Output: b.last.OutputTokens}
	if weight := b.last.InputTokens + outputWeight*b.last.OutputTokens; b.last.InputTokens > 0 {
		guess.Cost = guess.Cost.Times(float64(guess.Input+outputWeight*guess.Output) / float64(weight))
	}
	return guess
}
