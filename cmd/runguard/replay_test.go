package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	st "github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/test/harness"
)

func TestRecordingsGiveTheirTripsAndTotals(t *testing.T) {
	for _, folder := range []string{"../../testdata/traces", "../../testdata/recorded"} {
		table, err := os.ReadFile(filepath.Join(folder, "expected.tsv"))
		require.NoError(t, err)
		for _, line := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
			row := strings.Split(line, "\t")
			t.Run(row[0], func(t *testing.T) {
				found := replayJSON(t, "", filepath.Join(folder, row[0]))
				detectors := map[string]bool{"none": len(found.Trips) == 0}
				for _, trip := range found.Trips {
					detectors[trip.Detector] = true
					assert.Contains(t, strings.Split(row[3], "|"), trip.Pattern)
					if row[1] != "-" {
						assert.Equal(t, row[1], trip.SessionID)
					}
				}
				maps.DeleteFunc(detectors, func(_ string, tripped bool) bool { return !tripped })
				assert.ElementsMatch(t, strings.Split(row[2], ","), slices.Collect(maps.Keys(detectors)))
				var input, output, calls int
				for _, s := range found.Sessions {
					input, output, calls = input+s.InputTokens, output+s.OutputTokens, calls+s.ModelCalls
				}
				totals := []string{strconv.Itoa(input), strconv.Itoa(output), strconv.Itoa(calls)}
				assert.Equal(t, row[4:7], totals)
			})
		}
	}
}

func TestTableSaysWhatTrippedAndWhatStoppingWouldHaveSaved(t *testing.T) {
	assert.Equal(t, outcome{stdout: `Replayed 1 session from 1 file: 10 model calls, 10 tool calls, $0.10 spent.
Recorded 2026-01-01 00:00:00 to 00:00:11 UTC.

1 trip, in 1 of 1 session. Stopping each at its first trip would have saved $0.0600, 60% of all spend.

Tripped sessions, by spend after the first trip
  SESSION  SERVICE  FIRST TRIP (UTC)      COST  AFTER TRIP
  s1       shop     2026-01-01 00:00:04  $0.10     $0.0600
    tool_storm/repeat (block): Tool "search" was called 4 times in a row with the same arguments and the same result;
      the agent is not making progress.
      # If this was a false alarm, add under the runguard processor:
      overrides:
        - services: [shop]
          detectors: {tool_storm: {tools: {search: {repeats: 11}}}}

Costliest sessions
  SESSION  SERVICE  TURNS  MODEL CALLS  TOOL CALLS   COST  TRIPS
  s1       shop         1           10          10  $0.10      1
`}, runReplay(looping(t, 10)))
}

func TestJSONKeepsItsKeys(t *testing.T) {
	spans := st.NewApp("shop", start).Trace(st.Agent("agent", st.Chat(100, 10).Prompt("Go.").AsksForTool().Costing(6), st.Tool("search", "", ""), st.Chat(50, 5).Costing(1)).Session("s1"))
	assert.JSONEq(t, `{
		"summary": {"sessions": 1, "tripped_sessions": 1, "trips": 1, "cost_usd": 7, "cost_after_trip_usd": 1, "unjudged_usd": 7},
		"spend": [{"day": "2026-01-01", "service": "shop", "model": "test-model", "agent": "agent", "cost_usd": 7, "guessed_usd": 0,
			"model_calls": 2, "input_tokens": 150, "cached_tokens": 0, "output_tokens": 15}],
		"sessions": [{"id": "s1", "service": "shop", "turns": 1, "model_calls": 2, "tool_calls": 1, "input_tokens": 150, "output_tokens": 15,
			"cost_usd": 7, "trips": 1, "cost_after_trip_usd": 1}],
		"trips": [{"detector": "budget", "pattern": "session", "action": "block", "session_id": "s1", "service": "shop",
			"reason": "The session has spent $6.00, and its budget is $5.00; stop it, or reset it if the work is wanted.",
			"observed": 6, "threshold": 5, "time": "2026-01-01T00:00:01.002Z",
			"trace_id": "`+spans.At(0).TraceID().String()+`", "span_id": "`+spans.At(0).SpanID().String()+`", "cost_after_trip_usd": 1,
			"override": "overrides:\n  - services: [shop]\n    detectors: {budget: {session_usd: 13}}\n"}],
		"unseen": [{"kind": "content", "count": 1, "cost_usd": 7, "names": ["shop"], "detectors": ["no_progress", "tool_storm"],
			"fixes": ["Turn on content capture: see the instrumentation's docs. Many have OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT, which some want true and others SPAN_ONLY."]}],
		"problems": []
	}`, runReplay(jsonLines(t, spans.Batch()), "--format", "json").stdout)
}

