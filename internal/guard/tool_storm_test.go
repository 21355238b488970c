package guard

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/otel-runguard/runguard/internal/detect"
	st "github.com/otel-runguard/runguard/internal/spantest"
)

// askingEach is one model reply for each call.
func askingEach(calls ...st.Node) st.Node {
	return st.Each(len(calls), func(i int) st.Node { return asking(calls[i]) })
}

// turns is n traces of session "s", each one run.
func turns(n int, steps func(i int) st.Node) []st.Node {
	return numbered(n, func(i int) st.Node { return st.Agent("worker", steps(i)).Session("s") })
}

func TestStormOfSuccessfulCalls(t *testing.T) {
	lookup := func(arguments string) st.Node { return st.Tool("search", arguments, "no results") }
	step := func(i int) st.Node { return st.Tool(fmt.Sprint("step", i), "{}", "3 rows") }
	rounds := func(n, size int) []st.Node { return oneRun(st.Times(n, askingEach(numbered(size, step)...))) }
	prompted := func(prompt string) st.Node {
		return st.Sequence(st.Chat(100, 10).Prompt(prompt).AsksForTool(), sameLookup)
	}
	repeat, cycle := blocks("repeat"), blocks("cycle")
	streamed := func(call st.Node) st.Node {
		return st.Parallel(st.Chat(9, 1).AsksForTool(), st.Sequence(st.Pause(time.Millisecond), call))
	}
	alone := func(c *detect.Config) { c.NoProgress.Action = detect.Ignore }
	patient := func(c *detect.Config) { c.ToolStorm.Tools = map[string]detect.ToolConfig{"search": {Repeats: 50}} }
	checkScenarios(t, []scenario{
		{name: "three in a row", traces: oneRun(st.Times(3, asking(sameLookup)))},
		{
			name: "four in a row", traces: oneRun(st.Times(4, asking(sameLookup))), want: repeat,
			reason: `Tool "search" was called 4 times in a row with the same arguments and the same result; the agent is not making progress.`,
		},
		{name: "a long loop is reported once", traces: oneRun(st.Times(60, asking(sameLookup))), want: repeat},
		{
			name: "key order, spacing, padding and volatile keys", want: repeat,
			traces: oneRun(askingEach(
				lookup(`{"q":"a","n":1}`), lookup(`{ "n": 1, "q": "a" }`), lookup(`{"q":" a ","n":1.0}`), lookup(`{"q":"a","n":1,"nonce":7}`),
			)),
		},
		{name: "paging", traces: oneRun(st.Each(30, func(i int) st.Node { return asking(lookup(fmt.Sprintf(`{"page": %d}`, i))) }))},
		{name: "polling that makes progress", traces: oneRun(st.Each(30, func(i int) st.Node { return asking(st.Tool("status", "{}", strings.Repeat("#", i+1))) }))},
		{name: "nine equal calls from one reply", traces: oneRun(asking(st.Times(9, sameLookup)))},
		{
			name: "ten from one reply", traces: oneRun(asking(st.Times(10, sameLookup, step(1), step(2)))), want: repeat,
			reason: `One model reply called tool "search" 10 times with the same arguments and the same result.`,
		},
		{name: "ten from one reply, late in a run", traces: oneRun(askingEach(numbered(25, step)...), asking(st.Times(10, sameLookup))), want: repeat},
		{name: "thirty from one reply, under a tool's own limit", settings: patient, traces: oneRun(asking(st.Times(30, sameLookup)))},
		{name: "wide replies that repeat", traces: oneRun(st.Times(4, asking(st.Times(9, sameLookup)))), want: repeat},
		{
			name: "streamed replies that end after their calls, late in a run", want: repeat,
			traces: oneRun(askingEach(numbered(25, step)...), st.Times(4, streamed(sameLookup))),
		},
		{name: "a flood in a first reply that is streamed", traces: oneRun(streamed(st.Times(10, sameLookup.Lasting(time.Millisecond)))), want: repeat},
		{name: "a sleep", traces: oneRun(st.Times(20, asking(sameLookup.Lasting(5*time.Second))))},
		{name: "a paced poll", traces: oneRun(st.Times(20, asking(sameLookup), st.Pause(5*time.Second)))},
		{name: "a poll and a sleep", traces: oneRun(st.Times(20, askingEach(sameLookup, step(1).Lasting(time.Minute))))},
		{name: "a paced poll known only from messages", traces: oneRun(st.Times(20, st.Chat(9, 1).Quoting("search", "{}", "none"), st.Pause(5*time.Second)))},
		{name: "a scheduled check", traces: turns(20, func(int) st.Node { return st.Sequence(st.Pause(time.Minute), prompted("check"), st.Chat(9, 1)) })},
		{name: "a slow model is no pause", traces: oneRun(st.Times(4, st.Chat(9, 1).AsksForTool().Lasting(time.Minute), sameLookup)), want: repeat},
		{
			name: "nor is a slow answer", want: repeat,
			traces: turns(4, func(int) st.Node { return st.Sequence(prompted("question"), st.Chat(9, 1).Lasting(time.Minute)) }),
		},
		{name: "nor a model that has no spans", traces: oneRun(st.Times(4, sameLookup, st.Pause(20*time.Second))), want: repeat},
		{
			name: "a history that the provider keeps", want: repeat,
			traces: oneRun(st.Each(5, func(i int) st.Node {
				return st.Chat(9, 1).Hearing(fmt.Sprint(i), "none").Calling(fmt.Sprint(i+1), "search", "{}")
			})),
		},
		{name: "no content", traces: oneRun(st.Times(30, asking(st.Tool("search", "", ""))))},
		{name: "redacted content", traces: oneRun(st.Times(30, asking(st.Tool("search", "[REDACTED]", "[REDACTED]"))))},
		{name: "one lookup a sub-agent", traces: oneRun(st.Times(8, st.Delegate(st.Agent("helper", asking(sameLookup)))))},
		{name: "one lookup a question", traces: turns(8, func(i int) st.Node { return prompted(fmt.Sprint("question ", i)) })},
		{name: "one prompt sent again and again", traces: turns(4, func(int) st.Node { return prompted("question") }), want: repeat},
		{name: "calls known only from messages", traces: oneRun(st.Chat(9, 1), st.Times(4, st.Chat(9, 1).Quoting("search", "{}", "none"))), want: repeat},
		{name: "an MCP call's three spans are one call", traces: oneRun(st.Times(3, asking(sameLookup.Over(sameLookup.Over(sameLookup)))))},
		{name: "two rounds of a cycle", traces: rounds(2, 2)},
		{name: "three rounds of two", traces: rounds(3, 2), want: cycle},
		{name: "three rounds of five", settings: alone, traces: rounds(3, 5), want: cycle},
		{name: "rounds of six", settings: alone, traces: rounds(5, 6)},
		{name: "under a tool's own limit", settings: patient, traces: oneRun(st.Times(49, asking(sameLookup)))},
		{name: "at a tool's own limit", settings: patient, traces: oneRun(st.Times(50, asking(sameLookup))), want: repeat},
		{
			name: "set to alert", settings: func(c *detect.Config) { c.ToolStorm.Action = detect.Alert },
			traces: oneRun(st.Times(9, asking(sameLookup))), want: []string{"repeat alert", "calls alert"},
		},
		{name: "ignored", settings: func(c *detect.Config) { c.ToolStorm.Action = detect.Ignore }, traces: oneRun(st.Times(9, asking(sameLookup)))},
	})
}

