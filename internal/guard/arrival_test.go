package guard

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
	st "github.com/otel-runguard/runguard/internal/spantest"
)

// treeGrower makes a random trace, and works out its right answers as it goes.
type treeGrower struct {
	rng    *rand.Rand
	totals pricing.Totals
	depth  int
	// room is about how many more steps the tree may take.
	room int
}

func (g *treeGrower) oneIn(n int) bool { return g.rng.IntN(n) == 0 }

// spend gives a span usage, and adds that to the right answer.
func (g *treeGrower) spend(n st.Node) st.Node {
	const fallbackNanosPerToken = 3000
	input, output := 1+g.rng.IntN(2000), g.rng.IntN(200)
	g.totals.Add(pricing.Totals{
		InputTokens: int64(input), OutputTokens: int64(output), Cost: pricing.Nanos(input+output) * fallbackNanosPerToken,
	})
	return n.Usage(input, output)
}

func (g *treeGrower) keyed(n st.Node) st.Node {
	switch g.rng.IntN(12) {
	case 0:
		return n.Session(fmt.Sprint("session-", g.rng.IntN(3)))
	case 1, 2:
		return n.Conversation(fmt.Sprint("conversation-", g.rng.IntN(4)))
	}
	return n
}

func (g *treeGrower) wrapped(n st.Node) st.Node {
	for g.oneIn(3) {
		n = g.keyed(st.Span("step", n))
	}
	return n
}

// seenAgain may put a call inside other instrumentations' spans for it.
func (g *treeGrower) seenAgain(call st.Node) st.Node {
	n := call
	for g.oneIn(4) {
		n = call.Over(g.wrapped(n))
	}
	return n
}

func (g *treeGrower) modelCall() st.Node {
	g.totals.ModelCalls++
	call := g.keyed(g.spend(st.Chat(0, 0)))
	switch g.rng.IntN(8) {
	case 0:
		call = call.With("gen_ai.operation.name", "embeddings")
	case 1:
		call = call.Failing("stream broke off")
	}
	return g.seenAgain(call)
}

func (g *treeGrower) toolCall() st.Node {
	g.totals.ToolCalls++
	return g.keyed(st.Tool(fmt.Sprint("tool", g.rng.IntN(3)), fmt.Sprint(g.rng.Int()), "ok"))
}

func (g *treeGrower) run(depth int) st.Node {
	g.depth = max(g.depth, depth)
	before := g.totals.InputTokens
	run := g.keyed(st.Agent(fmt.Sprint("agent", g.rng.IntN(3)), g.steps(depth)))
	switch {
	case g.oneIn(2):
	case g.totals.InputTokens == before:
		run = g.spend(run)
	default:
		run = run.Usage(1_000_000, 1000)
	}
	if g.oneIn(5) {
		return g.keyed(st.Agent("remote", g.wrapped(run.In("other"))).Client())
	}
	return run
}

func (g *treeGrower) steps(depth int) st.Node {
	var steps []st.Node
	for range g.rng.IntN(6) {
		g.room--
		if g.room < 0 {
			break
		}
		var step st.Node
		switch g.rng.IntN(8) {
		case 0, 1, 2:
			step = g.modelCall()
		case 3:
			step = g.seenAgain(g.toolCall())
		case 4, 5:
			step = g.toolCall().Over(g.wrapped(g.run(depth + 1)))
		case 6:
			step = g.run(depth + 1)
		default:
			step = g.keyed(st.Span("chain", g.steps(depth)))
		}
		steps = append(steps, g.wrapped(step))
	}
	if g.oneIn(3) {
		return st.Parallel(steps...)
	}
	return st.Sequence(steps...)
}

func growTree(seed int) (*treeGrower, st.Spans) {
	g := &treeGrower{rng: rand.New(rand.NewPCG(uint64(seed), 7))}
	g.room = 2 + g.rng.IntN(40)
	root := g.keyed(st.Span("request", g.steps(0), g.wrapped(g.run(1))))
	return g, st.NewApp("app", epoch).Trace(root)
}

// scrambled repeats some spans, may shuffle them all, and cuts them into batches.
func scrambled(rng *rand.Rand, spans st.Spans) (batches st.Spans) {
	spans = slices.Clone(spans)
	for range rng.IntN(len(spans)) {
		i := rng.IntN(len(spans))
		spans = slices.Insert(spans, i+rng.IntN(len(spans)-i), spans[i])
	}
	if rng.IntN(4) > 0 {
		spans = shuffled(rng, spans)
	}
	for largest := 1 + rng.IntN(8); len(spans) > 0; {
		n := min(len(spans), 1+rng.IntN(largest))
		batches, spans = append(batches, spans[:n].Batch()), spans[n:]
	}
	return batches
}

const randomTrees = 250

func TestTotalsDoNotDependOnArrival(t *testing.T) {
	for seed := range randomTrees {
		tree, spans := growTree(seed)
		whole := newWorld(t, nil)
		whole.observe(spans.Batch())
		tree.totals.Guessed = tree.totals.Cost
		require.Equal(t, tree.totals, totalsOf(whole.guard), "seed %d", seed)
		for _, batches := range []st.Spans{spans, scrambled(tree.rng, spans), scrambled(tree.rng, spans)} {
			w := newWorld(t, nil)
			w.observe(batches...)
			require.Equal(t, whole.figures(), w.figures(), "seed %d", seed)
		}
	}
}

func TestDepthDoesNotDependOnArrival(t *testing.T) {
	deepest := 0
	for seed := range randomTrees {
		tree, spans := growTree(seed)
		deepest = max(deepest, tree.depth)
		for _, batches := range []st.Spans{spans, scrambled(tree.rng, spans)} {
			for limit := max(1, tree.depth-1); limit <= tree.depth; limit++ {
				trips := worldWith(t, func(c *detect.Config) { c.Recursion.MaxDepth = limit }).observe(batches...)
				trips = slices.DeleteFunc(trips, func(trip Trip) bool { return trip.Pattern != "ancestry" })
				require.Equal(t, tree.depth > limit, len(trips) > 0, "seed %d: depth %d, limit %d", seed, tree.depth, limit)
				for _, trip := range trips {
					require.Equal(t, tree.depth, int(trip.Observed), "seed %d", seed)
				}
			}
		}
	}
	require.Greater(t, deepest, 5, "the trees are too shallow to show anything")
}
