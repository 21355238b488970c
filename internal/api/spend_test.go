package api

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/policy"
	st "github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/internal/spend"
)

const inShop = "Baggage: service.name=shop"

func blocksSurges(c *guard.Config) { c.Detectors.SpendSurge.Action = detect.Block }

// spendAgo has a service spend in so many sessions, and returns the trips of the next sweep.
func (r *rig) spendAgo(service string, ago time.Duration, sessions int, usd float64) []guard.Trip {
	r.export(st.NewApp(service, r.now.Add(time.Microsecond-ago)).Traces(sessions, func(i int) st.Node {
		return spending(fmt.Sprint(service, r.now.Unix(), ago, i), usd)
	}))
	return r.gate.Guard.Sweep()
}

func (r *rig) usualWeek() {
	for hours := 168; hours > 2; hours-- {
		require.Empty(r.t, r.spendAgo("shop", time.Duration(hours)*time.Hour, 2, 0.5))
	}
}

func (r *rig) accept(body string) reply {
	return r.do(r.admin.Handler(), http.MethodPost, "/v1/surges/accept", body, "Content-Type: "+jsonType)
}

func TestASurgeIsShownUntilItIsAccepted(t *testing.T) {
	r := newRig(t)
	assert.Contains(t, r.get("/spend").text, "Nothing was spent from 2026-01-26 to 2026-03-01")
	r.usualWeek()
	r.spendAgo("<new>", 0, 1, 1)
	assert.Contains(t, r.get("/spend").text, "not judged yet")
	assert.Contains(t, r.get("/spend?service=%3Cnew%3E").text, "Spend of &lt;new&gt;")
	page := r.get("/spend?service=shop").text
	assert.Contains(t, page, "Its usual hour costs at most $1.00, and one of $5.00 is a surge.")
	assert.Contains(t, page, "detectors: {budget: {session_usd: 2}}")
	assert.Contains(t, page, "limit_usd: 48\n")
	assert.Equal(t, http.StatusNotFound, r.accept(`{"service": "shop"}`).status)

	trips := r.spendAgo("shop", 0, 20, 0.5)
	require.Len(t, trips, 1)
	assert.Equal(t, `Service "shop" has spent $10.00 this hour, against at most $1.00 before: 10 times as many sessions.`, trips[0].Reason)
	assert.Empty(t, r.spendAgo("shop", -time.Minute, 20, 0.5))
	assert.Equal(t, "unknown_session", r.ask("?session=new", inShop).body["decision"])
	for _, target := range []string{"/", "/spend", "/spend?service=shop"} {
		assert.Contains(t, r.get(target).text, "10 times as many sessions", target)
	}

	assert.Equal(t, http.StatusBadRequest, r.accept(`{}`).status)
	assert.Equal(t, "hour", r.accept(`{"service": "shop"}`).body["pattern"])
	assert.NotContains(t, r.get("/spend").text, "10 times as many sessions")
	assert.NotContains(t, r.get("/spend?service=shop").text, `id="accept"`)
	assert.Empty(t, r.spendAgo("shop", -2*time.Minute, 20, 0.5))
}

func TestCallsThatFillInPastHoursTripNothing(t *testing.T) {
	r := newRig(t)
	r.usualWeek()
	assert.Empty(t, r.spendAgo("shop", time.Hour, 100, 0.5))
}

func TestASurgeThatBlocksRefusesOnlyNewSessions(t *testing.T) {
	r := newRig(t, blocksSurges)
	r.usualWeek()
	r.play(spending("under-way", 0.1))
	require.Len(t, r.spendAgo("shop", 0, 20, 0.5), 1)
	refusal := r.ask("?session=new", inShop)
	require.Equal(t, http.StatusForbidden, refusal.status)
	assert.Equal(t, "spend_surge", refusal.body["detector"])
	assert.InDelta(t, 24*3600, refusal.body["cooldown_remaining_seconds"], 120)
	assert.Contains(t, r.get("/").text, "The gate refuses its new sessions until")

	// The refused run's own spans do not put it under way.
	assert.Equal(t, http.StatusForbidden, r.post("?session=new", r.app.Trace(st.Agent("writer", st.Tool("load", "{}", "x")).Session("new"))).status)
	assert.Contains(t, r.get("/session?id=new").text, "because it is new and its service is surging")
	assert.Equal(t, "allow", r.ask("?session=under-way", inShop).body["decision"])
	assert.Equal(t, "unknown_session", r.ask("?session=other", "Baggage: service.name=other").body["decision"])
	r.act("new/exempt", `{"duration": "1h"}`)
	assert.Equal(t, "allow", r.ask("?session=new", inShop).body["decision"])

	r.wait(23 * time.Hour)
	assert.Equal(t, "refuse", r.ask("?session=later", inShop).body["decision"])
	r.wait(time.Hour + 5*time.Minute)
	assert.Equal(t, "unknown_session", r.ask("?session=later", inShop).body["decision"])
}

