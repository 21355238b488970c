//go:build integration

package integration

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/test/harness"
)

const gateLongCooldown = `processors: {runguard: {breaker: {cooldown: 1h}}}`

// gateAwaitText reads the page afresh each time, since a refresh replaces its elements.
func gateAwaitText(t *testing.T, b *harness.Browser, selector, text string) {
	t.Helper()
	harness.Await(t, fmt.Sprintf("%q in %s", text, selector), func() bool {
		return strings.Contains(gateText(b, selector), text)
	})
}

func gateText(b *harness.Browser, selector string) string {
	return harness.Evaluate[string](b, fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.checkVisibility() ? e.innerText : "").join("\n")`, selector))
}

// gateFollow opens the first link that a selector matches.
func gateFollow(b *harness.Browser, selector string) {
	b.Open(harness.Evaluate[string](b, fmt.Sprintf(`document.querySelector(%q).href`, selector)))
}

func gateStatus(t *testing.T, c *harness.Collector, query url.Values) int {
	status, _ := harness.Fetch(t, http.MethodGet, "http://"+c.Gate+"/v1/gate?"+query.Encode(), "", nil)
	return status
}

// Run with -artifacts to keep the screenshots.
func TestGatePageLeadsFromAnAlertToEvidenceAndActs(t *testing.T) {
	c, b := harness.StartCollector(t, harness.Listeners, gateLongCooldown), harness.StartBrowser(t)
	for _, name := range []string{
		"budget_spent_slowly", "cascade_retries_exhausted", "cascade_diverging", "conversation_linear", "drift_growing_payloads", "recursion_unwinds",
	} {
		c.Send(harness.Recording(t, "traces/pydantic-ai/"+name+".jsonl")...)
	}
	c.Send(spantest.NewApp("R&D bot/eu #1", time.Now()).Trace(gateStorm("ticket 7", "search_docs"))...)
	looping := url.Values{"session": {"ticket 7"}}

	b.Open("http://" + c.Admin)
	assert.Equal(t, "(5) RunGuard", harness.Evaluate[string](b, "document.title"))
	assert.ElementsMatch(t, []string{"budget", "validation_cascade", "cost_drift", "recursion", "tool_storm"}, strings.Fields(gateText(b, "#open td:nth-child(2)")))
	assert.Contains(t, gateText(b, "#spenders tbody tr:first-child"), "budget_spent_slowly")
	b.Screenshot(filepath.Join(t.ArtifactDir(), "overview.png"))

	b.Open("http://" + c.Admin + "/?service=" + url.QueryEscape("R&D bot/eu #1"))
	assert.Equal(t, "ticket 7", gateText(b, "#open td.id"))
	gateFollow(b, "#open td.id a")
	assert.Contains(t, gateText(b, "#trips"), "tool_storm: repeat")
	assert.Equal(t, 4, strings.Count(gateText(b, "#calls tr.evidence"), "search_docs\t#1\t#1"))
	b.Screenshot(filepath.Join(t.ArtifactDir(), "session.png"))

	for _, step := range []struct {
		button, outcome, state string
		status                 int
	}{
		{"#reset", "is reset", "closed", http.StatusOK},
		{"#block", "is blocked", "An operator has blocked", http.StatusForbidden},
		{"#exempt", "is exempt", "exempt for", http.StatusOK},
	} {
		b.Click(step.button)
		gateAwaitText(t, b, "#outcome", step.outcome)
		assert.Contains(t, gateText(b, "#state"), step.state)
		assert.Equal(t, step.status, gateStatus(t, c, looping))
	}
	harness.Evaluate[string](b, `document.querySelector("#duration").value = "8h"`)
	b.Click("#block")
	gateAwaitText(t, b, "#outcome", "is blocked")
	assert.Regexp(t, `"action": "block", "session_id": "ticket 7".*"duration": "8h0m0s"`, c.Log())

	b.Open("http://" + c.Admin + "/?search=cascade_diverging")
	assert.Regexp(t, `closed\s+validation_cascade`, gateText(b, "#tripped"), "its run ended well after all")
	b.Screenshot(filepath.Join(t.ArtifactDir(), "search.png"))
}

func TestGatePageFollowsTheCollectorUnderAProxysPath(t *testing.T) {
	c, b := harness.StartCollector(t, harness.Listeners, gateLongCooldown), harness.StartBrowser(t)
	proxy := gateServe(t, http.StripPrefix("/ops/runguard", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: c.Admin})).ServeHTTP)
	b.Open(proxy.URL + "/ops/runguard/")
	assert.Contains(t, gateText(b, "#open"), "No breaker is open")

	c.Send(spantest.NewApp("shop", time.Now()).Trace(gateStorm("s", "search"))...)
	gateAwaitText(t, b, "#open", "tool_storm")
	gateFollow(b, "#open td.id a")
	b.Click("#reset")
	gateAwaitText(t, b, "#outcome", "is reset")
	assert.Empty(t, gateText(b, "#stale"))

	require.NoError(t, c.Stop())
	b.Click("#block")
	gateAwaitText(t, b, "#outcome", "did not confirm")
	assert.Contains(t, gateText(b, "#stale"), "out of date")

	c.Restart()
	b.Click("#reset")
	gateAwaitText(t, b, "#outcome", "knows no such session")
	assert.Empty(t, gateText(b, "#stale"))
}

func TestGatePageKeepsHostileNamesAsText(t *testing.T) {
	c := harness.StartCollector(t, harness.Listeners, gateLongCooldown, `processors: {runguard: {session: {scope: [tenant]}}}`)
	b := harness.StartBrowser(t)
	const markup = `"'></title></a><img src=x onerror=alert(1)><script>alert(1)</script>&id=x#`
	id := "../" + markup + "\u202egpj"
	app := spantest.NewApp(markup, time.Now())
	app.Resource = map[string]any{"tenant": markup}
	deep := spantest.Agent(markup, spantest.Times(4, spantest.Chat(1, 1).Retrying(markup)))
	for range 3 {
		deep = spantest.Agent(markup, spantest.Delegate(deep))
	}
	c.Send(app.Trace(gateStorm(id, markup), deep.Session(id))...)
	named := url.Values{"session": {id}, "scope": {markup}}
	onlyOurElements := func(name string) {
		t.Helper()
		assert.Equal(t, 1, harness.Evaluate[int](b, `document.querySelectorAll("img, script, [onerror]").length`), "live.js is the only one")
		assert.Contains(t, gateText(b, "main"), markup)
		assert.NotContains(t, gateText(b, "main"), "\u202e")
		assert.True(t, harness.Evaluate[bool](b, `document.documentElement.scrollWidth <= innerWidth`))
		b.Screenshot(filepath.Join(t.ArtifactDir(), name+".png"))
	}

	b.Open("http://" + c.Admin + "/?" + url.Values{"service": {markup}, "search": {markup}}.Encode())
	onlyOurElements("overview")
	gateFollow(b, "#open td.id a")
	require.Equal(t, http.StatusForbidden, gateStatus(t, c, named))
	b.Click("#reset")
	gateAwaitText(t, b, "#outcome", "is reset")
	assert.Equal(t, http.StatusOK, gateStatus(t, c, named))
	assert.Len(t, strings.Split(gateText(b, "#trips h3"), "\n"), 3)
	onlyOurElements("session")
	b.Open("http://" + c.Admin)
	assert.Contains(t, gateText(b, "#tripped td.id"), markup)
	onlyOurElements("overview after the reset")
}

func TestGatePageOfAnotherOriginCannotReadOrAct(t *testing.T) {
	c, b := harness.StartCollector(t, harness.Listeners, gateLongCooldown), harness.StartBrowser(t)
	c.Send(spantest.NewApp("shop", time.Now()).Trace(gateStorm("s", "search"))...)
	other := gateServe(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method="post" action="http://%s/v1/sessions/s/reset"><button>Go</button></form><output></output>
<script>
const url = document.forms[0].action;
Promise.allSettled([
  fetch(url, {method: "POST", mode: "no-cors"}),
  fetch(url, {method: "POST", headers: {"Content-Type": "application/json"}}),
  fetch(new URL("/v1/sessions", url)),
]).then(all => document.querySelector("output").value = all.map(one => one.status));
</script>`, c.Admin)
	})
	b.Open(other.URL)
	gateAwaitText(t, b, "output", "fulfilled,rejected,rejected")
	b.Click("button")
	assert.Contains(t, b.Text("pre"), "cross-origin request")
	assert.Equal(t, http.StatusForbidden, gateStatus(t, c, url.Values{"session": {"s"}}))
	assert.NotContains(t, c.Log(), "admin action")
}
