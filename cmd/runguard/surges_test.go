package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	st "github.com/otel-runguard/runguard/internal/spantest"
)

func TestASurgeIsFoundWhateverTheOrderOfTheInput(t *testing.T) {
	var spans st.Spans
	for day, sessions := range []int{4, 1, 1, 1, 1, 11, 1, 40} {
		spans = append(spans, st.NewApp("shop", start.AddDate(0, 0, day)).Traces(sessions, func(i int) st.Node {
			return st.Chat(10, 1).Costing(1).Session(fmt.Sprint(day, "/", i)).Lasting(time.Second)
		})...)
	}
	got := prose(runReplay(jsonLines(t, spans...)))
	assert.Contains(t, got, "No session tripped. 1 trip for surges in a service's spend.")
	assert.Contains(t, got, "has spent $33.00 this hour, against at most $11.00 before: 3 times as many sessions.")
	assert.Contains(t, got, "detectors: {budget: {session_usd: 3}} budgets: - name: shop-daily services: [shop] period: day limit_usd: 22")
	slices.Reverse(spans)
	assert.Equal(t, got, prose(runReplay(jsonLines(t, spans...))))
}

func TestSuggestedBudgetsCanBePasted(t *testing.T) {
	const service = `R&D "bot" ${x}: é`
	var spans st.Spans
	for day := range 5 {
		spans = append(spans, st.NewApp(service, start.AddDate(0, 0, day)).Traces(5, func(int) st.Node { return st.Chat(10, 1).Costing(1) })...)
	}
	input := jsonLines(t, spans...)
	_, pasted, _ := strings.Cut(runReplay(input).stdout, "under the runguard processor:\n")
	pasted, _, _ = strings.Cut(pasted, "\n\n")
	got := runReplay(input, "--format", "json", "--config", "yaml:processors:\n  runguard:\n"+pasted)
	assert.Empty(t, got.stderr)
	assert.Contains(t, got.stdout, `"spent_usd":5,"limit_usd":10,"refused_calls":0`)
}
