package guard

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/policy"
	st "github.com/otel-runguard/runguard/internal/spantest"
)

func tripsUnder(t *testing.T, config string, traces []st.Node) ([]Trip, *policy.Set) {
	w := newWorld(t, func(c *Config, _ *Options) { *c = *configOf(t, config) })
	return w.observe(st.NewApp("app", epoch).Trace(traces...)...), w.guard.Policies()
}

func TestATripsOverrideSparesIt(t *testing.T) {
	read := func(i int) st.Node { return asking(st.Tool(fmt.Sprint("read", i), "{}", word(i))) }
	round := func(i int) st.Node { return st.Sequence(st.Each(4, read), read(100+i)) }
	poll := st.Sequence(st.Chat(9, 1).Costing(0.1).AsksForTool(), sameLookup.Lasting(time.Minute))
	nested := st.Agent("d", st.Chat(9, 1))
	for range 3 {
		nested = st.Agent("d", st.Delegate(nested))
	}
	for _, c := range []struct {
		traces    []st.Node
		detectors string
	}{
		{oneRun(st.Times(7, asking(sameLookup))), "{tool_storm: {tools: {search: {repeats: 8}}}}"},
		{oneRun(asking(st.Times(10, sameLookup))), "{tool_storm: {tools: {search: {repeats: 20}}}}"},
		{oneRun(st.Times(5, st.Each(2, read))), "{tool_storm: {tools: {read0: {repeats: 7}, read1: {repeats: 7}}}}"},
		{oneRun(askingEach(numbered(11, missingUser)...)), "{tool_storm: {tools: {user: {repeats: 12}}}}"},
		{oneRun(st.Each(11, noisySend)), "{no_progress: {replies: 12}}"},
		{oneRun(st.Each(5, round)), "{no_progress: {replies: 18}}"},
		{oneRun(st.Times(40, asking(st.Tool("click", "{}", "")))), "{no_progress: {replies: 12}}"},
		{oneRun(st.Times(16, poll)), "{no_progress: {max_wait_usd: 2.1}}"},
		{oneRun(st.Chat(9, 1), st.Times(4, st.Chat(9, 1).Retrying("a"))), "{validation_cascade: {failures: 6}}"},
		{[]st.Node{nested.Session("s")}, "{recursion: {max_depth: 8}}"},
		{oneRun(callCosting(6)), "{budget: {session_usd: 13}}"},
		{numbered(4, func(i int) st.Node { return st.Agent("a", asking(sameFailure)).Session(word(i)) }), "{tool_outage: {sessions: 8}}"},
	} {
		trips, policies := tripsUnder(t, "{}", c.traces)
		require.NotEmpty(t, trips, c.detectors)
		override := trips[0].Override(policies)
		assert.Equal(t, "overrides:\n  - services: [app]\n    detectors: "+c.detectors+"\n", override)
		left, policies := tripsUnder(t, override, c.traces)
		assert.Empty(t, tripKinds(left), override)
		assert.Empty(t, trips[0].Override(policies), "once it is in force")
	}
}

func TestAnOverrideFitsTheConfigThatIsInForce(t *testing.T) {
	storm := oneRun(st.Times(4, asking(sameLookup)))
	const search = "tool_storm: {tools: {search: {repeats: 8}}}"
	for _, c := range []struct {
		name, config string
		traces       []st.Node
		want         string
	}{
		{
			"a wildcard's settings are kept", `overrides: [{services: ["a*"], mode: observe, detectors: {budget: {session_usd: 9}}}]`, storm,
			"overrides:\n  - services: [app]\n    mode: observe\n    detectors: {budget: {session_usd: 9}, " + search + "}\n",
		},
		{
			"a service is listed once", `overrides: [{services: [app, b], detectors: {tool_storm: {tools: {search: {repeats: 4}}}}}]`, storm,
			"# Take the service out of the override that lists it now. Its settings are repeated here.\n" +
				"overrides:\n  - services: [app]\n    detectors: {" + search + "}\n",
		},
		{
			"a limit that can go no higher", `detectors: {tool_storm: {repeats: 150}}`, oneRun(st.Times(150, asking(sameLookup))),
			"overrides:\n  - services: [app]\n    detectors: {tool_storm: {action: alert}}\n",
		},
		{"the app's own limit", "{}", oneRun(callCosting(2).With("runguard.limit.budget_usd", 1.0)), ""},
		{"a period budget", `budgets: [{name: all, period: day, limit_usd: 1}]`, oneRun(callCosting(2)), ""},
		{
			"a tool in another service than its session", "{}",
			oneRun(st.Times(4, st.Chat(9, 1).AsksForTool().Session("s"), sameLookup.In("tools").Session("s"))),
			"overrides:\n  - services: [app]\n    detectors: {" + search + "}\n",
		},
	} {
		trips, policies := tripsUnder(t, c.config, c.traces)
		require.NotEmpty(t, trips, c.name)
		assert.Equal(t, c.want, trips[len(trips)-1].Override(policies), c.name)
	}
}
