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

// add returns the changes that concern sessions and turns, in words.
func add(t *Tree, spans ...*Span) (changes []string) {
	for _, change := range build(t, spans...).Changes {
		switch what := change.What.(type) {
		case *Moved:
			changes = append(changes, fmt.Sprint("moved from ", what.From.ID, " to ", change.Session.ID))
		case *TurnEnded:
			changes = append(changes, fmt.Sprint(change.Session.ID, " ended a turn of ", what.Calls))
		}
	}
	return changes
}

func build(t *Tree, spans ...*Span) *Builder {
	b := &Builder{CallWindow: 20, Links: links}
	linked, _ := b.Link(t, spans)
	b.Recount()
	for i, span := range linked {
		if b.Count(linked[i:]) {
			b.Record(span)
		}
	}
	b.EndTurns()
	return b
}

func newTree() *Tree { return New(detect.TraceID{1}, "", 0) }

func TestASubAgentsSpansMoveToItsCaller(t *testing.T) {
	tree := newTree()
	assert.Empty(t, add(tree, span(genai.ModelCall, 1, 2, "helper", 2)))
	assert.Empty(t, add(tree, span(genai.Run, 2, 3, "helper", 0), span(genai.ToolCall, 3, 4, "", 0)))
	assert.Equal(t, []string{"moved from helper to alice", "moved from helper to alice", "alice ended a turn of 1"}, add(tree, span(genai.Run, 4, 0, "alice", 0)))
}

func TestSpansInOneBatchGoStraightToTheirSession(t *testing.T) {
	changes := add(newTree(), span(genai.ModelCall, 1, 2, "helper", 2), span(genai.Run, 2, 0, "alice", 0))
	assert.Equal(t, []string{"alice ended a turn of 1"}, changes)
}

func TestARunsOwnTotalCountsUntilItsCallsCome(t *testing.T) {
	tree, run, call := newTree(), span(genai.Run, 9, 0, "s", 6), span(genai.ModelCall, 1, 9, "", 3)
	add(tree, run)
	_, counts := tree.StandsFor(run.Node())
	assert.True(t, counts)
	add(tree, call)
	_, counts = tree.StandsFor(run.Node())
	assert.False(t, counts)
	assert.Empty(t, add(tree, call))
	assert.Equal(t, Resent, call.Arrival)
}

func TestTheRootNamesSpansThatNeverJoinIt(t *testing.T) {
	tree, call, root := newTree(), span(genai.ModelCall, 1, 5, "helper", 2), span(genai.Run, 9, 0, "alice", 0)
	root.Labels = &Labels{{"team", "red"}}
	add(tree, call)
	assert.Equal(t, []string{"moved from helper to alice"}, add(tree, root))
	assert.Equal(t, "red", tree.SeatOf(call.Node()).Root.Get("team"))

	between := span(genai.Other, 5, 9, "", 0)
	between.Labels = &Labels{{"team", "blue"}}
	add(tree, between)
	assert.Equal(t, "blue", tree.SeatOf(call.Node()).Labels.Get("team"))
}

func TestParentLinksAndNotClocksSayWhichServiceIsOutermost(t *testing.T) {
	tree, inner := newTree(), span(genai.ModelCall, 1, 9, "s", 1)
	inner.Origin.Service = "worker"
	add(tree, inner)
	b := build(tree, span(genai.Run, 9, 0, "s", 0))
	assert.Equal(t, Context{Service: "app", Since: 1, Rooted: true}, b.Changes[0].What.(*Seen).Context)
}

func TestASpanThatIsItsOwnAncestorBecomesARoot(t *testing.T) {
	tree, closing := newTree(), span(genai.ModelCall, 2, 1, "s", 1)
	add(tree, span(genai.Run, 1, 2, "s", 0))
	add(tree, closing)
	assert.Zero(t, tree.SeatOf(closing.Node()).Awaits)
	assert.Equal(t, LinkedAsRoot, closing.Arrival)
}

// stored is what a save keeps of a node.
func stored(n Node) (values []any) {
	branch := n.Branch
	n.Branch = nil
	if branch != nil && (branch.Run != nil || branch.Deepest != 0) {
		values = append(values, fmt.Sprint(branch.Run), branch.Deepest)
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
	tree.Groups[0].Top = tree.find(2)
	require.NoError(t, tree.Restore())
	add(tree, span(genai.ModelCall, 3, 1, "alice", 3))
	require.Len(t, tree.Groups, 1)
	assert.EqualValues(t, 2, tree.Groups[0].Tally.Calls)
}