func TestWhatCouldNotBeSeenComesWithItsFix(t *testing.T) {
	got := runReplay(jsonLines(t, st.NewApp("shop", start).Trace(st.Agent("agent", st.Chat(900, 100), st.Tool("search", "", "")))...))
	text := strings.Join(strings.Fields(got.stdout), " ")
	for _, words := range []string{
		"No trips in what could be seen.", "The spans of shop lack something, which limits budget, cost_drift, no_progress, tool_storm and validation_cascade.",
		"Tool calls have no arguments, so they cannot be compared (1 span of shop, with 100% of the spend).", "content capture", "name no session", "session.keys",
		"Unpriced models: 1 model call (test-model)", "$0.0030 of the spend is a guess", "pricing.models",
	} {
		assert.Contains(t, text, words)
	}
}

func TestAWellRecordedSessionHidesNoOthersBlindSpot(t *testing.T) {
	storm, healthy := harness.Recording(t, "traces/openai-otel/storm.jsonl"), harness.Recording(t, "traces/langchain-openinference/healthy.jsonl")
	for _, request := range append(storm, healthy...) {
		for _, group := range request.ResourceSpans().All() {
			group.Resource().Attributes().PutStr("service.name", "shop")
		}
	}
	unseen, seen := replayJSON(t, jsonLines(t, storm...)).Summary.Cost, replayJSON(t, jsonLines(t, healthy...)).Summary.Cost
	both := jsonLines(t, append(healthy, storm...)...)
	assert.InDelta(t, unseen, replayJSON(t, both).Summary.Unjudged, 1e-9)
	text := strings.Join(strings.Fields(runReplay(both).stdout), " ")
	for _, words := range []string{
		"No trips in what could be seen.", fmt.Sprintf("A loop would go unseen in %.0f%% of the spend.", 100*unseen/(unseen+seen)),
		"@opentelemetry/instrumentation-openai: This instrumentation puts content only in log events",
	} {
		assert.Contains(t, text, words)
	}
}

func TestExitStatusAndMessages(t *testing.T) {
	healthy, runaway := looping(t, 2), looping(t, 5)
	first, rest, _ := strings.Cut(runaway, "\n")
	inFolderWith(t, map[string]string{
		"healthy.jsonl": healthy, "runaway.jsonl": runaway, "broken.jsonl": first + "\n" + first[:50] + "\n" + rest,
		"plain.jsonl": jsonLines(t, st.NewApp("web", start).Trace(st.Span("GET /"))...), "empty.jsonl": "",
		"other.json": `{"a": 1}`, "runs.json": `{"run_type": "llm"}`, "metrics.jsonl": `{"resourceMetrics": [{}]}`,
		"day/healthy.jsonl": healthy, "day/README.md": "# Traces", "day/metrics.jsonl": `{"resourceMetrics": [{}]}`,
		"export/healthy.jsonl": healthy, "export/other.json": `{"a": 1}`, "nothing/.keep": "",
		"packed/healthy.jsonl": healthy, "packed/monday.bz2": "damaged", "zipped/healthy.jsonl": healthy, "zipped/monday": "PK\x03\x04",
	})
	for arguments, want := range map[string]outcome{
		"runaway.jsonl":                      {statusOK, "1 trip", ""},
		"--fail-on-trip runaway.jsonl":       {statusTripped, "1 trip", ""},
		"--fail-on-trip healthy.jsonl":       {statusOK, "No trips.", ""},
		"--fail-on-trip broken.jsonl":        {statusUnreadable, "1 trip", "broken.jsonl: line 2: it is cut short"},
		"other.json":                         {statusUnreadable, "", "other.json is in no format"},
		"other.json healthy.jsonl":           {statusUnreadable, "No trips in the part of the input that could be read.", "with the file exporter"},
		"metrics.jsonl":                      {statusUnreadable, "", "it holds only metrics"},
		"plain.jsonl":                        {statusNoGenAI, "", "no GenAI spans in plain.jsonl"},
		"--format json plain.jsonl":          {statusNoGenAI, "", "nothing was judged"},
		"plain.jsonl healthy.jsonl":          {statusOK, "No trips.", "no GenAI spans in plain.jsonl"},
		"empty.jsonl":                        {statusNoGenAI, "", "no spans in empty.jsonl"},
		"day":                                {statusOK, "from 1 file", "skipped, as not traces: day/README.md, day/metrics.jsonl"},
		"export":                             {statusUnreadable, "from 1 file", "export/other.json is in no format"},
		"runs.json":                          {statusUnreadable, "", "it looks like a LangSmith export"},
		"--fail-on-trip packed":              {statusUnreadable, "could be read", "packed/monday.bz2"},
		"--fail-on-trip zipped":              {statusUnreadable, "could be read", "a zip archive"},
		"nothing":                            {statusFailed, "", "there are no files in nothing"},
		"missing.jsonl":                      {statusFailed, "", "cannot read missing.jsonl: no such file"},
		"--format xml healthy.jsonl":         {statusFailed, "", "--format must be table or json"},
		"--top 0 healthy.jsonl":              {statusFailed, "", "--top must be at least 1"},
		"--frobnicate":                       {statusFailed, "", "see runguard replay --help"},
		"--html new/page.html healthy.jsonl": {statusOK, "No trips.", "wrote new/page.html"},
		"--html empty.jsonl/a healthy.jsonl": {statusFailed, "", "not a directory"},
		"--html runaway.jsonl broken.jsonl":  {statusFailed, "", "runaway.jsonl exists and is not an HTML file"},
	} {
		t.Run(arguments, func(t *testing.T) {
			got := runReplay("", strings.Fields(arguments)...)
			assert.Equal(t, want.status, got.status)
			for _, stream := range [][2]string{{got.stdout, want.stdout}, {got.stderr, want.stderr}} {
				assert.Contains(t, stream[0], stream[1])
				assert.Equal(t, stream[1] == "", stream[0] == "", stream[0])
			}
		})
	}
}

