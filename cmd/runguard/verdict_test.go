package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	st "github.com/otel-runguard/runguard/internal/spantest"
)

// prose is the output without its line breaks.
func prose(got outcome) string { return strings.Join(strings.Fields(got.stdout), " ") }

func TestTheHeadlineNamesDetectorsThatAreTurnedOff(t *testing.T) {
	got := runReplay(looping(t, 2), "--config", `yaml:processors: {runguard: {detectors: {recursion: {action: ignore}},
  overrides: [{services: [shop], detectors: {tool_outage: {action: ignore}}}]}}`)
	assert.Contains(t, prose(got), "No trips in what could be seen. The config turns off recursion and tool_outage for shop.")
}

func TestASavingWithoutTokenCountsIsUnknown(t *testing.T) {
	chat := st.Chat(0, 0).With("gen_ai.usage.input_tokens", nil).With("gen_ai.usage.output_tokens", nil)
	spans := st.NewApp("shop", start).Trace(st.Agent("agent", st.Times(6, chat, st.Tool("search", "{}", "same"))).Session("s1"))
	got := prose(runReplay(jsonLines(t, spans...)))
	assert.Contains(t, got, "What stopping would have saved is unknown: 2 model calls")
	assert.NotContains(t, got, "$0.00")
}

func TestAPageIsReplacedEvenIfNothingWasJudged(t *testing.T) {
	inFolderWith(t, nil)
	runReplay(looping(t, 2), "--html", "page.html")
	got := runReplay(jsonLines(t, st.NewApp("web", start).Trace(st.Span("GET /"))...), "--html", "page.html")
	assert.Equal(t, statusNoGenAI, got.status)
	page, err := os.ReadFile("page.html")
	require.NoError(t, err)
	assert.Contains(t, string(page), "Nothing was judged")
	assert.NotContains(t, string(page), "No trips")
}

// costing is sessions that each make one call, at 5 cents times their number.
func costing(t *testing.T, service string, sessions int) string {
	return jsonLines(t, st.NewApp(service, start).Traces(sessions, func(i int) st.Node {
		return st.Agent("agent", st.Chat(1, 1).Costing(0.05*float64(i+1))).Session(fmt.Sprint(service, i))
	})...)
}

func TestTheOverrideForATightBudgetSpares99In100(t *testing.T) {
	const service = `R&D "${bot}"`
	runaway := st.NewApp(service, start.Add(time.Hour)).Trace(st.Agent("agent", st.Times(9, st.Chat(1, 1).Costing(50), st.Tool("search", "{}", "same"))).Session("runaway"))
	traces := costing(t, service, 300) + costing(t, "few", 102) + jsonLines(t, runaway...)
	got := runReplay(traces)
	assert.Contains(t, prose(got), "The $5.00 budget would stop 201 of the 300 sessions of "+service+" that show no loop (67%). $15.00 would spare")
	assert.NotContains(t, prose(got), "sessions of few")

	_, rest, _ := strings.Cut(got.stdout, "\n    overrides:")
	override, _, _ := strings.Cut(rest, "\n\n")
	inFolderWith(t, map[string]string{"config.yaml": "processors:\n  runguard:\n    overrides:" + override})
	stopped := map[string]bool{}
	for _, trip := range replayJSON(t, traces, "--config", "config.yaml").Trips {
		stopped[trip.SessionID] = true
	}
	assert.Equal(t, map[string]bool{"runaway": true, service + "299": true, "few99": true, "few100": true, "few101": true}, stopped)
}

func TestAPageOfALongerListIsNoAllClear(t *testing.T) {
	const partial = "only a part of a longer list"
	span, _, _ := strings.Cut(looping(t, 2), "\n")
	first := `{"next_cursor": "U3Bhbjox", "data": [` + span + "]}\n"
	assert.Contains(t, prose(runReplay(first)), partial)
	assert.NotContains(t, prose(runReplay(first+`{"next_cursor": null, "data": []}`)), partial)
}

func TestTheSavingIsSplitByDetectorAndByWhetherItIsStopped(t *testing.T) {
	loop := st.Agent("agent", st.Times(10, st.Chat(1, 1).Costing(0.1), st.Tool("search", "{}", "same"))).Session("loop")
	dear := st.Agent("agent", st.Chat(1, 1).Costing(6), st.Chat(1, 1).Costing(2)).Session("dear")
	got := prose(runReplay(jsonLines(t, st.NewApp("shop", start).Trace(loop, dear)...), "--config", "yaml:processors::runguard::detectors::budget::action: alert"))
	assert.Contains(t, got, "would have saved $2.60")
	assert.Contains(t, got, "would have stopped only $0.60 of it")
	assert.Contains(t, got, "the saving is: budget $2.00, tool_storm $0.60.")
}

