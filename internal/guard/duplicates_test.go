package guard

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/otel-runguard/runguard/internal/pricing"
	st "github.com/otel-runguard/runguard/internal/spantest"
)

func TestACallInTwoTracesCountsOnce(t *testing.T) {
	call := st.Chat(1000, 100).Costing(1)
	outer, inner := call.By("framework").Lasting(2*time.Second), call.By("sdk")
	gated := outer.With("runguard.gated", true)
	for name, tc := range map[string]struct {
		outer, inner st.Node
		service      string
		calls        int64
	}{
		"a trace of its own":         {outer, inner, "shop", 1},
		"with the same session":      {outer, st.Span("request", inner.Session("s")), "shop", 1},
		"beside a client's recorder": {gated, st.Span("request", inner).Session("s"), "shop", 1},
		"with another session":       {outer, inner.Session("other"), "shop", 2},
		"with one not yet known":     {outer, st.Span("request", inner).Session("other"), "shop", 2},
		"from one instrumentation":   {outer, inner.By("framework"), "shop", 2},
		"with other counts":          {outer, inner.Usage(1000, 99), "shop", 2},
		"in another service":         {outer, inner, "other", 2},
	} {
		framework := st.NewApp("shop", epoch).Trace(st.Agent("agent", tc.outer.Session("s")))
		sdk := st.NewApp(tc.service, epoch.Add(time.Second/2)).Trace(tc.inner)
		for order, batches := range []st.Spans{
			slices.Concat(framework, sdk), slices.Concat(sdk, framework),
			{slices.Concat(framework, sdk).Batch()}, {slices.Concat(sdk, framework).Batch()},
		} {
			w := newWorld(t, nil)
			w.observe(slices.Concat(batches, batches)...)
			assert.Equal(t, tc.calls, totalsOf(w.guard).ModelCalls, "%s, order %d", name, order)
			assert.Equal(t, pricing.FromUSD(float64(tc.calls)), w.used.Cost, "%s, order %d, in the metric", name, order)
			assert.Equal(t, pricing.FromUSD(1), w.figures()["s"].Cost, "%s, order %d", name, order)
		}
	}
}

func TestACallWithoutUsageTakesThatOfItsDuplicate(t *testing.T) {
	sdk := st.NewApp("shop", epoch.Add(time.Second/2)).Trace(st.Chat(1000, 100).By("sdk"))
	framework := st.NewApp("shop", epoch).Trace(st.Chat(0, 0).Dropping(9).Lasting(2 * time.Second).Session("s"))
	want := pricing.Totals{Cost: 1100 * 3000, Guessed: 1100 * 3000, InputTokens: 1000, OutputTokens: 100, ModelCalls: 1}
	for order, batches := range []st.Spans{slices.Concat(sdk, framework), slices.Concat(framework, sdk)} {
		w := newWorld(t, nil)
		w.observe(slices.Concat(batches, batches)...)
		assert.Equal(t, map[string]figures{"s": {want, 1}}, w.figures(), "order %d", order)
		assert.Equal(t, want.Cost, w.used.Cost, "order %d, in the metric", order)
	}
}
