package api

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/policy"
)

func sectionOf(page reply, id string) string {
	_, rest, _ := strings.Cut(page.text, `<section id="`+id+`">`)
	section, _, _ := strings.Cut(rest, "</section>")
	return section
}

func sessionsIn(markup string) (ids []string) {
	for _, found := range regexp.MustCompile(`href="session\?[^>]*>([^<]*)`).FindAllStringSubmatch(markup, -1) {
		ids = append(ids, found[1])
	}
	return ids
}

func linkIn(t *testing.T, markup, text string) string {
	t.Helper()
	found := regexp.MustCompile(`href="(?:\./)?([^"#]*)[^>]*>` + text + "<").FindStringSubmatch(markup)
	require.NotNil(t, found, "a link %q", text)
	return "/" + html.UnescapeString(found[1])
}

func TestAnAlertsLinkAlwaysLeadsToItsBreaker(t *testing.T) {
	r := newRig(t)
	r.play(storm("in-shop"), storm("in-lab").In("R&D bot/eu #1"))

	page := r.get("/?service=R%26D+bot%2Feu+%231").text
	assert.Contains(t, page, "in-lab")
	assert.NotContains(t, page, "in-shop")
	assert.Contains(t, page, "1 open breaker.<")

	page = r.get("/?service=_other").text
	assert.Contains(t, page, "in-lab")
	assert.Contains(t, page, "in-shop")
}

func TestAnAlertsSessionIsListedAfterItsCooldownAndIfItOnlyAlerted(t *testing.T) {
	r := newRig(t, func(c *guard.Config) { c.Detectors.Budget.Action = detect.Alert })
	r.play(storm("cooled"), spending("healthy", 1))
	r.wait(5 * time.Minute)
	r.play(spending("alerted", 6), storm("open"))

	section := sectionOf(r.get("/?service=shop"), "tripped")
	assert.Equal(t, []string{"alerted", "cooled"}, sessionsIn(section))
	assert.Regexp(t, `half-open.*2026-03-01 12:00:04.*tool_storm`, section)
}

func TestTheFrontPageIsBoundedAndSaysWhatItLeavesOut(t *testing.T) {
	r := newRig(t)
	for i := range shownOpen + 3 {
		r.play(spending(fmt.Sprint("shop-", i), 6))
	}
	for i := range shownServices + 1 {
		r.play(spending(fmt.Sprint("other-", i), 6).In(fmt.Sprint("service-", i)))
	}
	open := sectionOf(r.get("/"), "open")
	assert.Contains(t, open, "Showing 29 of 34.")
	assert.Len(t, sessionsIn(open), shownOpen+shownServices-1)
	assert.Len(t, sessionsIn(r.get(linkIn(t, open, "List them all")).text), 34)
}

func TestSearchPutsTheExactIdFirstAndPagesThroughTheRest(t *testing.T) {
	r := newRig(t)
	for i := 1; i <= 1000; i++ {
		r.play(spending(fmt.Sprint("case-", i), float64(i)/1000))
	}
	page := r.get("/?search=case-7").text
	found := sessionsIn(page)
	assert.Equal(t, []string{"case-7", "case-799"}, found[:2])
	for range 2 {
		page = r.get(linkIn(t, page, "Next page")).text
		found = append(found, sessionsIn(page)...)
	}
	assert.Contains(t, page, "Showing 101 to 111 of 111.")
	assert.NotContains(t, page, "Next page")
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(found))), 111)
	assert.Equal(t, "case-1", sessionsIn(r.get(linkIn(t, r.get("/").text, "Session")).text)[0], "a heading sorts")
}

func TestSearchFindsAnIdHoweverItIsTyped(t *testing.T) {
	r := newRig(t)
	long := strings.Repeat("x", 300)
	r.play(storm("Caf\u00e9"), storm(long), spending("other", 1).In("lab"))
	for _, typed := range []string{"CAFE\u0301", " caf\u00e9 ", "cafe", `"Café".`, "“Ca\u200bfé”", long} {
		page := r.get("/?service=lab&search=" + url.QueryEscape(typed)).text
		assert.Len(t, sessionsIn(page), 1, typed)
	}
	page := r.get("/?search=nobody").text
	assert.Contains(t, page, "Nothing matches")
	assert.NotContains(t, page, "No breaker is open")
}

func TestAResetLeavesWhatWasSpentOnThePage(t *testing.T) {
	r := newRig(t)
	r.play(spending("reset", 5.72), spending("other", 1))
	r.act("reset/reset", "{}")
	page := r.get("/")
	assert.Contains(t, page.text, "Their spend</dt><dd>$6.72<")
	assert.Equal(t, []string{"reset", "other"}, sessionsIn(sectionOf(page, "list")))
}

func TestAnExemptSessionIsListedWithAClockTime(t *testing.T) {
	r := newRig(t)
	r.act("s/exempt", `{"duration": "168h"}`)
	assert.Contains(t, sectionOf(r.get("/"), "exempt"), "until 2026-03-08 12:00:00 UTC (in 7d)")
}

func TestASessionsPageSaysWhatTheGateDoes(t *testing.T) {
	for mode, words := range map[policy.Mode]string{policy.Enforce: "The gate refuses this session until", policy.Observe: "The gate allows this session, because"} {
		r := newRig(t, func(c *guard.Config) { c.Mode = mode })
		r.act("s/block", `{"duration": "1h"}`)
		assert.Contains(t, r.get("/session?id=s").text, words)
	}
}

func TestAnIdWithoutItsScopeOffersScopesAndNoOrders(t *testing.T) {
	r := newRig(t, scopedBy("tenant"))
	r.app.Resource = map[string]any{"tenant": "eu west"}
	r.play(storm("s"))
	page := r.get("/session?id=s")
	assert.NotContains(t, page.text, "data-post")
	assert.Contains(t, sectionOf(page, "scopes"), "in eu west")
	assert.Contains(t, r.get(linkIn(t, page.text, "s")).text, "The gate refuses")
}

func TestPagesSayThatARestartLostState(t *testing.T) {
	r := newRig(t)
	r.admin.Started = epoch
	assert.Contains(t, r.get("/").text, "started at 2026-03-01 12:00:00 UTC without")
	r.wait(2 * time.Hour)
	assert.NotContains(t, r.get("/").text, `id="restarted"`)
	assert.Contains(t, r.get("/").text, "started at 2026-03-01 12:00:00 UTC, and keeps nothing from before")
}

func TestSessionPages(t *testing.T) {
	r := newRig(t)
	r.play(storm("s"))
	page := r.get("/session?id=s")
	assert.Equal(t, http.StatusOK, page.status)
	assert.Contains(t, page.header.Get("Content-Security-Policy"), "frame-ancestors 'none'")
	assert.Equal(t, 4, strings.Count(page.text, `class="evidence"`))
	assert.NotContains(t, page.text, "secret")
	assert.Equal(t, http.StatusNotFound, r.get("/session?id=unknown").status)
	assert.Equal(t, "./", r.get("/session?id=").header.Get("Location"))
}

func TestEveryPageSaysWhatWasForgottenOrCannotBeSeen(t *testing.T) {
	r := newRig(t, func(c *guard.Config) { c.Limits.MaxSessions = 1 })
	r.play(spending("first", 1))
	assert.NotContains(t, r.get("/").text, "run out of room")
	for i := range 500 {
		r.play(spending(fmt.Sprint(i), 1))
	}
	for _, page := range []string{"/", "/trips", "/budgets"} {
		assert.Contains(t, r.get(page).text, "run out of room", page)
		assert.Contains(t, r.get(page).text, "The spans of shop lack something", page)
	}
}
