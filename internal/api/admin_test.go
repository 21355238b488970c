package api

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const anHour = `{"duration": "1h"}`

func TestASessionShowsItsEvidenceAndNoContent(t *testing.T) {
	r := newRig(t)
	spans := r.play(storm("s"))

	shown := r.get("/v1/sessions/s")

	assert.Subset(t, shown.body, map[string]any{
		"id": "s", "service": "shop", "mode": "enforce", "breaker_state": "open", "detector": "tool_storm",
		"cost_usd": 0.4, "total_cost_usd": 0.4, "budget_usd": 5.0, "turns": 1.0, "model_calls": 4.0, "tool_calls": 4.0,
		"input_tokens": 400.0, "output_tokens": 40.0, "last_seen": "2026-03-01T12:00:00Z",
	})
	require.Len(t, shown.body["trips"], 1)
	lastCall := spans.At(-2)
	assert.Subset(t, shown.body["trips"].([]any)[0], map[string]any{
		"action": "block", "pattern": "repeat", "tool": "search", "observed": 4.0, "threshold": 4.0,
		"trace_id": lastCall.TraceID().String(), "span_id": lastCall.SpanID().String(),
	})
	assert.Len(t, shown.body["recent_tool_calls"], 4)
	assert.Len(t, shown.body["recent_turns"], 1)
	assert.NotContains(t, shown.text, "secret")
}

func TestAnyIDCanBeShownAndReset(t *testing.T) {
	r := newRig(t)
	for _, id := range []string{"a/b", "a b?c#d%41", "会話", "-", "reset", ".."} {
		r.play(storm(id))
		assert.Equal(t, id, r.get("/v1/sessions/-?id=" + url.QueryEscape(id)).body["id"])
		if id != ".." {
			assert.Equal(t, id, r.get("/v1/sessions/" + url.PathEscape(id)).body["id"])
		}
		assert.Subset(t, r.act("-/reset?id="+url.QueryEscape(id), "").body, map[string]any{"id": id, "breaker_state": "closed"})
	}
	assert.Equal(t, "reset", r.get("/v1/sessions/reset?id=..").body["id"], "only a - gives way to ?id=")
}

func TestAnUnknownSessionIsNotFoundAndNotCreated(t *testing.T) {
	r := newRig(t)
	assert.Equal(t, http.StatusNotFound, r.get("/v1/sessions/s").status)
	assert.Equal(t, http.StatusNotFound, r.act("s/reset", "").status)
	assert.Zero(t, r.get("/v1/sessions").body["total"])
	assert.Zero(t, r.logs.Len())
}

func TestResetStartsTheBudgetAfresh(t *testing.T) {
	r := newRig(t)
	r.play(spending("s", 6))
	assert.Subset(t, r.act("s/reset", "").body, map[string]any{"breaker_state": "closed", "cost_usd": 0.0, "total_cost_usd": 6.0})
	r.play(spending("s", 4))
	assert.Subset(t, r.ask("?session=s").body, map[string]any{"decision": "allow", "cost_usd": 4.0})
	r.play(spending("s", 1))
	assert.Subset(t, r.ask("?session=s").body, map[string]any{"decision": "refuse", "detector": "budget"})
}

func TestABlockHoldsUntilItExpiresEvenForAnIdleOrUnseenSession(t *testing.T) {
	r := newRig(t)
	r.play(spending("seen", 0.01))
	for _, id := range []string{"seen", "unseen"} {
		assert.Equal(t, "2026-03-02T12:00:00Z", r.act(id+"/block", `{"duration": "24h"}`).body["blocked_until"])
	}
	r.wait(23 * time.Hour)
	for _, id := range []string{"seen", "unseen"} {
		assert.Subset(t, r.ask("?session="+id).body, map[string]any{
			"decision": "refuse", "detector": "manual", "cooldown_remaining_seconds": 3600.0,
			"reason": "An operator has blocked the session until 2026-03-02T12:00:00Z.",
		})
	}
	r.wait(time.Hour)
	assert.Equal(t, http.StatusOK, r.ask("?session=seen&session=unseen").status)
}

