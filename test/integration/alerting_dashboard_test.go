//go:build integration

package integration

import (
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/test/harness"
)

func TestAlertingEveryDashboardQueryReturnsData(t *testing.T) {
	t.Parallel()
	var dashboard struct {
		Templating struct {
			List []struct{ Name, Query, AllValue string }
		}
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(alertingShipped(t, "deploy/grafana/dashboard.json")), &dashboard))
	collector := harness.StartCollector(t, harness.Listeners,
		`processors: {runguard: {limits: {max_sessions: 2}, budgets: [{name: all, period: month, limit_usd: 0.01, timezone: `+harness.NoonZone(time.Now())+`}]}}`)
	// The recordings are of another month, so they spend none of this one's budget.
	collector.Send(spantest.NewApp("shop", time.Now()).Trace(spantest.Chat(1, 1).Costing(1))...)
	collector.Send(spantest.NewApp("storm-outer-loop-no-content", time.Now().Add(-time.Second)).Trace(spantest.Chat(100, 1).With("gen_ai.usage.cache_read.input_tokens", 50))...)
	alertingSurge(t, collector, "surging")
	// What only a whole session can show is counted half a minute later.
	collector.Send(spantest.NewApp("storm-outer-loop-no-content", time.Now()).Trace(spantest.Chat(1, 1).Dropping(40))...)
	alertingPlay(t, collector, append(alertingHealthy(t), "storm_outer_loop_no_content", "storm_in_one_run")...)
	status, body := harness.Fetch(t, http.MethodGet, "http://"+collector.Gate+"/v1/gate?session=storm_in_one_run-1", "", nil)
	require.Equal(t, http.StatusForbidden, status, body)
	stack := startAlertingStack(t, collector.Admin, collector.Metrics)

	require.Len(t, dashboard.Templating.List, 2)
	service := dashboard.Templating.List[1]
	call := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(service.Query)
	require.NotNil(t, call, service.Query)
	var services []string
	stack.get("label/"+call[2]+"/values", url.Values{"match[]": {call[1]}}, &services)
	require.Contains(t, services, "storm-outer-loop-no-content")

	require.NotEmpty(t, dashboard.Panels)
	for _, chosen := range []string{service.AllValue, "storm-outer-loop-no-content"} {
		variables := strings.NewReplacer("$"+service.Name, chosen, "$__range", "6h", "$__interval", "3m")
		for _, panel := range dashboard.Panels {
			require.NotEmpty(t, panel.Targets, panel.Title)
			for _, target := range panel.Targets {
				query := variables.Replace(target.Expr)
				assert.NotEmpty(t, stack.query("("+query+") > 0"), "%s: %s", panel.Title, query)
				for _, label := range regexp.MustCompile(`{{(\w+)}}`).FindAllStringSubmatch(target.LegendFormat, -1) {
					assert.Regexp(t, `^(sum|max) by \([^)]*\b`+label[1]+`\b`, query, "the legend of %s", panel.Title)
				}
			}
		}
	}
}
