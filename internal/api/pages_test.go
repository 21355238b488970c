package api

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/guard"
)

func TestAnAlertsLinkAlwaysLeadsToItsBreaker(t *testing.T) {
	r := newRig(t)
	r.play(storm("in-shop"), storm("in-lab").In("R&D bot/eu #1"))

	page := r.get("/?service=R%26D+bot%2Feu+%231").text
	assert.Contains(t, page, "in-lab")
	assert.NotContains(t, page, "in-shop")
	assert.Contains(t, page, "1 open breaker<")

	page = r.get("/?service=_other").text
	assert.Contains(t, page, "belongs to _other, so all are shown")
	assert.Contains(t, page, "in-lab")
	assert.Contains(t, page, "in-shop")
}

func TestAnAlertsSessionIsListedAfterItsCooldownAndIfItOnlyAlerted(t *testing.T) {
	r := newRig(t, func(c *guard.Config) { c.Detectors.Budget.Action = detect.Alert })
	r.play(storm("cooled"), spending("healthy", 1))
	r.wait(5 * time.Minute)
	r.play(spending("alerted", 6), storm("open"))

	_, page, _ := strings.Cut(r.get("/?service=shop").text, `<section id="tripped">`)
	section, _, _ := strings.Cut(page, "</section>")
	assert.Equal(t, []string{"?id=alerted", "?id=cooled"}, regexp.MustCompile(`\?id=\w+`).FindAllString(section, -1))
	assert.Regexp(t, `half-open.*tool_storm.*2026-03-01 12:00:00`, section)
}

func TestTheFrontPageIsBoundedAndSaysWhatItLeavesOut(t *testing.T) {
	r := newRig(t)
	for i := range shownOpen + 3 {
		r.play(spending(fmt.Sprint("shop-", i), 6))
	}
	for i := range shownServices + 1 {
		r.play(spending(fmt.Sprint("other-", i), 6).In(fmt.Sprint("service-", i)))
	}
	page := r.get("/").text
	assert.Contains(t, page, "And 3 more.")
	assert.Contains(t, page, "And 2 more services.")
	assert.Equal(t, shownOpen+shownServices-1+shownSpenders, strings.Count(page, `href="session?`))
	assert.NotContains(t, r.get("/?service=shop").text, "more.")
}

func TestSessionPages(t *testing.T) {
	r := newRig(t)
	r.play(storm("s"))
	page := r.get("/session?id=s")
	assert.Equal(t, http.StatusOK, page.status)
	assert.Contains(t, page.header.Get("Content-Security-Policy"), "frame-ancestors 'none'")
	assert.Equal(t, 4, strings.Count(page.text, `<tr class="evidence">`))
	assert.NotContains(t, page.text, "secret")
	assert.Equal(t, http.StatusNotFound, r.get("/session?id=unknown").status)
	assert.Equal(t, http.StatusBadRequest, r.get("/session").status)
}
