package api

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/policy"
	"github.com/otel-runguard/runguard/internal/spantest"
)

func TestPagesAndTheAPIGiveTheGatesAnswer(t *testing.T) {
	for mode, decision := range map[policy.Mode]string{policy.Enforce: "refuse", policy.Observe: "would_refuse"} {
		r := newRig(t, withDailyAndTotal, func(c *guard.Config) { c.Mode = mode })
		r.play(spending("a", 1.5).With("customer.id", "acme"), spending("b", 1).With("customer.id", "acme"), customerSpends("other", 1))
		r.play(storm("loop"), storm("cooled"), spending("dear", 6))
		r.act("cooled/reset", "{}")
		r.act("blocked/block", `{"duration": "1h"}`)
		r.act("b/exempt", `{"duration": "1h"}`)

		var refused []string
		for _, listed := range r.get("/v1/sessions").body["sessions"].([]any) {
			id := listed.(map[string]any)["id"].(string)
			atGate := r.ask("?session=" + url.QueryEscape(id)).body
			for _, key := range []string{"decision", "breaker_state", "reason", "cooldown_remaining_seconds", "budget"} {
				assert.Equal(t, atGate[key], listed.(map[string]any)[key], "%s of %s", key, id)
			}
			if atGate["decision"] == decision {
				refused = append(refused, id)
			}
		}
		assert.ElementsMatch(t, []string{"a", "b", "loop", "dear", "blocked"}, refused)
		assert.ElementsMatch(t, refused, sessionsIn(sectionOf(r.get("/"), "open")))
		assert.Len(t, r.get("/v1/sessions?breaker_state=open").body["sessions"], len(refused))
		assert.Equal(t, decision, r.act("a/reset", "{}").body["decision"])
		assert.Contains(t, r.get("/?search=a").text, "A reset does not lift this")
		assert.Contains(t, sectionOf(r.get("/"), "exempt"), "(in 1h)")
	}
}

func TestASessionThatIsStoppedShortIsNotShownAsClosed(t *testing.T) {
	for name, configure := range map[string]func(*guard.Config){
		"period": twentyADay, "session": func(c *guard.Config) { c.Detectors.Budget.SessionUSD = 20 },
	} {
		r := newRig(t, configure)
		r.play(made("s", "a", 18))
		require.Equal(t, "refuse", r.decide("s", "b", 5), name)
		assert.Equal(t, []string{"s"}, sessionsIn(sectionOf(r.get("/"), "short")), name)
		assert.Contains(t, r.get("/session?id=s").text, "refuses each call of this session that does not fit", name)
		assert.NotEmpty(t, r.get("/v1/sessions/s").body["stopped_short"], name)
		r.act("s/reset", "{}")
		r.raiseTo("acme", 50)
		assert.Empty(t, sectionOf(r.get("/"), "short"), name)
	}
}

func (r *rig) raiseTo(key string, usd float64) reply {
	body := fmt.Sprintf(`{"name": "daily", "key": %q, "limit_usd": %v}`, key, usd)
	return r.do(r.admin.Handler(), http.MethodPost, "/v1/budgets/raise", body, "Content-Type: "+jsonType)
}

func TestAKeyLeadsToItsSessionsAndToWhatElseRefusesThem(t *testing.T) {
	r := newRig(t, twentyADay, func(c *guard.Config) {
		c.Budgets = append(c.Budgets, budget.Config{Name: "team", By: []string{"team"}, Period: budget.Day, LimitUSD: new(4.0)})
	})
	r.play(spending("cheap", 1).With("customer.id", "acme"), spending("dear", 2).With("customer.id", "acme").With("team", "red"))
	r.play(customerSpends("other", 3).With("team", "red"), storm("loop").With("customer.id", "acme"), storm("stranger"))
	r.admin.Guard.Remember(r.trips)

	page := r.get("/budgets?name=daily&key=acme")
	assert.Equal(t, []string{"dear", "cheap", "loop"}, sessionsIn(sectionOf(page, "sessions")))
	assert.Equal(t, []string{"loop"}, sessionsIn(sectionOf(page, "trips")))
	assert.Contains(t, page.text, "refuses 2 of its sessions for another reason")
	assert.Contains(t, r.get(linkIn(t, page.text, "red")).text, "<h1>red in budget team<")
	assert.Contains(t, r.get(linkIn(t, sectionOf(r.get("/session?id=cheap"), "keys"), "acme")).text, "<h1>acme in budget daily<")
}

func TestATripHasAPageThatOutlastsItsSession(t *testing.T) {
	r := newRig(t)
	r.admin.TraceURL = "https://traces.test/{trace_id}"
	trace := r.play(storm("ticket-7")).At(0).TraceID().String()
	r.play(storm("ticket-70"))
	r.admin.Guard.Remember(r.trips)
	session := r.get("/session?id=ticket-7").text
	address := linkIn(t, session, "tool_storm/repeat")
	assert.Equal(t, []string{"ticket-7"}, sessionsIn(r.get(linkIn(t, session, "All its trips")).text))
	assert.Contains(t, r.get(address).text, "The gate refuses this session until")
	at := utc(r.trips[0].Time).Format(time.DateTime)
	assert.Contains(t, sectionOf(reply{text: session}, "trips"), at)

	r.wait(24 * time.Hour)
	page := r.get(address)
	assert.Equal(t, http.StatusOK, page.status)
	for _, text := range []string{at, "no longer holds it", `href="https://traces.test/` + trace, `href="spend?service=shop"`} {
		assert.Contains(t, page.text, text)
	}
	assert.Contains(t, r.get("/v1/trips").text, strings.TrimPrefix(address, "/trip?id="))
	for _, other := range []string{"/session?id=ticket-7", "/?search=ticket-7", "/?search=" + trace[:8], "/trips?from=2026-03-01&to=2026-03-01"} {
		assert.Contains(t, r.get(other).text, address[1:], other)
	}
	assert.NotContains(t, r.get("/trips?from=2026-03-02").text, address[1:])
	assert.Equal(t, http.StatusNotFound, r.get("/trip?id=0").status)
}

