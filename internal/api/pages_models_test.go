package api

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/internal/spend"
)

func callTo(model string, usd float64) spantest.Node {
	return spantest.Chat(100, 10).Costing(usd).With("gen_ai.request.model", model)
}

func costsByModel(of any) map[string]float64 {
	costs := map[string]float64{}
	for _, line := range of.(map[string]any)["models"].([]any) {
		line := line.(map[string]any)
		costs[line["model"].(string)] = line["cost_usd"].(float64)
	}
	return costs
}

func TestACustomersSpendLeadsToItsModelsAfterItsSessionsAreGone(t *testing.T) {
	r := newRig(t, withDailyAndTotal)
	r.play(spantest.Agent("writer", callTo("old", 0.75)).Session("last week").With("customer.id", "acme"))
	r.wait(7 * 24 * time.Hour)
	r.play(spantest.Agent("writer", callTo("small", 0.25), callTo("<large>", 0.75)).Session("today").With("customer.id", "acme"))
	r.play(spantest.Agent("writer", callTo("small", 0.5)).Session("stranger").With("customer.id", "other"))

	key := r.get("/budgets?name=daily&key=acme")
	assert.Regexp(t, `(?s)2026-03-08.*&lt;large&gt;.*\$0.75.*75%.*small.*\$0.25.*25%`, sectionOf(key, "models"))
	assert.Regexp(t, `(?s)today.*By model: &lt;large&gt; \$0.75, small \$0.25<`, sectionOf(key, "sessions"))
	assert.Regexp(t, `(?s)&lt;large&gt;.*\$0.75.*small.*\$0.25`, sectionOf(r.get(linkIn(t, key.text, "today")), "models"))
	assert.Regexp(t, `(?s)today.*&lt;large&gt;.*stranger.*small`, sectionOf(r.get("/?service=shop"), "list"))

	pastKeys := r.get("/budgets?name=daily&period=2026-03-01T00:00:00%2B09:00")
	for _, address := range []string{linkIn(t, sectionOf(key, "periods"), "2026-03-01"), linkIn(t, pastKeys.text, "acme")} {
		models := sectionOf(r.get(address), "models")
		assert.Regexp(t, `(?s)2026-03-01.*old.*\$0.75.*100%`, models)
		assert.NotContains(t, models, "small")
	}
	assert.Contains(t, sectionOf(r.get("/budgets?name=daily&key=acme&period=2026-03-04T00:00:00Z"), "models"), "Nothing was spent")

	balance := r.get("/v1/budgets?name=daily&key=acme").body["budgets"].([]any)[0]
	assert.Equal(t, map[string]float64{"<large>": 0.75, "small": 0.25}, costsByModel(balance))
}

func TestAModelsSpendMovesWithItsCall(t *testing.T) {
	r := newRig(t, withDailyAndTotal)
	r.play(spantest.Agent("helper", callTo("own", 0.25)).Conversation("helper"))
	helper := spantest.Agent("helper", callTo("lent", 0.5)).Conversation("helper")
	spans := r.app.Trace(spantest.Agent("lead", spantest.Tool("ask", "{}", "done").Over(helper)).Session("alice").With("customer.id", "acme"))
	for i := range spans {
		r.export(spans[i : i+1])
	}
	r.export(spans)

	assert.Equal(t, map[string]float64{"own": 0.25}, costsByModel(r.get("/v1/sessions/helper").body))
	assert.Equal(t, map[string]float64{"lent": 0.5}, costsByModel(r.get("/v1/sessions/alice").body))
	byKey := map[any]any{}
	for _, balance := range r.get("/v1/budgets?name=daily").body["budgets"].([]any) {
		byKey[balance.(map[string]any)["key"]] = costsByModel(balance)
	}
	assert.Equal(t, map[any]any{"": map[string]float64{"own": 0.25}, "acme": map[string]float64{"lent": 0.5}}, byKey)
}

func TestModelsPastTheLimitStillAddUp(t *testing.T) {
	r := newRig(t)
	calls := spantest.Each(spend.MaxModels+3, func(i int) spantest.Node { return callTo(fmt.Sprint("model-", i), 0.125) })
	r.play(spantest.Agent("writer", calls).Session("s"))

	costs := costsByModel(r.get("/v1/sessions/s").body)
	assert.Len(t, costs, spend.MaxModels+1)
	assert.InDelta(t, 0.375, costs[spend.Other], 1e-9)
	assert.Contains(t, r.get("/?service=shop").text, "By model: not kept by model $0.38, model-0 $0.13, model-1 $0.13, and 14 more")
	assert.Regexp(t, `not kept by model.*\$0.38`, sectionOf(r.get("/session?id=s"), "models"))
}

func TestAModelLeadsToTheServiceThatSpentMostOnIt(t *testing.T) {
	r := newRig(t)
	r.play(callTo("large", 3).In("lab"))
	r.play(spantest.Agent("writer", callTo("large", 1), callTo("small", 2.5)))

	page := r.get("/spend?from=2026-02-27")
	models := sectionOf(page, "models")
	assert.Regexp(t, `(?s)large.*\$4.00.*\$3.00 of it was spent by.*>lab<.*small.*\$2.50 of it was spent by.*>shop<`, models)
	assert.Equal(t, "/spend?service=lab&from=2026-02-27", linkIn(t, models, "lab"))
	assert.Regexp(t, `(?s)writer.*\$3.50 of it was spent by.*>shop<`, sectionOf(page, "agents"))
}
