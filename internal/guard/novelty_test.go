package guard

import (
	"fmt"
	"strings"
	"testing"
	"time"

	st "github.com/otel-runguard/runguard/internal/spantest"
)

// sentence has n words, and shares none with one that starts n further on.
func sentence(from, n int) string {
	words := make([]string, n)
	for i := range words {
		words[i] = word(from + i)
	}
	return strings.Join(words, " ") + "."
}

func TestANewCallAmongRepeatsDoesNotRestartTheCount(t *testing.T) {
	// round rereads some files, and then makes a new edit.
	round := func(files int) func(int) st.Node {
		return func(i int) st.Node {
			read := func(j int) st.Node { return asking(st.Tool("read", fmt.Sprintf(`{"file": %d}`, j), word(j))) }
			return st.Sequence(st.Each(files, read), asking(st.Tool("edit", fmt.Sprintf(`{"to": %q}`, word(i)), "Edited.")))
		}
	}
	paced := func(i int) st.Node { return st.Sequence(round(4)(i), st.Pause(5*time.Second)) }
	checkScenarios(t, []scenario{
		{name: "two rereads before each edit", traces: oneRun(st.Each(30, round(2)))},
		{name: "four, for a short while", traces: oneRun(st.Each(3, round(4)))},
		{
			name: "four, on and on", traces: oneRun(st.Each(10, round(4))), want: warnsThenBlocks("calls"),
			reason: `9 of the last 12 replies only repeated earlier tool calls with the same results, last of "read"; the agent is not making progress.`,
		},
		{name: "with pauses", traces: oneRun(st.Each(10, paced))},
		{
			name: "one reply a turn", want: warnsThenBlocks("calls"),
			traces: turns(30, func(i int) st.Node {
				if i%5 == 4 {
					return round(0)(i)
				}
				return noisySend(i)
			}),
		},
	})
}

func TestCallsWhoseResultsAreNotRecordedOnlyWarn(t *testing.T) {
	act := func(x int) st.Node { return st.Tool("computer", fmt.Sprintf(`{"click": [%d, 40]}`, x), "") }
	stuck := func(i int) st.Node {
		if i%7 == 6 {
			return asking(act(100 + i))
		}
		return asking(act(i % 3))
	}
	screenshot := st.Chat(9, 1).Prompt("[REDACTED]").AsksForTool()
	checkScenarios(t, []scenario{
		{name: "twenty-three repeats", traces: oneRun(st.Times(25, asking(act(1))))},
		{
			name: "twenty-four", traces: oneRun(st.Times(26, asking(act(1)))), want: warns("unrecorded"),
			reason: `24 of the last 30 replies repeated earlier tool calls, last of "computer"; their results are not recorded, so the agent may be stuck or may not.`,
		},
		{name: "with a new one now and then", traces: oneRun(st.Each(100, stuck)), want: warns("unrecorded")},
		{name: "one a turn", traces: turns(60, stuck), want: warns("unrecorded")},
		{name: "on a slow screen", traces: oneRun(st.Times(40, asking(act(1).Lasting(10*time.Second)))), want: warns("unrecorded")},
		{
			name: "a screen that comes as a message", want: warns("unrecorded"),
			traces: oneRun(st.Each(40, func(i int) st.Node { return st.Sequence(screenshot, st.Tool("press", "{}", fmt.Sprint(i, "ms"))) })),
		},
		{name: "a form that is filled in", traces: oneRun(st.Each(40, func(i int) st.Node { return askingEach(act(0), act(1), act(10+i)) }))},
		{name: "a paced poll", traces: oneRun(st.Times(60, asking(act(1)), st.Pause(5*time.Second)))},
		{name: "a sleep", traces: oneRun(st.Times(60, asking(act(1).Lasting(30*time.Second))))},
	})
}

