//go:build integration

package integration

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/test/harness"
)

const gateLongCooldown = `processors: {runguard: {breaker: {cooldown: 1h}}}`

func gateStatus(t *testing.T, c *harness.Collector, query url.Values) int {
	status, _ := harness.Fetch(t, http.MethodGet, "http://"+c.Gate+"/v1/gate?"+query.Encode(), "", nil)
	return status
}

func TestGatePageLeadsFromAnAlertToEvidenceAndActs(t *testing.T) {
	const traceURL = `processors: {runguard: {trace_url: "https://traces.test/{trace_id}"}}`
	c, b := harness.StartCollector(t, harness.Listeners, gateLongCooldown, traceURL), harness.StartBrowser(t)
	for _, name := range []string{
		"budget_spent_slowly", "cascade_retries_exhausted", "cascade_diverging", "conversation_linear", "drift_growing_payloads", "recursion_unwinds",
	} {
		c.Send(harness.Recording(t, "traces/pydantic-ai/"+name+".jsonl")...)
	}
	c.Send(spantest.NewApp("R&D bot/eu #1", time.Now()).Trace(gateStorm("ticket 7", "search_docs"))...)
	looping := url.Values{"session": {"ticket 7"}}

	b.Open("http://" + c.Admin)
	assert.Equal(t, "(5) RunGuard", harness.Evaluate[string](b, "document.title"))
	assert.ElementsMatch(t, []string{"budget", "validation_cascade", "cost_drift", "recursion", "tool_storm"},
		harness.Evaluate[[]string](b, `[...document.querySelectorAll("#open .notes .badge")].map((e) => e.textContent.split("/")[0])`))
	assert.Contains(t, pageText(b, "#list tbody:first-of-type"), "budget_spent_slowly")
	assert.Equal(t, "RunGuard", harness.Evaluate[string](b, `Object.defineProperty(document, "hidden", {value: true, configurable: true});
		document.dispatchEvent(new Event("visibilitychange")); delete document.hidden; document.title`), "a hidden tab has no count")
	pageFits(t, b, "overview")

	b.Open("http://" + c.Admin + "/?service=" + url.QueryEscape("R&D bot/eu #1"))
	assert.Equal(t, "ticket 7", pageText(b, "#open td.id"))
	pageFollow(b, "#open td.id a")
	assert.Contains(t, pageText(b, "#trips"), "tool_storm/repeat")
	assert.Equal(t, 4, strings.Count(pageText(b, "#calls .evidence"), "search_docs evidence\t#1\t#1"))
	pageFits(t, b, "session")
	pageAwait(t, b, "#trips td.id a", "tool_storm/repeat")
	pageFollow(b, "#trips td.id a")
	assert.Equal(t, "tool_storm/repeat in ticket 7", b.Text("h1"))
	assert.Regexp(t, "^[0-9a-f]{32}$", b.Text(`a[href^="https://traces.test/"]`))
	pageFits(t, b, "trip")
	pageFollow(b, `a[href^="session?"]`)

	for _, step := range []struct {
		button, state string
		status        int
	}{
		{"#reset", "The gate allows this session.", http.StatusOK},
		{"#block", "An operator has blocked", http.StatusForbidden},
		{"#exempt", "whatever trips, until", http.StatusOK},
	} {
		pageAct(b, step.button)
		pageAwait(t, b, "#state", step.state)
		assert.Equal(t, step.status, gateStatus(t, c, looping))
	}
	harness.Evaluate[string](b, `document.querySelector("#block select").value = "8h"`)
	// In one task, so that the second question is open before the browser reports that the first has closed.
	harness.Evaluate[any](b, `for (const button of ["#reset button", '#confirm [value=""]', "#block button"]) document.querySelector(button).click(); 0`)
	assert.Equal(t, "ticket 7: Hold the breaker open for 8 hours", b.Text("#confirm p"))
	b.Click("#confirm [value=yes]")
	pageAwait(t, b, "#state", "The gate refuses")
	assert.Equal(t, 1, strings.Count(c.Log(), `"action": "reset"`), "the second was cancelled")
	assert.Regexp(t, `"action": "block",.*"session_id": "ticket 7".*"duration": "8h0m0s"`, c.Log())

	harness.Fetch(t, http.MethodPost, "http://"+c.Admin+"/v1/sessions/ticket%207/reset", "application/json", nil)
	pageAwait(t, b, "#state", "The gate allows")
	assert.NotContains(t, pageText(b, "main"), "blocked", "someone else has reset it")

	b.Open("http://" + c.Admin)
	assert.Regexp(t, `(?s)cascade_diverging\S*\s+\S+\s+closed.*validation_cascade`, pageText(b, "#tripped"), "its run ended well after all")
}