func TestASessionSplitOverFilesAndStandardInputIsOneSession(t *testing.T) {
	whole := looping(t, 6)
	var parts [3]string
	for i, line := range slices.Collect(strings.Lines(whole)) {
		parts[i%3] += line
	}
	inFolderWith(t, map[string]string{"a": parts[2], "b": parts[0]})
	assert.Equal(t, runReplay(whole, "--format", "json"), runReplay(parts[1], "--format", "json", "a", "-", "b"))
}

func TestNoOutputHoldsContent(t *testing.T) {
	inFolderWith(t, nil)
	for _, format := range []string{"table", "json"} {
		got := runReplay(looping(t, 5)+`{"resourceSpans": [{"resource": "private"}]}`, "--format", format, "--html", "page.html")
		page, err := os.ReadFile("page.html")
		require.NoError(t, err)
		assert.Contains(t, string(page), "search")
		assert.NotContains(t, got.stdout+got.stderr+string(page), "private")
	}
}

func TestNamesCannotSteerATerminal(t *testing.T) {
	const name = "\x1b[2J\x1b]0;title\a\r\u009b31m\u202e"
	chat := st.Chat(100, 10).With("gen_ai.request.model", name)
	spans := st.NewApp(name, start).Trace(st.Agent(name, st.Times(5, chat, st.Tool(name, "{}", "same"))).Session(name))
	inFolderWith(t, map[string]string{name: jsonLines(t, spans...) + "broken"})
	for _, format := range []string{"table", "json"} {
		got := runReplay("", "--format", format, name)
		assert.Contains(t, got.stdout, "title")
		assert.Contains(t, got.stderr, "title")
		assert.False(t, strings.ContainsFunc(got.stdout+got.stderr, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }), "%q", got)
	}
}

func TestASavingAtGuessedPricesSaysSo(t *testing.T) {
	spans := st.NewApp("shop", start).Trace(st.Agent("agent", st.Chat(1, 1).Costing(9), st.Chat(1_000_000, 0)).Session("s1"))
	assert.Contains(t, strings.Join(strings.Fields(runReplay(jsonLines(t, spans...)).stdout), " "),
		"would have saved ~$3.00, 25% of all spend. Of that saving, 100% is a guess.")
}

func TestSpansInAFormatThatIsNotReadAreNamed(t *testing.T) {
	got := runReplay(jsonLines(t, st.NewApp("shop", start).Trace(st.Span("ask").With("mlflow.spanType", `"CHAT_MODEL"`))...))
	assert.Equal(t, statusNoGenAI, got.status)
	assert.Contains(t, strings.Join(strings.Fields(got.stdout+got.stderr), " "), "in a format that RunGuard does not read (1 span of shop)")
}
