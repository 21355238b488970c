package guard

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
	st "github.com/otel-runguard/runguard/internal/spantest"
)

// retries is a first reply, and a retry for each set of one-letter fields that the reply before got wrong.
func retries(sets ...string) st.Node {
	return st.Sequence(st.Chat(100, 10), st.Each(len(sets), func(i int) st.Node {
		return st.Chat(100, 10).Retrying(strings.Split(sets[i], "")...)
	}))
}

// reportedFailure is a reply, and the Python client's word that it failed validation.
func reportedFailure(fields ...any) st.Node {
	return st.Sequence(st.Chat(100, 10), st.Span("runguard.validation").With("runguard.validation.fields", fields))
}

func TestValidationCascade(t *testing.T) {
	dying := func(agent string) st.Node {
		return st.Agent(agent, st.Times(2, reportedFailure("a"))).Failing("out of retries").Session("s")
	}
	healthy := st.Agent("worker", st.Chat(100, 10)).Session("s")
	stuck := blocks("stuck")
	checkScenarios(t, []scenario{
		{name: "two failures", traces: oneRun(retries("a", "a"))},
		{name: "the same field", traces: oneRun(retries("ab", "ac", "ad")), want: stuck},
		{
			name: "reported by the client", traces: []st.Node{st.Span("job", st.Times(3, reportedFailure("a")))}, want: stuck,
			reason: `An agent failed validation 3 times in a row without progress, always on "a"; check the schema against the prompt.`,
		},
		{name: "changing fields", traces: oneRun(retries("a", "b", "c")), want: blocks("diverging")},
		{name: "converging", traces: oneRun(retries("abcde", "abcd", "abc", "ab", "a"))},
		{name: "slow progress", traces: oneRun(retries("abc", "abc", "ab", "ab", "a", "a"))},
		{name: "progress that stalls", traces: oneRun(retries("abc", "a", "a", "a")), want: stuck},
		{name: "better than the last but not the best", traces: oneRun(retries("a", "abc", "ab")), want: stuck},
		{name: "a good reply between", traces: oneRun(retries("a", "a"), retries("a", "a"))},
		{name: "a report and the message that repeats it", traces: oneRun(reportedFailure("a"), st.Chat(9, 1).Retrying("a"), st.Chat(9, 1).Retrying("a"))},
		{name: "sub-agents that each fail twice", traces: oneRun(st.Times(4, st.Delegate(st.Agent("helper", retries("a", "a")))))},
		{name: "into the next run after a death", traces: []st.Node{dying("worker"), dying("worker")}, want: stuck},
		{name: "not into another agent's run", traces: []st.Node{dying("worker"), dying("other")}},
		{name: "not past a run that ended well", traces: []st.Node{dying("worker"), healthy, dying("worker")}},
		{name: "a higher setting", settings: func(c *detect.Config) { c.ValidationCascade.Failures = 5 }, traces: oneRun(retries("a", "a", "a", "a"))},
	})
}

func TestRunThatEndsWellClosesTheBreakerThatItOpened(t *testing.T) {
	run := st.Agent("worker", retries("a", "a", "a"))
	for want, run := range map[breaker.State]st.Node{breaker.Closed: run, breaker.Open: run.Failing("out of retries")} {
		w, spans := newWorld(t, nil), appInOneSession().Trace(run)
		require.Len(t, w.observe(spans[:len(spans)-1]...), 1)
		assert.Equal(t, breaker.Open, w.breakerOf("s"))
		assert.Empty(t, w.observe(spans[len(spans)-1]))
		assert.Equal(t, want, w.breakerOf("s"))
	}
}