func TestGatePageFollowsTheCollectorUnderAProxysPath(t *testing.T) {
	c, b := harness.StartCollector(t, harness.Listeners, gateLongCooldown), harness.StartBrowser(t)
	proxy := gateServe(t, http.StripPrefix("/ops/runguard", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: c.Admin})).ServeHTTP)
	b.Open(proxy.URL + "/ops/runguard/")
	assert.Contains(t, pageText(b, "#open"), "No breaker is open")

	c.Send(spantest.NewApp("shop", time.Now()).Trace(gateStorm("s", "search"))...)
	pageAwait(t, b, "#open", "tool_storm")
	harness.Evaluate[any](b, `document.querySelector("#open td.id a").focus(); 0`)
	harness.Fetch(t, http.MethodPost, "http://"+c.Admin+"/v1/sessions/s/reset", "application/json", nil)
	pageAwait(t, b, "#tripped", "tool_storm")
	assert.Equal(t, "s", harness.Evaluate[string](b, `document.activeElement.textContent`), "the focus follows its row")
	pageFollow(b, "#tripped td.id a")
	pageAct(b, "#reset")
	pageAwait(t, b, "#outcome", "was accepted")
	assert.Empty(t, pageText(b, "#stale"))

	require.NoError(t, c.Stop())
	pageAct(b, "#block")
	pageAwait(t, b, "#outcome", "did not confirm")
	assert.Contains(t, pageText(b, "#stale"), "out of date")

	c.Restart()
	pageAwait(t, b, "#state", "does not know the session")
	assert.Contains(t, pageText(b, "#restarted"), "are lost")
	assert.Empty(t, pageText(b, "#stale"))
}

func TestGatePageUpdatesAroundItsReaderAndSaysWhenItCannot(t *testing.T) {
	c, b := harness.StartCollector(t, harness.Listeners, gateLongCooldown), harness.StartBrowser(t)
	app := spantest.NewApp("shop", time.Now())
	spend := func(i int, usd float64) spantest.Node {
		return spantest.Chat(1, 1).Costing(usd).Session(fmt.Sprint("case-", i))
	}
	c.Send(app.Traces(40, func(i int) spantest.Node { return spend(i, 0.01*float64(i+1)) })...)
	b.Open("http://" + c.Admin)
	harness.Evaluate[any](b, `const link = document.querySelector("#list tbody:last-of-type a"); link.focus(); getSelection().selectAllChildren(link); 0`)

	c.Send(app.Trace(spend(0, 0.2), gateStorm("looping", "search"))...)
	pageAwait(t, b, "#open", "looping")
	assert.NotContains(t, pageText(b, "#list tbody:last-of-type"), "case-0", "its row has moved")
	assert.Equal(t, "case-0 case-0", harness.Evaluate[string](b, `getSelection() + " " + document.activeElement.textContent`))
	assert.Regexp(t, `Updated \d s ago`, pageText(b, "#age"))

	require.NoError(t, c.Signal(syscall.SIGSTOP))
	pageAwait(t, b, "#stale", "has not answered yet")
	assert.Equal(t, "RunGuard", harness.Evaluate[string](b, "document.title"), "the count may be wrong by now")
	assert.True(t, harness.Evaluate[bool](b, `scrollY > 0 && document.getElementById("stale").getBoundingClientRect().top >= 0`), "the warning is in view")
	require.NoError(t, c.Signal(syscall.SIGCONT))
	harness.Await(t, "the warning to go", func() bool { return pageText(b, "#stale") == "" })
}

func TestGatePageWorksBehindAPassword(t *testing.T) {
	c := harness.StartCollector(t, harness.Listeners, gateLongCooldown, `
extensions: {basicauth: {htpasswd: {inline: "operator:test-password"}}}
processors: {runguard: {admin: {auth: {authenticator: basicauth}}}}
service: {extensions: [basicauth]}`)
	b := harness.StartBrowser(t)
	status, _ := harness.Fetch(t, http.MethodGet, "http://"+c.Admin, "", nil)
	require.Equal(t, http.StatusUnauthorized, status)

	b.Open("http://operator:test-password@" + c.Admin)
	c.Send(spantest.NewApp("shop", time.Now()).Trace(gateStorm("s", "search"))...)
	pageAwait(t, b, "#open", "tool_storm")
	pageFollow(b, "#open td.id a")
	pageAct(b, "#reset")
	pageAwait(t, b, "#state", "The gate allows")
	assert.Contains(t, c.Log(), `"user": "operator"`)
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
		assert.Contains(t, pageText(b, "main"), markup)
		assert.NotContains(t, pageText(b, "main"), "\u202e")
		pageFits(t, b, name)
	}

	b.Open("http://" + c.Admin + "/?" + url.Values{"service": {markup}, "search": {markup}}.Encode())
	onlyOurElements("overview")
	pageFollow(b, "#list td.id a")
	require.Equal(t, http.StatusForbidden, gateStatus(t, c, named))
	pageAct(b, "#reset")
	pageAwait(t, b, "#outcome", "was accepted")
	assert.Equal(t, http.StatusOK, gateStatus(t, c, named))
	assert.Len(t, pageShown(b, "#trips tbody"), 3)
	onlyOurElements("session")
	b.Open("http://" + c.Admin)
	assert.Contains(t, pageText(b, "#tripped td.id"), markup)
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
	pageAwait(t, b, "output", "fulfilled,rejected,rejected")
	b.Click("button")
	assert.Contains(t, b.Text("pre"), "cross-origin request")
	assert.Equal(t, http.StatusForbidden, gateStatus(t, c, url.Values{"session": {"s"}}))
	assert.NotContains(t, c.Log(), "admin action")
}

