//go:build integration

package integration

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	st "github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/test/harness"
)

var replayStart = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func replayCommand(t *testing.T, arguments ...string) *exec.Cmd {
	t.Helper()
	return exec.Command(harness.Require(t, harness.Path("bin", "runguard"), "make cli"), append([]string{"replay"}, arguments...)...)
}

// replayInBrowser opens the page for these paths, of which "-" stands for the requests.
func replayInBrowser(t *testing.T, requests []ptrace.Traces, paths ...string) *harness.Browser {
	t.Helper()
	var lines strings.Builder
	for _, request := range requests {
		line, err := (&ptrace.JSONMarshaler{}).MarshalTraces(request)
		require.NoError(t, err)
		fmt.Fprintf(&lines, "%s\n", line)
	}
	page := filepath.Join(t.TempDir(), "page.html")
	command := replayCommand(t, append(paths, "--html", page)...)
	command.Stdin = strings.NewReader(lines.String())
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
	browser := harness.StartBrowser(t)
	browser.Open("file://" + page)
	return browser
}

func replayFilter(browser *harness.Browser, text string) {
	harness.Evaluate[any](browser, `document.getElementById("filter").select(); 0`)
	harness.InBrowser(browser, chromedp.SendKeys(chromedp.CSS("#filter"), text))
}

const (
	replayTripped = "#tripped .listed > tbody > tr > td.id"
	replayListed  = "#sessions td.id"
)

func TestReplayPageShowsEachRunawayWithItsEvidence(t *testing.T) {
	browser := replayInBrowser(t, nil, harness.Path("testdata/traces/pydantic-ai"))
	pageFits(t, browser, "report")
	assert.Contains(t, browser.Text(".verdict"), "would have saved $")
	assert.Zero(t, harness.Evaluate[int](browser, `performance.getEntriesByType("resource").length`), "the page loads nothing")

	browser.Click(`button[value="tool_storm/cycle"]`)
	assert.Equal(t, []string{"storm_cycle-1"}, pageShown(browser, replayTripped))
	assert.Equal(t, []string{"storm_cycle-1"}, pageShown(browser, replayListed))

	browser.Click(`button[value="tool_outage/across_sessions"]`)
	assert.Contains(t, browser.Text("#outages"), "storm-queue")
	browser.Click("#outages summary")
	harness.Await(t, "the outage's calls", func() bool { return len(pageShown(browser, "#outages details a")) == 4 })
	browser.Click("#outages details a")
	pageAwait(t, browser, "#filtered", "Showing one session")
	assert.Len(t, pageShown(browser, replayListed), 1)

	replayFilter(browser, "STORM_IN_ONE")
	require.Equal(t, []string{"storm_in_one_run-1"}, pageShown(browser, replayTripped))
	require.Empty(t, pageShown(browser, ".evidence"), "the story is closed")
	browser.Click("#sessions tbody:not([hidden]) a")
	pageAwait(t, browser, "#filtered", "Showing one session")
	assert.Len(t, pageShown(browser, ".tool.evidence"), 4)
	assert.Equal(t, []string{"Cost per model call"}, pageShown(browser, "figcaption b"))
	browser.Click("#tripped tbody:not([hidden]) figcaption input")
	assert.Regexp(t, `^model call 1: \$0\.\d+\n`, pageText(browser, ".chart li"))

	harness.Evaluate[any](browser, `document.querySelectorAll("details").forEach((story) => story.open = true); 0`)
	harness.Await(t, "every story to be built", func() bool { return harness.Evaluate[bool](browser, `!document.querySelector("noscript")`) })
	assert.Empty(t, harness.Evaluate[[]string](browser,
		`[...document.querySelectorAll("#tripped [data-key]:not(:has(.evidence):has(.trip):has(.chart))")].map((e) => e.dataset.key)`))
	browser.Click("#filtered a")
	pageFits(t, browser, "report opened")
}

func TestReplayPageShowsOneRunaway(t *testing.T) {
	browser := replayInBrowser(t, nil, harness.Path("testdata/traces/pydantic-ai/drift_growing_payloads.jsonl"))
	assert.Len(t, pageShown(browser, ".chart li.marked"), 3)
	assert.Contains(t, browser.Text(".legend"), "evidence")
	if *pageImages != "" {
		browser.Emulate("screen", 1200, 1000)
		browser.Screenshot(filepath.Join(*pageImages, "report.png"))
	}
}

