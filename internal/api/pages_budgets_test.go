package api

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/spantest"
)

func withDailyAndTotal(c *guard.Config) {
	c.Budgets = []budget.Config{
		{Name: "daily", By: []string{"customer.id"}, Period: budget.Day, LimitUSD: new(2.0), Timezone: "Asia/Tokyo"},
		{Name: "total", Period: budget.Month},
	}
}

func customerSpends(customer string, usd float64) spantest.Node {
	return spending("of "+customer, usd).With("customer.id", customer)
}

func TestBudgetPagesLeadFromAllBudgetsToOneKeysPast(t *testing.T) {
	r := newRig(t, withDailyAndTotal)
	r.play(customerSpends("R&D team", 1), customerSpends("early", 0.5))
	r.wait(48 * time.Hour)
	r.play(customerSpends("R&D team", 3), customerSpends("near", 1.7), spending("nameless", 0.25))

	all := r.get("/budgets").text
	assert.Regexp(t, `daily</a><td class="n">\$4.95<td class="n">2<td class="n"><a[^>]*>1</a><td class="n"><a[^>]*>1<`, all)
	assert.Regexp(t, `total</a><td class="n">\$6.45<`, all)

	daily := r.get(linkIn(t, all, "daily"))
	assert.Regexp(t, `(?s)2026-03-01: </a><b>\$1.50.*2026-03-02: </span><b>\$0.00.*marked"><a[^>]*>2026-03-03: </a><b>\$4.95`, daily.text)
	assert.Regexp(t, `(?s)R&amp;D team.*150%.*at the limit.*near the limit.*unattributed.*\$0.25<td class="n">none`, sectionOf(daily, "keys"))
	assert.NotContains(t, daily.text, "early")
	assert.Contains(t, daily.text, `value="2026-03-01T00:00:00&#43;09:00"`)
	assert.Contains(t, r.get("/budgets?name=daily&period=2026-03-01T00:00:00%2B09:00").text, "early")
	assert.NotContains(t, sectionOf(r.get("/budgets?name=daily&search=r%26d+T"), "keys"), ">near<")

	key := r.get(linkIn(t, daily.text, "R&amp;D team"))
	assert.Contains(t, key.text, "It has spent $3.00 of $2.00 in the current day, which ends at 2026-03-03 15:00:00 UTC (in 3h). Until then the gate refuses")
	assert.Regexp(t, `(?s)2026-03-03.*\$3.00.*2026-03-01.*\$1.00`, sectionOf(key, "periods"))
	assert.Contains(t, r.get("/session?id=of+R%26D+team").text, "A reset does not lift this")

	assert.NotContains(t, r.get("/budgets?name=total").text, "data-post", "it has no limit to raise")
	assert.Equal(t, http.StatusNotFound, r.get("/budgets?name=weekly").status)
	assert.Contains(t, newRig(t).get("/budgets").text, "No budget for a customer")
}

func TestAKeyStaysTextInASpreadsheet(t *testing.T) {
	r := newRig(t, withDailyAndTotal)
	cells := map[string]string{
		"acme": "acme", `a "b", c`: `a "b", c`, "Zoë": "Zoë", "marketing": "marketing", "a;=1": "a;'=1", "a\n=1": `a\n=1`,
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@A1": "'@A1", " =1": "' =1", "007": "007", "1e5": "1e5", "TRUE": "TRUE", "March1": "March1",
	}
	var want []string
	for key, cell := range cells {
		r.play(customerSpends(key, 1.25))
		want = append(want, cell)
	}
	r.wait(24 * time.Hour)
	file := r.get("/budgets.csv?name=daily")
	text, marked := strings.CutPrefix(file.text, "\ufeff")
	assert.True(t, marked, "Excel needs the mark to read ë")
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	require.NoError(t, err)
	var got []string
	for _, row := range rows[1:] {
		got = append(got, row[1])
	}
	assert.ElementsMatch(t, want, got)
	assert.Equal(t, `name,key,unattributed,period_start,period_end,spent_usd,limit_usd,model_calls,input_tokens,output_tokens,day,guessed_usd
daily,acme,false,2026-03-01T00:00:00+09:00,2026-03-02T00:00:00+09:00,1.25,2,1,100,10,2026-03-01,0
`, r.get("/budgets.csv?name=daily&key=acme").text)
	assert.Equal(t, http.StatusBadRequest, r.get("/budgets.csv?budget=daily").status)
}

func TestThePageOfTripsFiltersAndOutlastsSessions(t *testing.T) {
	r := newRig(t, withDailyAndTotal, func(c *guard.Config) { c.Detectors.ToolStorm.Action = detect.Warn })
	for i := range pageRows + 1 {
		r.play(storm(fmt.Sprint("night-", i)))
	}
	r.wait(8 * time.Hour)
	spans := r.play(storm("morning").In("lab"))
	r.play(customerSpends("acme", 3))
	r.admin.Guard.Remember(r.trips)

	page := r.get("/trips").text
	assert.Contains(t, page, "Showing 1 to 50 of 53.")
	assert.Regexp(t, `(?s)key=acme">acme</a>.*badge block.*morning.*badge warn`, page)
	assert.Equal(t, []string{"night-2", "night-1", "night-0"}, sessionsIn(r.get(linkIn(t, page, "Next page")).text))
	for _, query := range []string{"service=lab&detector=tool_storm", "within=1h&action=warn", "search=MORN", "search=" + spans.At(0).TraceID().String()} {
		assert.Equal(t, []string{"morning"}, sessionsIn(r.get("/trips?"+query).text), query)
	}
	assert.Contains(t, r.get("/trips?detector=recursion").text, "No trip matches, of the 53 kept.")
	assert.Contains(t, r.get("/trips?service=_other").text, "Showing 1 to 50 of 53.")

	assert.Contains(t, r.get("/").text, `Warned</dt><dd><a href="./?only=warned">1<`)
	assert.Contains(t, r.get("/session?id=morning").text, "The gate allows this session, with a warning")
}

func TestAnActionIsNotTheLastSpanAndASpentBudgetSaysWhenItExpires(t *testing.T) {
	r := newRig(t)
	r.play(spending("s", 6))
	assert.Contains(t, r.get("/session?id=s").text, "until it is reset, or expires at 2026-03-01 13:00:00 UTC")
	r.wait(10 * time.Minute)
	r.act("s/reset", "{}")
	assert.Contains(t, r.get("/session?id=s").text, "Its last span ended at 2026-03-01 12:00:01 UTC")
}