func gateBudgets(now time.Time) string {
	return fmt.Sprintf(`processors: {runguard: {budgets: [
  {name: daily, by: [customer.id], period: day, limit_usd: 4, timezone: %s}, {name: all services, period: month, timezone: %[1]s}]}}`, harness.NoonZone(now))
}

// gateCustomers is nine days of spend up to now. Only on the last does a customer reach its limit.
func gateCustomers(now time.Time) (spans spantest.Spans) {
	for day := range 9 {
		app := spantest.NewApp("shop", now.AddDate(0, 0, day-8).Add(-5*time.Second))
		for i, customer := range []string{"Acme & Sons", "globex", "initech", ""} {
			call := spantest.Chat(9000, 200).Costing(float64(day+1) * 0.46 / (1 + 0.2*float64(i*i))).Prompt(fmt.Sprint("Ticket ", day, i)).Lasting(time.Millisecond)
			call = call.With("gen_ai.request.model", []string{"gpt-5.1", "us.anthropic.claude-sonnet-4-5-20250929-v1:0"}[(day+i+1)%2])
			title := spantest.Chat(300, 10).Costing(0.0001).With("gen_ai.request.model", "gpt-5-nano").Lasting(time.Millisecond)
			spans = append(spans, app.Trace(spantest.Agent("support", title, call).Session(fmt.Sprintf("ticket-%d%d", day, i)).With("customer.id", customer))...)
		}
	}
	return spans
}

func TestGatePagesLeadFromABudgetsAlertToARaise(t *testing.T) {
	c, b := harness.StartCollector(t, harness.Listeners, gateLongCooldown, gateBudgets(time.Now())), harness.StartBrowser(t)
	c.Send(gateCustomers(time.Now())...)
	customer := url.Values{"session": {"ticket-80"}}

	b.Open("http://" + c.Admin + "/?search=acme")
	pageFits(t, b, "search")
	b.Emulate("screen", 390, 660)
	assert.True(t, harness.Evaluate[bool](b, `document.querySelector("#keys tbody").getBoundingClientRect().bottom < innerHeight`), "a phone shows the result")
	b.Open("http://" + c.Admin + "/session?id=ticket-80")
	pageFits(t, b, "refused session")
	pageAct(b, "#reset")
	pageAwait(t, b, "#outcome", "The gate still refuses")

	b.Open("http://" + c.Admin + "/?service=shop")
	pageFits(t, b, "service")

	b.Open("http://" + c.Admin + "/budgets")
	pageFits(t, b, "budgets")
	pageFollow(b, "#budgets td.id a")
	assert.Len(t, pageShown(b, ".chart li"), 9)
	pageFits(t, b, "budget")
	if *pageImages != "" {
		b.Emulate("screen", 1200, 880)
		b.Screenshot(filepath.Join(*pageImages, "budgets.png"))
	}

	c.Send(spantest.NewApp("lab", time.Now()).Trace(gateStorm("looping", "search"))...)
	pageFollow(b, `nav [href="trips"]`)
	pageAwait(t, b, "#trips", "looping")
	pageFits(t, b, "trips")
	b.Open("http://" + c.Admin + "/trips?service=shop&detector=budget")
	harness.Evaluate[string](b, `document.querySelector("[name=action]").value = "block"`)
	b.Click("#filters button")
	b.Text("#filters:has([value=block][selected])")
	require.Equal(t, []string{"Acme & Sons in budget daily"}, pageShown(b, "#trips td.id"))

	pageFollow(b, "#trips td.id a")
	pageFits(t, b, "key")
	assert.Regexp(t, `(?s)claude-sonnet.*\$4.14.*gpt-5-nano`, pageText(b, "#models"))
	assert.Regexp(t, `claude-sonnet\S+ \$4.14, gpt-5-nano`, pageText(b, "#sessions tbody:first-of-type"))
	pageFollow(b, "#periods tbody:nth-of-type(2) a")
	assert.Regexp(t, `(?s)gpt-5.1.*\$3.68`, pageText(b, "#models"), "the day before")
	require.Equal(t, http.StatusForbidden, gateStatus(t, c, customer))
	harness.InBrowser(b, chromedp.SendKeys(chromedp.CSS("[name=limit_usd]"), "1"))
	pageAct(b, "#raise")
	pageAwait(t, b, "#outcome", "must be at least the configured $4.00")
	harness.InBrowser(b, chromedp.SendKeys(chromedp.CSS("[name=limit_usd]"), "2.5"))
	b.Click("#raise button")
	assert.Equal(t, "Acme & Sons in budget daily: Set the limit, for this period only, to $12.5", b.Text("#confirm p"))
	b.Click("#confirm [value=yes]")
	pageAwait(t, b, "#state", "$4.14 of $12.50")
	assert.Equal(t, http.StatusOK, gateStatus(t, c, customer))
}
