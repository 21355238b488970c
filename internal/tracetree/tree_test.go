package tracetree

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
)

var links = new(Links)

// span is one of the given kind that ends at its id, and costs so much.
func span(kind genai.Kind, id, parent uint64, session string, cost pricing.Nanos) *Span {
	s := &Span{Fact: genai.Fact{Kind: kind, Cost: cost}, ID: id, Parent: parent, Start: int64(id), End: int64(id), Price: cost, Origin: &Origin{Service: "app"}}
	if session != "" {
		s.Key = NewKey("", session, 1)
	}
	return s
}

// add returns the changes that concern money, in words.
func add(t *Tree, spans ...*Span) (changes []string) {
	b := Builder{CallWindow: 20, Charges: true, Links: links}
	b.Add(t, spans)
	for _, change := range b.Changes {
		switch what := change.What.(type) {
		case *Spent:
			if what.Totals.Cost != 0 {
				changes = append(changes, fmt.Sprint(change.Session.ID, " spent ", what.Totals.Cost))
			}
		case *Moved:
			changes = append(changes, fmt.Sprint(what.Totals.Cost, " moved from ", what.From.ID, " to ", change.Session.ID))
		case *TurnEnded:
			changes = append(changes, fmt.Sprint(change.Session.ID, " ended a turn of ", what.Cost))
		case *Charged:
			if team := what.Account.Get("team"); team != "" {
				changes = append(changes, fmt.Sprint(team, " charged ", what.Totals.Cost))
			}
		}
	}
	return changes
}

func newTree() *Tree { return New(detect.TraceID{1}, "", 0, false) }

// This is the example in docs/development.md.
func TestASubAgentsSpendMovesToItsCaller(t *testing.T) {
	tree := newTree()
	assert.Equal(t, []string{"helper spent 2"}, add(tree, span(genai.ModelCall, 1, 2, "helper", 2)))
	assert.Empty(t, add(tree, span(genai.Run, 2, 3, "helper", 0), span(genai.ToolCall, 3, 4, "", 0)))
	assert.Equal(t, []string{"2 moved from helper to alice", "0 moved from helper to alice", "alice ended a turn of 2"}, add(tree, span(genai.Run, 4, 0, "alice", 0)))
}

func TestSpansInOneBatchGoStraightToTheirSession(t *testing.T) {
	changes := add(newTree(), span(genai.ModelCall, 1, 2, "helper", 2), span(genai.Run, 2, 0, "alice", 0))
	assert.Equal(t, []string{"alice spent 2", "alice ended a turn of 2"}, changes)
}

func TestARunsOwnTotalIsTakenBackWhenItsCallsCome(t *testing.T) {
	tree := newTree()
	add(tree, span(genai.Run, 9, 0, "s", 6))
	call := span(genai.ModelCall, 1, 9, "", 3)
	assert.Equal(t, []string{"s spent -6", "s spent 3", "s ended a turn of 3"}, add(tree, call))
	assert.Zero(t, call.Metered.Cost, "the metrics have already counted more")
	assert.Empty(t, add(tree, call))
	assert.Equal(t, Resent, call.Arrival)
}

func TestTheRootNamesSpansThatNeverJoinIt(t *testing.T) {
	tree, root := newTree(), span(genai.Run, 9, 0, "alice", 0)
	root.Labels = &Labels{{"team", "red"}}
	add(tree, span(genai.ModelCall, 1, 5, "helper", 2))
	assert.Equal(t, []string{"red charged 2", "2 moved from helper to alice"}, add(tree, root))

	between := span(genai.Other, 5, 9, "", 0)
	between.Labels = &Labels{{"team", "blue"}}
	assert.Subset(t, add(tree, between), []string{"red charged -2", "blue charged 2"})
}

func TestParentLinksAndNotClocksSayWhichServiceIsOutermost(t *testing.T) {
	tree, inner := newTree(), span(genai.ModelCall, 1, 9, "s", 1)
	inner.Origin.Service = "worker"
	add(tree, inner)
	b := Builder{Links: links}
	b.Add(tree, []*Span{span(genai.Run, 9, 0, "s", 0)})
	assert.Equal(t, Context{Service: "app", Since: 1, Rooted: true}, b.Changes[0].What.(*Spent).Context)
	assert.Same(t, tree.accountOf(1), b.Changes[0].What.(*Spent).Accounts[0])
}

func TestASpanThatIsItsOwnAncestorBecomesARoot(t *testing.T) {
	tree, closing := newTree(), span(genai.ModelCall, 2, 1, "s", 1)
	add(tree, span(genai.Run, 1, 2, "s", 0))
	assert.Contains(t, add(tree, closing), "s spent 1")
	assert.Equal(t, LinkedAsRoot, closing.Arrival)
}

// stored is what a save keeps of a node.
func stored(n Node) (values []any) {
	branch := n.Branch
	if n.Branch = nil; branch != nil && (branch.Run != nil || branch.Deepest != 0) {
		values = append(values, fmt.Sprint(branch.Run), branch.Deepest)
	}
	if n.Bill != nil {
		values = append(values, *n.Bill)
	}
	return append(values, n)
}

func TestEveryPageThatChangesIsMarked(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var spans []*Span
	for id := uint64(1); id < 4*PageNodes; id++ {
		s := span([]genai.Kind{genai.Run, genai.ModelCall, genai.ToolCall, genai.Other}[rng.IntN(4)], id, rng.Uint64N(id), "", pricing.Nanos(rng.IntN(2)))
		if rng.IntN(20) == 0 {
			s.Labels = &Labels{{fmt.Sprint(rng.IntN(3)), "x"}}
		}
		spans = append(spans, s)
	}
	rng.Shuffle(len(spans), func(i, j int) { spans[i], spans[j] = spans[j], spans[i] })
	tree, spared := newTree(), 0
	for batch := range slices.Chunk(spans, 3) {
		var before [][]any
		for _, n := range tree.Nodes {
			before = append(before, stored(n))
		}
		tree.Saved()
		add(tree, batch...)
		for i, values := range before {
			if !tree.Edited(i / PageNodes) {
				require.True(t, slices.Equal(values, stored(tree.Nodes[i])), "node %d", i)
				spared++
			}
		}
	}
	assert.Positive(t, spared)
}

func TestALoadedGroupMayWaitOnALeaf(t *testing.T) {
	tree := newTree()
	add(tree, span(genai.ModelCall, 2, 1, "alice", 2))
	tree.Groups[0].Top, tree.calls = tree.find(2), nil
	require.NoError(t, tree.Restore(false))
	assert.Equal(t, []string{"alice spent 3"}, add(tree, span(genai.ModelCall, 3, 1, "alice", 3)))
}

func TestResentCallsAreNotWeighedAsNewBills(t *testing.T) {
	tree := newTree()
	send := func() int {
		var calls []*Span
		for id := range uint64(100) {
			calls = append(calls, span(genai.ModelCall, id+2, 1, "alice", 1))
		}
		add(tree, calls...)
		return tree.Bytes() - cap(tree.Nodes)*nodeBytes
	}
	first := send()
	assert.Less(t, send()-first, 10*billBytes)
}