func TestTheCooldownOfABlockCoversATripThatOutlastsIt(t *testing.T) {
	r := newRig(t)
	r.play(storm("looping"), spending("spent", 6))
	for id, remaining := range map[string]any{"looping": 60.0, "spent": nil} {
		assert.Equal(t, remaining, r.act(id+"/block", `{"duration": "5s"}`).body["cooldown_remaining_seconds"])
	}
}

func TestAnExemptSessionIsReportedButNotRefusedUntilTheExemptionExpires(t *testing.T) {
	r := newRig(t)
	assert.Equal(t, "2026-03-01T12:10:00Z", r.act("s/exempt", `{"duration": "10m"}`).body["exempt_until"])
	r.play(spending("s", 6))
	assert.Len(t, r.trips, 1)
	r.wait(10*time.Minute - time.Second)
	assert.Equal(t, "allow", r.ask("?session=s").body["decision"])
	r.wait(time.Second)
	assert.Subset(t, r.ask("?session=s").body, map[string]any{"decision": "refuse", "detector": "budget"})
}

func TestTheLatestActionHoldsAndEachIsLogged(t *testing.T) {
	r := newRig(t)
	r.play(spending("s", 0.01))
	for _, step := range [][2]string{{"block", "refuse"}, {"exempt", "allow"}, {"block", "refuse"}, {"reset", "allow"}} {
		r.act("s/"+step[0], anHour)
		assert.Equal(t, step[1], r.ask("?session=s").body["decision"])

		want := map[string]any{"action": step[0], "session_id": "s", "scope": "", "service": "shop", "remote_address": "192.0.2.1:1234"}
		if step[0] != "reset" {
			want["duration"] = "1h0m0s"
		}
		logged := r.logs.TakeAll()
		require.Len(t, logged, 1)
		assert.Equal(t, want, logged[0].ContextMap())
	}
}

func TestABadOrderIsNamedAndChangesNothing(t *testing.T) {
	r := newRig(t)
	for body, message := range map[string]string{
		``:                              "must be JSON",
		`{}`:                            "duration must be",
		`{"duration": 60}`:              "must be JSON",
		`{"duration": "60"}`:            `not "60"`,
		`{"duration": "1d"}`:            `not "1d"`,
		`{"duration": "-1h"}`:           "between 1s and a year",
		`{"duration": "0s"}`:            "between 1s and a year",
		`{"duration": "9000h"}`:         "between 1s and a year",
		`{"duration": "1h", "why": ""}`: `"why"`,
		anHour + anHour:                 "nothing after it",
	} {
		for _, action := range []string{"block", "exempt"} {
			answer := r.act("s/"+action, body)
			assert.Equal(t, http.StatusBadRequest, answer.status, body)
			assert.Contains(t, answer.message(), message)
		}
	}
	assert.Equal(t, http.StatusRequestEntityTooLarge, r.act("s/block", strings.Repeat(" ", 2000)+anHour).status)
	assert.Zero(t, r.get("/v1/sessions").body["total"])
	assert.Zero(t, r.logs.Len())
}

func TestAnActionThatWouldMissItsSessionsScopeSaysSo(t *testing.T) {
	r := newRig(t, scopedBy("tenant"))
	r.app.Resource = map[string]any{"tenant": "a"}
	r.play(spending("s", 0.01))
	assert.Contains(t, r.get("/v1/sessions/s").message(), "?scope=")
	assert.Contains(t, r.act("s/reset", "").message(), "?scope=")
	assert.Contains(t, r.act("s/block", anHour).message(), "?scope=")
	assert.Equal(t, http.StatusOK, r.act("s/block?scope=", anHour).status)
	assert.Equal(t, "allow", r.ask("?session=s&scope=a").body["decision"])
	r.act("s/block?scope=a", anHour)
	assert.Equal(t, "refuse", r.ask("?session=s&scope=a").body["decision"])

	assert.Contains(t, newRig(t).act("s/block?scope=a", anHour).message(), "session.scope is not set")
}