func TestAnInputThatWrapsAnEarlierReplyIsNotNew(t *testing.T) {
	reworded := func(words int) func(int) string {
		return func(i int) string { return strings.Repeat(sentence(0, 60), words/60) + " " + word(1000+i) }
	}
	// chain gives each reply to the next call.
	chain := func(wrap func(i int, reply string) string, reply func(i int) string) func(int) st.Node {
		return func(i int) st.Node { return answering(wrap(i, reply(i-1)), reply(i)) }
	}
	summarise := func(_ int, reply string) string { return "So far:\n<summary>" + reply + "</summary>\nSummarise that." }
	named := func(i int, reply string) string { return []string{"Ann", "Bob"}[i%2] + " says: " + reply }
	commented := func(i int, reply string) string { return "> " + reply + "\n" + sentence(2000+3*i, 3) }
	draft := func(i int) string { return sentence(30*(i+1), 60) }
	checkScenarios(t, []scenario{
		{name: "a summary of a summary", traces: oneRun(st.Each(14, chain(summarise, reworded(60)))), want: warnsThenBlocks("text")},
		{name: "a long one, in turns", traces: turns(14, chain(summarise, reworded(1200))), want: warnsThenBlocks("text")},
		{name: "two agents", traces: turns(16, chain(named, reworded(60))), want: warnsThenBlocks("text")},
		{name: "a draft that changes", traces: turns(30, chain(summarise, draft))},
		{name: "a person who quotes and adds a few words", traces: turns(30, chain(commented, reworded(60)))},
		{name: "a judge of the session's own drafts", traces: turns(24, func(i int) st.Node {
			if i < 12 {
				return answering("Write one.", draft(i))
			}
			return answering("Grade this: "+draft(i-12), "Good.")
		})},
		{name: "a judge who sees each pair both ways round", traces: turns(24, func(i int) st.Node {
			if i < 12 {
				return answering(word(i)+" or "+word(50+i)+"?", "They are even.")
			}
			return answering(word(38+i)+" or "+word(i-12)+"?", "They are even.")
		})},
	})
}

func TestAnIDThatThePageJustGaveIsNotNew(t *testing.T) {
	click := func(seen st.Node, ref, result string) st.Node {
		arguments := fmt.Sprintf(`{"ref": %q}`, ref)
		return st.Sequence(seen.Calling("call", "click", arguments), st.Tool("click", arguments, result))
	}
	ref := func(i int) string { return fmt.Sprint("e", 7+13*i) }
	page := func(text string, i int) string {
		return fmt.Sprintf("%s link Home [s%d] button Send [%s]", text, i, ref(i))
	}
	shown := func(page string) st.Node { return st.Chat(9, 1).Prompt(page) }
	returned := func(page string) st.Node { return st.Chat(9, 1).Hearing("call", page) }
	same := sentence(0, 20)
	var list strings.Builder
	for i := range 14 {
		fmt.Fprintf(&list, "checkbox [%s] ", ref(i))
	}
	steps := func(step func(i int) st.Node) []st.Node { return oneRun(st.Each(14, step)) }
	checkScenarios(t, []scenario{
		{name: "a dead button", traces: steps(func(i int) st.Node { return click(shown(page(same, i)), ref(i), "ok") }), want: warns("near")},
		{
			name: "whose result is the page", want: warns("near"),
			traces: steps(func(i int) st.Node { return click(returned(page(same, i)), ref(i), page(same, i+1)) }),
		},
		{
			name: "with a snapshot between", want: warns("near"),
			traces: steps(func(i int) st.Node {
				return st.Sequence(asking(st.Tool("snapshot", "{}", page(same, i))), click(returned(page(same, i)), ref(i), "Clicked."))
			}),
		},
		{name: "a page that moves on", traces: steps(func(i int) st.Node { return click(shown(page(sentence(i, 20), i)), ref(i), "ok") })},
		{name: "one box after another", traces: steps(func(i int) st.Node { return click(shown(list.String()), ref(i), "ok") })},
		{name: "ids that the page did not give", traces: steps(func(i int) st.Node { return click(shown(page(same, i)), ref(100+i), "ok") })},
		{name: "a queue whose items each have something new", traces: steps(func(i int) st.Node {
			return st.Sequence(asking(st.Tool("next", "{}", page(same, i))), click(returned(page(same, i)), ref(i), word(i)))
		})},
	})
}