func TestReplayPageSortsFiltersAndLinksById(t *testing.T) {
	spans := st.NewApp("shop", replayStart).Traces(12, func(i int) st.Node {
		calls := st.Each(10, func(n int) st.Node {
			return st.Sequence(st.Chat(1, 1).Costing(0.01*float64(i)), st.Tool(fmt.Sprint("tool-", i), fmt.Sprint(n), "ok"))
		})
		return st.Agent("agent", calls).Session(fmt.Sprint("case #", i))
	})
	browser := replayInBrowser(t, spans, "-")
	assert.Equal(t, "case #11", pageShown(browser, replayListed)[0])
	browser.Click("#sessions th.id button")
	assert.Equal(t, []string{"case #0", "case #1", "case #2"}, pageShown(browser, replayListed)[:3])
	browser.Click("#sessions th:nth-child(7) button")
	assert.Equal(t, []string{"case #11", "case #10", "case #9"}, pageShown(browser, replayListed)[:3])

	replayFilter(browser, "shop1")
	assert.Empty(t, pageShown(browser, replayListed), "no match spans two cells")
	assert.Contains(t, browser.Text("#filtered"), "Nothing on this page matches")
	replayFilter(browser, spans.At(0).TraceID().String())
	assert.Equal(t, []string{"case #0"}, pageShown(browser, replayListed))
	replayFilter(browser, "tool-7")
	harness.InBrowser(browser, chromedp.Reload())
	assert.Equal(t, []string{"case #7"}, pageShown(browser, replayListed), "the address holds the filter")

	rerun := replayInBrowser(t, spans[:len(spans)/2], "-")
	page := harness.Evaluate[string](rerun, "location.href")
	for address, want := range map[string]string{"#id=case+%231": "case #1", "#id=case+%2311": ""} {
		rerun.Open("about:blank")
		rerun.Open(page + address)
		assert.Equal(t, want, pageText(rerun, replayListed))
		assert.Equal(t, want == "", strings.Contains(rerun.Text("#filtered"), "not on this page"))
	}
}

func TestReplayPageKeepsNamesAsText(t *testing.T) {
	const name = `</noscript></script>"'><img src=x onerror=document.title=1><script>document.title=1</script>{{.}}`
	app := st.NewApp(name, replayStart)
	chat := st.Chat(100, 10).With("gen_ai.request.model", name)
	spans := app.Trace(st.Agent(name, st.Times(5, chat, st.Tool(name, "{}", "same"))).Session(name))
	spans = append(spans, app.Traces(4, func(int) st.Node { return st.Agent(name, chat, st.Tool(name+"2", "", "").Failing("down")) })...)
	browser := replayInBrowser(t, spans, "-")

	assert.Equal(t, "RunGuard replay", harness.Evaluate[string](browser, "document.title"))
	assert.Equal(t, 1, harness.Evaluate[int](browser, `document.querySelectorAll("img, script, [onerror]").length`), "only the page's own script")
	for _, place := range []string{replayTripped, ".timeline .agent", ".timeline .model", ".timeline .tool", "#outages", "#unseen", "#sessions a"} {
		assert.Contains(t, browser.Text(place), name, place)
	}
	pageFits(t, browser, "names")
}

// The page's speed rests on how little of it a browser must build and lay out.
func TestReplayPageBuildsOnlyWhatIsAskedFor(t *testing.T) {
	const sessions = 2_000
	app := st.NewApp("shop", replayStart)
	var requests []ptrace.Traces
	for i := range sessions {
		loop := st.Times(12, st.Chat(1000+i, 10), st.Tool("search", "{}", "same"))
		requests = append(requests, app.Trace(st.Agent("agent", loop).Session(fmt.Sprintf("session-%04d", i))).Batch())
	}
	browser := replayInBrowser(t, requests, "-")
	t.Logf("loaded in %d ms", harness.Evaluate[int](browser, `Math.round(performance.getEntriesByType("navigation")[0].loadEventStart)`))
	assert.Len(t, pageShown(browser, replayListed+", "+replayTripped), 2*50)
	assert.Less(t, harness.Evaluate[int](browser, `document.querySelectorAll("*").length`), 35*sessions)

	assert.Contains(t, browser.Text("#sessions .shown"), "Showing 50 of 2,000.")
	browser.Click("#sessions .more")
	assert.Len(t, pageShown(browser, replayListed), 200)
	assert.Equal(t, "session-1949", harness.Evaluate[string](browser, "document.activeElement.textContent"), "focus moves to the first new row")

	browser.Emulate("print", 718, 900)
	assert.Len(t, pageShown(browser, "#tripped .notes > td > p:has(.badge)"), sessions, "every trip's reason is printed")
	browser.Emulate("screen", 1280, 900)

	replayFilter(browser, "session-0000")
	browser.Click("#tripped tbody:not([hidden]) summary")
	pageAwait(t, browser, ".evidence", "search")
	assert.True(t, harness.Evaluate[bool](browser, `document.querySelector("#tripped").getBoundingClientRect().top < innerHeight`), "the result is in view")
	browser.Click("#sessions th button")
	assert.Equal(t, "#q=session-0000&sessions=0.up", harness.Evaluate[string](browser, "location.hash"))
	harness.Evaluate[any](browser, `location.hash = "sessions=0.down"; 0`)
	pageAwait(t, browser, "#sessions tbody:first-of-type", "session-1999")
}

func TestReplayPageShowsSpendByKey(t *testing.T) {
	browser := replayInBrowser(t, gateCustomers(replayStart.Add(time.Hour)), "-", "--config", "yaml:"+gateBudgets(replayStart.Add(time.Hour)))
	browser.Click("#budgets summary")
	pageAwait(t, browser, "#budgets .chart", "9 days")
	pageFits(t, browser, "report with budgets")
	browser.Click(`button[value="budget/period"]`)
	assert.Equal(t, []string{"Acme & Sons"}, pageShown(browser, "#keys td.id"))
}