func TestASurgeRefusesNobodyWhileObserving(t *testing.T) {
	r := newRig(t, blocksSurges, func(c *guard.Config) { c.Mode = policy.Observe })
	r.usualWeek()
	r.spendAgo("shop", 0, 20, 0.5)
	assert.Equal(t, "would_refuse", r.ask("?session=new", inShop).body["decision"])
	assert.Contains(t, r.get("/spend?service=shop").text, "but the mode is observe")
}

func TestSpendFollowsACallToItsAgentAndCountsItOnce(t *testing.T) {
	r := newRig(t)
	call := st.Chat(100, 10).Costing(2).With("gen_ai.usage.cache_read.input_tokens", 40).With("gen_ai.request.model", "=m")
	spans := r.app.Trace(st.Agent("writer", call).Session("s"))
	for _, one := range append(spans, spans...) {
		r.export(st.Spans{one})
	}
	assert.Equal(t, []any{map[string]any{
		"day": "2026-03-01", "service": "shop", "model": "=m", "agent": "writer", "cost_usd": 2.0, "guessed_usd": 0.0,
		"model_calls": 1.0, "input_tokens": 100.0, "cached_tokens": 40.0, "output_tokens": 10.0,
	}}, r.get("/v1/spend").body["spend"])
	assert.Contains(t, r.get("/spend.csv?service=shop").text, "\n2026-03-01,shop,'=m,writer,2,0,1,100,40,10\n")
	assert.EqualValues(t, 1, spend.ReadTimeline(r.gate.Guard.SpendHistory(), "shop", r.now.UnixNano()).Suggest().Sessions)
}

func TestSpendIsListedByRangeAndPage(t *testing.T) {
	r := newRig(t)
	for _, days := range []int{0, 1, 34, 35, 396, 397} {
		r.spendAgo("shop", time.Duration(days)*24*time.Hour, 1, 1)
	}
	for query, total := range map[string]int{"": 3, "?from=2020-01-01": 5, "?to=2026-02-28": 3, "?from=2026-03-01&to=2026-03-01": 1, "?service=other": 0} {
		assert.EqualValues(t, total, r.get("/v1/spend" + query).body["total"], query)
	}
	next := r.get("/v1/spend?limit=2").body["next_cursor"].(string)
	assert.Contains(t, r.get("/v1/spend?limit=2&cursor="+next).text, `[{"day":"2026-01-26"`)
	assert.Contains(t, r.get("/v1/spend?from=2027-01-01").message(), "from must not be after to")
	assert.Contains(t, r.get("/spend?from=yesterday").text, "from must be a day such as")
	assert.Contains(t, r.get("/spend?from=2026-02-01&service=shop").text, `href="spend.csv?service=shop&amp;from=2026-02-01"`)
}

func TestMadeUpServicesTakeNoRoomFromEarlierDays(t *testing.T) {
	r := newRig(t, func(c *guard.Config) { c.Limits.MaxMemoryMiB = 8 })
	r.usualWeek()
	before := r.get("/v1/spend?service=shop&to=2026-02-28").text
	for i := range 5000 {
		r.export(st.NewApp(fmt.Sprint("made-up-", i), r.now).Trace(st.Chat(1, 1).Costing(2)))
	}
	assert.Equal(t, before, r.get("/v1/spend?service=shop&to=2026-02-28").text)
	assert.Less(t, r.get("/v1/spend").body["total"], 2500.0)
	assert.Len(t, r.spendAgo("shop", 0, 20, 0.5), 1)
}

// BenchmarkSpendPage has 500 services with two models each, on every day of 13 months.
func BenchmarkSpendPage(b *testing.B) {
	r := newRig(b, func(c *guard.Config) { c.Limits.MaxMemoryMiB = 2048 })
	for service := range 500 {
		app := st.NewApp(fmt.Sprint("service-", service), r.now)
		var spans st.Spans
		for day := range spend.KeptDays {
			app.Now = r.now.AddDate(0, 0, -day)
			spans = append(spans, app.Trace(st.Sequence(st.Chat(10, 1).Costing(1), st.Chat(10, 1).Costing(1).With("gen_ai.request.model", "other")))...)
		}
		r.export(spans)
	}
	require.Len(b, spend.Rows(r.gate.Guard.SpendHistory(), spend.Range{To: spend.DayOf(r.now.UnixNano())}), 2*500*spend.KeptDays)
	handler := r.admin.Handler()
	for name, target := range map[string]string{"35 days": "/spend", "13 months": "/spend?from=2025-01-01"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "http://localhost"+target, nil))
			}
		})
	}
}