func TestThePageMarksInvalidRepliesAndLinksTraces(t *testing.T) {
	const recording, key = "../../testdata/traces/pydantic-ai/cascade_diverging.jsonl", "yaml:processors::runguard::trace_url: "
	path := filepath.Join(t.TempDir(), "report.html")
	runReplay("", recording, "--html", path, "--config", key+"https://traces.test/{trace_id}?span={span_id}")
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Regexp(t, `href="https://traces.test/[0-9a-f]{32}\?span=[0-9a-f]{16}"`, string(page))
	var order string
	for _, step := range regexp.MustCompile(`<td>(model|validation)<`).FindAllSubmatch(page, -1) {
		order += string(step[1][:1])
	}
	assert.Equal(t, "mvmvmvmvm", order, "the first four replies are invalid, and the fifth is not")

	for _, wrong := range []string{"https://traces.test/", "javascript:alert(1)//{trace_id}", "traces.test/{trace_id}", "https://me:pw@traces.test/{trace_id}"} {
		assert.Contains(t, runReplay("", recording, "--config", key+wrong).stderr, "trace_url: must", wrong)
	}
}

func TestAWarningAndTheBlockThatFollowsAreBothTold(t *testing.T) {
	const config, spared = "yaml:processors::runguard::detectors::tool_storm::action: warn", "1 tripped session had only warnings or alerts"
	assert.Contains(t, prose(runReplay(looping(t, 5), "--config", config)), spared)
	got := prose(runReplay(looping(t, 10), "--config", config))
	assert.NotContains(t, got, spared)
	assert.Regexp(t, `tool_storm/repeat \(warn\): .* tool_storm/repeat \(block\): `, got)
}

func TestBudgetsSayWhatTheyWouldHaveRefusedInAnyOrderOfInput(t *testing.T) {
	const config = `yaml:processors: {runguard: {budgets: [{name: daily, by: [customer.id], period: day, limit_usd: 2, limits: {large: 9}},
  {name: teams, by: [team], period: month, limit_usd: 1}]}}`
	app := st.NewApp("shop", start)
	day := func() (spans st.Spans) {
		for _, customer := range []string{"acme", "large"} {
			spans = append(spans, app.Traces(5, func(int) st.Node { return st.Agent("agent", st.Chat(1, 1).Costing(1)).With("customer.id", customer) })...)
		}
		return spans
	}
	spans := day()
	app.Now = app.Now.Add(24 * time.Hour)
	spans = append(spans, day()...)

	got := prose(runReplay(jsonLines(t, spans...), "--config", config))
	assert.Contains(t, got, `No session tripped. 2 trips for period budgets. Budget "daily" would have refused 6 model calls, worth $6.00.`)
	assert.Contains(t, got, "acme daily 2026-01-02 $5.00 $2.00 2026-01-02 00:00:12 $3.00")
	assert.Contains(t, got, "No call had team, so this budget would refuse nothing.")
	assert.NotContains(t, got, "outage")

	const row = `{"name":"daily","key":"acme","period_start":"2026-01-01T00:00:00Z","spent_usd":5,"limit_usd":2,"refused_calls":3,"refused_usd":3}`
	assert.Contains(t, runReplay(jsonLines(t, spans...), "--config", config, "--format", "json").stdout, `"budget_name":"daily","budget_key":"acme"`)
	slices.Reverse(spans)
	assert.Contains(t, runReplay(jsonLines(t, spans.Batch()), "--config", config, "--format", "json").stdout, row)
}

func TestATimelineShowsTheEvidenceThatItsReasonNames(t *testing.T) {
	recursion, err := os.ReadFile("../../testdata/traces/pydantic-ai/recursion_still_running.jsonl")
	require.NoError(t, err)
	quoting := st.Agent("agent", st.Times(5, st.Chat(1, 1).Quoting("search", "{}", "same"))).Session("s")
	inFolderWith(t, nil)
	for _, test := range []struct {
		traces, row string
		rows        int
	}{
		{string(recursion), `(orchestrator|specialist), \d of \d</span>`, 7},
		{jsonLines(t, st.NewApp("shop", start).Trace(quoting)...), `"tool evidence".*search <span class="muted">from the messages`, 4},
	} {
		runReplay(test.traces, "--html", "page.html")
		page, err := os.ReadFile("page.html")
		require.NoError(t, err)
		assert.Len(t, regexp.MustCompile(test.row).FindAll(page, -1), test.rows)
	}
}

func TestACascadeOnAToolsArgumentsNamesTheTool(t *testing.T) {
	for _, framework := range []string{"openai-agents-otel", "google-adk"} {
		assert.Contains(t, prose(runReplay("", "../../testdata/recorded/"+framework+"/cascade.jsonl")), `The tool is "file_expense".`, framework)
	}
}
