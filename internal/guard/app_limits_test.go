package guard

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/otel-runguard/runguard/internal/breaker"
	st "github.com/otel-runguard/runguard/internal/spantest"
)

func TestTheTightestOfEachLimitHolds(t *testing.T) {
	limited := func(key string, limit any) st.Node { return callCosting(0.01).With("runguard.limit."+key, limit) }
	lookups := st.Sequence(asking(sameLookup), asking(sameLookup))
	for _, c := range []struct {
		name               string
		first, later, then st.Node
		want               string
	}{
		{"a looser budget", limited("budget_usd", 1.0), limited("budget_usd", 4.0), callCosting(1), "session"},
		{"a tighter budget", limited("budget_usd", 4.0), limited("budget_usd", 1.0), callCosting(1), "session"},
		{"another kind of limit", limited("budget_usd", 1.0), limited("max_depth", 2), callCosting(1), "session"},
		{"looser repeats", st.Sequence(limited("tool_repeats", 2), asking(sameFailure)), limited("tool_repeats", 3), lookups, "repeat"},
	} {
		checkScenarios(t, []scenario{
			{name: c.name + " in one trace", traces: oneRun(c.first, c.later, c.then), want: blocks(c.want)},
			{name: c.name + " in the next", traces: append(oneRun(c.first), oneRun(c.later, c.then)...), want: blocks(c.want)},
		})
	}
}

func TestALooserLimitFreesNoSession(t *testing.T) {
	w, app := newWorld(t, nil), appInOneSession()
	w.observe(app.Trace(callCosting(1.5).With("runguard.limit.budget_usd", 1.0))...)
	w.observe(app.Trace(callCosting(0.01).With("runguard.limit.budget_usd", 4.0))...)
	assert.Equal(t, breaker.Open, w.breakerOf("s"))
}
