//go:build integration

package integration

import (
	"flag"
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

var (
	replayScreenshot = flag.String("replay-screenshot", "", "write a picture of the page for testdata to this `file`")
	replayStart      = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
)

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

// replayShown returns the text of each element that matches and is laid out.
func replayShown(browser *harness.Browser, selector string) []string {
	return harness.Evaluate[[]string](browser,
		fmt.Sprintf(`[...document.querySelectorAll(%q)].filter((e) => e.checkVisibility()).map((e) => e.textContent.trim())`, selector))
}

func TestReplayPageShowsEachRunawayWithItsEvidence(t *testing.T) {
	browser := replayInBrowser(t, nil, harness.Path("testdata/traces/pydantic-ai"))
	if *replayScreenshot != "" {
		harness.InBrowser(browser, chromedp.EmulateViewport(1200, 1060))
		browser.Screenshot(*replayScreenshot)
	}
	assert.Contains(t, browser.Text(".verdict"), "would have saved $")
	assert.Contains(t, browser.Text("#outages + div"), "storm-queue")
	assert.Zero(t, harness.Evaluate[int](browser, `performance.getEntriesByType("resource").length`), "the page loads nothing")

	browser.Click(`button[value="tool_storm/cycle"]`)
	assert.Equal(t, []string{"storm_cycle-1"}, replayShown(browser, ".story summary .id"))
	assert.Equal(t, []string{"storm_cycle-1"}, replayShown(browser, "#sessions td.id"))
	browser.Click(`button[aria-pressed="true"]`)

	harness.InBrowser(browser, chromedp.SendKeys(chromedp.CSS("#filter"), "storm_in_one"))
	require.Equal(t, []string{"storm_in_one_run-1"}, replayShown(browser, "#sessions td.id"))
	require.Equal(t, []string{"storm_in_one_run-1"}, replayShown(browser, ".story summary .id"))
	require.Empty(t, replayShown(browser, "tr.evidence"), "the story is closed")
	browser.Click("#sessions tr:not([hidden]) a")
	assert.Len(t, replayShown(browser, "tr.tool.evidence"), 4)
	assert.Equal(t, []string{"Cost per turn", "Cost per model call"}, replayShown(browser, "figcaption b"))

	harness.Evaluate[any](browser, `document.querySelectorAll(".story").forEach((story) => story.open = true); 0`)
	harness.Await(t, "every story to be built", func() bool { return harness.Evaluate[bool](browser, `!document.querySelector("noscript")`) })
	assert.Empty(t, harness.Evaluate[[]string](browser,
		`[...document.querySelectorAll(".story:not(:has(.evidence):has(.trip):has(.chart)) .id")].map((e) => e.textContent)`))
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
	for _, place := range []string{".story summary .id", ".timeline .agent", ".timeline .model", ".timeline .tool", "#outages + div", "#unseen + div", "#sessions a"} {
		assert.Contains(t, browser.Text(place), name, place)
	}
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
	assert.Len(t, replayShown(browser, "#sessions td.id, .story"), 2*50)
	assert.Less(t, harness.Evaluate[int](browser, `document.querySelectorAll("*").length`), 30*sessions)

	assert.Equal(t, "Show more of 2,000", browser.Text("#sessions .more"))
	browser.Click("#sessions .more")
	assert.Len(t, replayShown(browser, "#sessions td.id"), 200)

	harness.InBrowser(browser, chromedp.SendKeys(chromedp.CSS("#filter"), "session-0000"))
	browser.Click(fmt.Sprintf("#s%d summary", sessions))
	assert.Contains(t, browser.Text(fmt.Sprintf("#s%d tr.evidence", sessions)), "search")
}
