package guard

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/query"
	st "github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

func TestAPackedTraceStillKnowsItsSpansAndItsSession(t *testing.T) {
	w := newWorld(t, nil)
	spans := st.NewApp("app", epoch).Trace(st.Agent("a", st.Chat(1, 1).Costing(3), st.Chat(1, 1).Costing(4)).Session("s"))
	trace, late, others := detect.TraceID(spans.At(0).TraceID()), spans[:1], spans[1:]
	check := func(packed bool, usd float64, want query.Decision) {
		t.Helper()
		decision, summary := w.guard.Decide(query.Query{Trace: trace})
		assert.Equal(t, []any{want, "s", pricing.FromUSD(usd)}, []any{decision, summary.ID, summary.Spend})
		// Only a packed trace gives each reader a tree of its own.
		var trees []*tracetree.Tree
		for range 2 {
			w.guard.withTree(trace, func(tree *tracetree.Tree) { trees = append(trees, tree) })
		}
		require.Len(t, trees, 2)
		assert.Equal(t, packed, trees[0] != trees[1])
	}
	w.observe(others...)
	w.wait(time.Minute)
	check(true, 4, query.Allow)
	w.observe(others...)
	check(true, 4, query.Allow)
	w.observe(late...)
	check(false, 7, query.Refuse)
	w.wait(time.Minute)
	check(true, 7, query.Refuse)
}
