package guard

import (
	"fmt"
	"testing"
	"time"

	"github.com/otel-runguard/runguard/internal/detect"
	st "github.com/otel-runguard/runguard/internal/spantest"
)

func TestAPollThatIsToldToWaitIsWaiting(t *testing.T) {
	status := func(result string) st.Node { return st.Tool("status", `{"job": "a"}`, result) }
	running := status(`{"state": "running"}`)
	costing := func(usd float64, call st.Node) st.Node {
		return st.Sequence(st.Chat(9, 1).Costing(usd).AsksForTool(), call)
	}
	rising := func(i int) st.Node { return costing(0.02, status(fmt.Sprint("In progress: ", i, "%"))) }
	worker := func(i int) st.Node { return st.Tool("status", fmt.Sprintf(`{"job": %d}`, i), "queued") }
	checkScenarios(t, []scenario{
		{name: "with no pause", traces: oneRun(st.Times(45, costing(0.02, running)))},
		{name: "until it has cost too much", traces: oneRun(st.Times(60, costing(0.02, running))), want: warnsThenBlocks("waiting")},
		{name: "workers in waves", traces: oneRun(st.Times(20, asking(numbered(3, worker)...)))},
		{name: "in turn with a log that stays the same", traces: oneRun(st.Times(20, askingEach(running, sameLookup)))},
		{name: "one check a turn", traces: turns(20, func(int) st.Node { return st.Sequence(asking(running), answering("Is it done?", "Not yet.")) })},
		{name: "known only from messages", traces: oneRun(st.Times(20, st.Chat(9, 1).Quoting("status", "{}", "Still pending.").AsksForTool()))},
		{name: "with a number that rises", traces: oneRun(st.Each(45, rising))},
		{name: "which is never blocked", traces: oneRun(st.Each(90, rising)), want: warns("waiting")},
		{name: "ten in one reply", traces: oneRun(asking(st.Times(10, running))), want: blocks("repeat")},
		{name: "a job that has ended", traces: oneRun(st.Times(4, asking(status(`{"state": "stopped", "running": false}`)))), want: blocks("repeat")},
		{name: "an empty queue", traces: oneRun(st.Times(4, asking(status("No jobs are pending.")))), want: blocks("repeat")},
		{name: "a failure", traces: oneRun(st.Times(4, asking(status("Error: already running")))), want: blocks("repeat")},
	})
}

func TestARepeatThatOnlySaysOKWarnsFirst(t *testing.T) {
	scroll := func(result string) st.Node {
		return asking(st.Tool("scroll", `{"by": "page"}`, "").With("gen_ai.tool.call.result", result))
	}
	press := asking(st.Tool("press", `{"key": "Tab"}`, `{"success": true}`))
	checkScenarios(t, []scenario{
		{name: "four scrolls", traces: oneRun(st.Times(4, scroll("ok"))), want: warns("repeat")},
		{name: "six with empty results", traces: oneRun(st.Times(6, scroll(""))), want: warns("repeat")},
		{name: "seven", traces: oneRun(st.Times(7, scroll("Scrolled down."))), want: warnsThenBlocks("repeat")},
		{name: "a cycle", traces: oneRun(st.Times(3, scroll("ok"), press)), want: warns("cycle")},
		{name: "a cycle with a real result in it", traces: oneRun(st.Times(3, scroll("ok"), asking(sameLookup))), want: blocks("cycle")},
		{name: "nothing found", traces: oneRun(st.Times(4, scroll("Nothing found"))), want: blocks("repeat")},
		{
			name: "under an app's own limit", settings: func(c *detect.Config) { c.ToolStorm.Repeats = 2 },
			traces: oneRun(st.Times(5, scroll("ok"))), want: warnsThenBlocks("repeat"),
		},
	})
}

func TestAnAgentThatIsHandedItsOwnReplyIsNotWaiting(t *testing.T) {
	lines := []string{"Thank you.", "You are welcome.", "Glad to help."}
	slowly := func(exchange func(i int) st.Node) []st.Node {
		return turns(20, func(i int) st.Node { return st.Sequence(st.Pause(10*time.Second), exchange(i)) })
	}
	checkScenarios(t, []scenario{
		{name: "an echo", traces: slowly(func(i int) st.Node { return answering(lines[i%3], lines[(i+1)%3]) }), want: warnsThenBlocks("text")},
		{name: "a person who says what the agent does", traces: slowly(func(int) st.Node { return answering("OK", "OK") })},
		{name: "a check that is told its last result", traces: slowly(func(i int) st.Node { return answering("Last time: "+lines[i%3], lines[(i+1)%3]) })},
	})
}
