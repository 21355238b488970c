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