func TestSearchFindsServicesBudgetsAndLongKeys(t *testing.T) {
	r := newRig(t, withDailyAndTotal)
	r.play(spending("Zoe", 1), spending("Zoë", 0.5).In("laboratory"))
	for i := range 6 {
		r.play(spending(fmt.Sprint(i), 1).With("customer.id", strings.Repeat("x", i)+"Общество "+strings.Repeat("я", 55)))
	}
	keys := sectionOf(r.get("/?search="+url.QueryEscape("общество")), "keys")
	assert.Equal(t, 6, strings.Count(keys, "Общество яяя"))
	assert.NotContains(t, keys, "\ufffd")
	assert.Contains(t, sectionOf(r.get("/?search=labor"), "services"), ">laboratory<")
	assert.Contains(t, sectionOf(r.get("/?search=Daily"), "budgets"), ">daily<")
	assert.Equal(t, []string{"Zoë", "Zoe"}, sessionsIn(r.get("/?search="+url.QueryEscape("Zoë")).text))
}

func TestABudgetsCountsLeadToTheirKeys(t *testing.T) {
	r := newRig(t, withDailyAndTotal, func(c *guard.Config) { c.Budgets[0].Limits = map[string]float64{"large": 100} })
	r.play(customerSpends("large", 4), customerSpends("over", 3), customerSpends("near", 1.7))
	assert.Regexp(t, `(?s)>over<.*>near<.*>large<`, sectionOf(r.get(linkIn(t, r.get("/budgets?name=daily").text, "Used")), "keys"))
	_, figure, _ := strings.Cut(r.get("/budgets?name=daily").text, "At the limit</dt>")
	keys := sectionOf(r.get(linkIn(t, figure, "1")), "keys")
	assert.Contains(t, keys, ">over<")
	assert.NotContains(t, keys, ">near<")

	assert.Contains(t, r.raiseTo("over", 2.5).body["note"], "still at its limit")
	assert.Contains(t, r.raiseTo("ovre", 5).body["note"], "check its spelling")
	assert.NotContains(t, r.raiseTo("over", 5).body, "note")
	assert.Contains(t, r.raiseTo("over", 0).message(), "between 0.000001 and 1000000000")

	r.wait(24 * time.Hour)
	r.play(customerSpends("over", 1))
	for query, rows := range map[string]int{"search=OVER": 2, "from=2026-03-02": 1, "to=2026-03-01": 4} {
		assert.Equal(t, 1+rows, strings.Count(r.get("/budgets.csv?name=daily&"+query).text, "\n"), query)
	}
}

func TestEveryPageMarksAGuess(t *testing.T) {
	r := newRig(t, withDailyAndTotal)
	turn := spantest.Agent("writer", spantest.Chat(100_000, 10).With("gen_ai.request.model", "has-no-price")).Session("s").With("customer.id", "acme")
	r.play(turn, turn)
	for _, page := range []string{"/", "/session?id=s", "/budgets", "/budgets?name=daily", "/budgets?name=daily&key=acme", "/spend"} {
		assert.Contains(t, r.get(page).text, ">~$", page)
		assert.NotRegexp(t, `(<b>|"n">|highest )\$0\.[36]0`, r.get(page).text, page)
	}
}

func TestTheSessionsOfASpentKeyDoNotHideALoop(t *testing.T) {
	r := newRig(t, withDailyAndTotal)
	for i := range shownOpen {
		r.play(spending(fmt.Sprint("refused-", i), 1).With("customer.id", "acme"))
	}
	r.play(storm("loop"))
	assert.Equal(t, []string{"loop", "refused-0"}, sessionsIn(sectionOf(r.get("/"), "open"))[:2])
}

func TestEachReasonThatRefusesASessionIsShown(t *testing.T) {
	r := newRig(t, withDailyAndTotal)
	r.play(storm("loop").With("customer.id", "acme"), customerSpends("acme", 2))
	for _, page := range []string{"/", "/session?id=loop"} {
		assert.Regexp(t, `(?s)badge ">tool_storm/repeat<.*badge ">budget/period<`, r.get(page).text, page)
	}
	sessions := sectionOf(r.get("/budgets?name=daily&key=acme"), "sessions")
	assert.Contains(t, sessions, "tool_storm/repeat")
	assert.NotContains(t, sessions, "budget/period")
}

func TestTheFrontPageNamesASpentBudgetWhoseSessionsAreGone(t *testing.T) {
	r := newRig(t, twentyADay)
	r.play(customerSpends("acme", 21), customerSpends("other", 1))
	r.wait(6 * time.Hour)
	require.Equal(t, "refuse", r.ask("?session=new", "Baggage: customer.id=acme").body["decision"])

	keys := sectionOf(r.get(linkIn(t, r.get("/").text, "Budget daily is at its limit for 1 key.")), "keys")
	assert.Contains(t, keys, ">acme<")
	assert.NotContains(t, keys, ">other<")
}