func TestStormOfFailingCalls(t *testing.T) {
	other := func(i int) st.Node { return st.Tool("read", fmt.Sprintf(`{"line": %d}`, i), "ok") }
	apart := func(between int) st.Node {
		return st.Each(4, func(i int) st.Node {
			return askingEach(append(numbered(between, func(j int) st.Node { return other(100*i + j) }), sameFailure)...)
		})
	}
	each := func(n int, call func(i int) st.Node) []st.Node { return oneRun(askingEach(numbered(n, call)...)) }
	failsWith := func(result string) []st.Node { return oneRun(st.Times(4, asking(st.Tool("fetch", "{}", result)))) }
	var words strings.Builder
	for i := range 40 {
		fmt.Fprint(&words, "word", i, " ")
	}
	recovered := st.Tool("fetch", `{"url": "https://example.com/a"}`, "hello")
	repeat := blocks("repeat")
	checkScenarios(t, []scenario{
		{name: "three", traces: oneRun(st.Times(3, asking(sameFailure)))},
		{
			name: "across runs, whatever the prompt", want: repeat,
			traces: turns(4, func(i int) st.Node { return st.Sequence(st.Chat(9, 1).Prompt(fmt.Sprint("try ", i)), sameFailure) }),
			reason: `Tool "fetch" failed 4 times in a row with the same arguments and the same error; fix the tool or stop the retries.`,
		},
		{name: "past the window", traces: oneRun(st.Times(8, asking(sameFailure), st.Pause(4*time.Minute)))},
		{name: "with other calls between", traces: oneRun(apart(5)), want: warns("failing")},
		{
			name: "and on after the warning", want: warnsThenBlocks("failing"),
			traces: oneRun(st.Each(7, func(i int) st.Node { return askingEach(other(i), sameFailure) })),
		},
		{
			name: "with nothing new between", want: blocks("failing"),
			traces: oneRun(askingEach(sameFailure, other(1), sameFailure, other(1), other(1), sameFailure, sameFailure)),
		},
		{name: "a slow failure is no pause", traces: oneRun(st.Times(4, asking(sameFailure.Lasting(time.Minute)))), want: repeat},
		{name: "an exit code", traces: failsWith(`{"exit_code": 1}`), want: repeat},
		{
			name: "searches that find nothing",
			traces: each(12, func(i int) st.Node {
				return st.Tool("sh", fmt.Sprintf(`{"grep": "name%d"}`, i), "").Failing("exit status 1")
			}),
		},
		{name: "further apart than twenty calls", traces: oneRun(apart(6))},
		{name: "a success clears them", traces: oneRun(askingEach(sameFailure, sameFailure, sameFailure, recovered, sameFailure, sameFailure))},
		{name: "an error as text", traces: failsWith("Error: no route"), want: repeat},
		{name: "an error as JSON", traces: failsWith(`{"error": true}`), want: repeat},
		{
			name: "nearly the same arguments", want: repeat,
			traces: each(4, func(i int) st.Node { return st.Tool("sql", fmt.Sprintf(`{"q": "%s v%d"}`, &words, i), "Error: syntax") }),
		},
		{
			name: "errors that differ in ids and times", want: repeat,
			traces: each(4, func(i int) st.Node {
				return sameFailure.Failing(fmt.Sprintf("request a0b7fa39-e2a6-4366-8c1d-6e5f7ff31ce%d failed at 2026-03-01T12:00:0%[1]dZ", i))
			}),
		},
		{name: "errors that change", traces: each(9, func(i int) st.Node { return sameFailure.Failing(fmt.Sprint(9-i, " tests fail")) })},
		{name: "one error for five arguments", traces: each(5, missingUser)},
		{name: "one error for six arguments", traces: each(6, missingUser), want: warns("same_error")},
		{name: "eight codes, and then one that works", traces: oneRun(askingEach(numbered(8, missingUser)...), asking(recovered)), want: warns("same_error")},
		{name: "one error for nine", traces: each(9, missingUser), want: warnsThenBlocks("same_error")},
		{
			name: "six that lack the same field", want: blocks("same_error"),
			traces: each(6, func(i int) st.Node {
				return st.Tool("file", fmt.Sprintf(`{"text": %q}`, word(i)), "Error: the property title is required")
			}),
		},
		{name: "one error for a batch from one reply", traces: oneRun(asking(numbered(12, missingUser)...))},
		{name: "no arguments recorded", traces: oneRun(st.Times(9, asking(st.Tool("fetch", "", "").Failing("503")))), want: alerts("repeat")},
		{name: "no error recorded either", traces: oneRun(st.Times(9, asking(st.Tool("fetch", "", "").Failing(""))))},
	})
}

func missingUser(i int) st.Node {
	return st.Tool("user", fmt.Sprintf(`{"name": "user%d"}`, i), fmt.Sprintf("Error: user%d not found", i))
}
