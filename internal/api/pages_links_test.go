package api

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/spantest"
)

func TestAServicesLinksShowNoOtherServicesSessionsOrTrips(t *testing.T) {
	r := newRig(t)
	r.play(spending("last night", 1).In("nightly"))
	r.wait(8 * time.Hour)
	r.play(storm("in-shop"))
	r.admin.Guard.Remember(r.trips)

	spend := r.get("/spend?service=nightly").text
	sessions := r.get(linkIn(t, spend, "Its costliest sessions"))
	assert.Empty(t, sessionsIn(sessions.text))
	assert.Contains(t, sessions.text, "None of its sessions is still held")
	assert.Contains(t, sessions.text, `href="spend?service=nightly"`)
	assert.Empty(t, sessionsIn(r.get(linkIn(t, spend, "Its trips")).text))
}

func TestASubAgentsTripIsAlsoItsCallers(t *testing.T) {
	r := newRig(t)
	r.play(spantest.Agent("lead", spantest.Chat(1, 1).Session("s"), spantest.Delegate(storm("s").In("helper"))).Session("s"))
	r.admin.Guard.Remember(r.trips)
	for _, service := range []string{"shop", "helper"} {
		assert.Equal(t, []string{"s"}, sessionsIn(r.get("/trips?service="+service).text), service)
	}
	assert.Contains(t, r.get("/?service=helper").text, "Other services have 1 open breaker")
}

func TestLastNightsTripLeadsToLastNightsSpend(t *testing.T) {
	r := newRig(t, withDailyAndTotal)
	r.play(customerSpends("acme", 3))
	r.admin.Guard.Remember(r.trips)
	r.wait(24 * time.Hour)
	r.play(customerSpends("acme", 0.5))

	trips := r.get("/trips").text
	trip := r.get(linkIn(t, trips, "budget/period"))
	assert.Contains(t, sectionOf(trip, "keys"), "in budget daily, 2026-03-01<")
	for _, page := range []string{trips, trip.text} {
		assert.Contains(t, sectionOf(r.get(linkIn(t, page, "acme")), "models"), "$3.00")
	}
}

func TestUnattributedSpendLeadsToItsSessionsAndModels(t *testing.T) {
	r := newRig(t, withDailyAndTotal)
	r.play(customerSpends("acme", 1), spantest.Agent("writer", callTo("large", 0.75)).Session("nameless"))

	all := r.get("/budgets?name=daily").text
	for _, text := range []string{"unattributed", `\$0.75`} {
		page := r.get(linkIn(t, all, text))
		assert.Contains(t, page.text, "These calls lack customer.id")
		assert.Equal(t, []string{"nameless"}, sessionsIn(page.text))
		assert.Regexp(t, `large.*\$0.75.*100%`, sectionOf(page, "models"))
		assert.Contains(t, page.text, `name="key" value=""`, "its CSV has only these calls")
		assert.NotContains(t, page.text, "data-post")
	}
}

func TestSearchFindsWhatHasSpentNothingToday(t *testing.T) {
	r := newRig(t, withDailyAndTotal)
	for _, usd := range []float64{0.25, 0.75} {
		r.play(customerSpends("acme", usd).In("nightly"))
		r.wait(24 * time.Hour)
	}
	r.play(customerSpends("acme-eu", 1))

	keys := sectionOf(r.get("/?search=acme"), "keys")
	assert.Regexp(t, `(?s)>acme<.*2026-03-02.*\$0.75.*>acme-eu<.*2026-03-03`, keys)
	assert.NotContains(t, keys, "$0.25")
	assert.Contains(t, sectionOf(r.get(linkIn(t, keys, "acme")), "models"), "$0.75")
	assert.Contains(t, sectionOf(r.get("/?search=night"), "services"), ">nightly<")
}

func TestEverySearchFindsAKeyThatWasCut(t *testing.T) {
	r := newRig(t, withDailyAndTotal)
	key := strings.Repeat("株式会社", 10)
	r.play(spending("s", 3).With("customer.id", key))
	r.admin.Guard.Remember(r.trips)
	for _, page := range []string{"/?", "/trips?", "/budgets?name=daily&", "/budgets.csv?"} {
		assert.Regexp(t, "株式~[0-9a-f]{16}", r.get(page+"search="+url.QueryEscape(key)).text, page)
	}
}

func TestABarLeadsToItsDay(t *testing.T) {
	r := newRig(t, withDailyAndTotal)
	r.play(spantest.Agent("writer", callTo("old", 0.75)).Session("a").With("customer.id", "acme"))
	r.wait(24 * time.Hour)
	r.play(spantest.Agent("writer", callTo("new", 0.25)).Session("b").With("customer.id", "acme"))

	for page, section := range map[string]string{
		"/spend": "services", "/spend?service=shop": "models", "/budgets?name=daily": "keys", "/budgets?name=daily&key=acme": "models",
	} {
		day := sectionOf(r.get(linkIn(t, r.get(page).text, "2026-03-01: ")), section)
		assert.Contains(t, day, "$0.75", page)
		assert.NotContains(t, day, "$0.25", page)
	}
}

func TestATripLeadsToTheSessionThatWasNamedAfterIt(t *testing.T) {
	r := newRig(t)
	spans := r.app.Trace(spantest.Agent("lead", spantest.Delegate(storm(""))).Session("ticket-7"))
	for i := range spans {
		r.export(spans[i : i+1])
	}
	require.True(t, r.trips[0].Session.IsTraceID())
	r.admin.Guard.Remember(r.trips)

	trips := r.get("/trips").text
	assert.Equal(t, []string{"ticket-7"}, sessionsIn(trips))
	assert.Contains(t, r.get(linkIn(t, trips, "tool_storm/repeat")).text, "The gate refuses this session until")
	session := r.get(linkIn(t, trips, "ticket-7")).text
	assert.Len(t, sessionsIn(r.get(linkIn(t, session, "All its trips")).text), 1)

	reported := r.trips[0].Session.ID
	assert.Equal(t, []string{"ticket-7"}, sessionsIn(r.get("/trips?session="+reported).text), "an alert has the earlier id")
	assert.Subset(t, r.get("/v1/trips").body["trips"].([]any)[0], map[string]any{"session_id": reported, "moved_to_session_id": "ticket-7"})
}
