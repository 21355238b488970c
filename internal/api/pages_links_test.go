package api

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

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
