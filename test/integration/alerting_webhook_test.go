//go:build integration

package integration

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/test/harness"
)

const alertingTripCount = `sum(sum_over_time(runguard:counter:gain{counter="trips"}[1h]))`

// alertingReader is a config that serves the collector's metrics with these settings.
func alertingReader(settings string) string {
	return fmt.Sprintf(`service: {telemetry: {metrics: {readers: [{pull: {exporter: {prometheus: {host: 127.0.0.1, port: "${env:METRICS_PORT}", %s}}}}]}}}`, settings)
}

func TestAlertingRunawaysReachTheWebhookAndHealthyAgentsDoNot(t *testing.T) {
	t.Parallel()
	collector := harness.StartCollectorWith(t, harness.CollectorOptions{Shipped: true, Configs: []string{alertingShipped(t, "collector-config.yaml")}})
	stack := startAlertingStack(t, collector.Admin, collector.Metrics)

	var spans float64
	for range harness.Spans(alertingPlay(t, collector, alertingHealthy(t)...)...) {
		spans++
	}
	stack.await(`sum(sum_over_time(runguard:counter:gain{counter="spans"}[1h]))`, spans)
	stack.awaitFreshReading()
	require.Empty(t, stack.query(`ALERTS{alertstate="firing"}`))

	alertingPlay(t, collector, "cascade_stuck", "storm_in_one_run", "recursion_unwinds", "drift_growing_payloads",
		"budget_spent_slowly", "storm_outer_loop_no_content", "storm_queue")
	expected := []string{
		"/page RunGuardBreakerOpened cascade-stuck validation_cascade",
		"/page RunGuardBreakerOpened storm-in-one-run tool_storm",
		"/page RunGuardBreakerOpened recursion-unwinds recursion",
		"/page RunGuardBreakerOpened drift-growing-payloads cost_drift",
		"/page RunGuardBreakerOpened budget-spent-slowly budget",
		"/ticket RunGuardTripped storm-outer-loop-no-content tool_storm",
		"/ticket RunGuardToolOutage storm-queue tool_outage",
	}
	stack.awaitWebhook(expected...)

	collector.Crash()
	collector.Restart()
	alertingPlay(t, collector, "storm_cycle")
	for _, alert := range stack.awaitWebhook(append(expected, "/page RunGuardBreakerOpened storm-cycle tool_storm")...) {
		assert.Contains(t, alert.Annotations["summary"], alert.Labels["service"])
		assert.True(t, strings.HasSuffix(alert.Annotations["runbook_url"], "/docs/runbook.md#"+alert.Labels["detector"]), alert)
		require.Equal(t, "http://"+collector.Admin+"/?service="+alert.Labels["service"], alert.Annotations["sessions_url"])
		status, _ := harness.Fetch(t, http.MethodGet, alert.Annotations["sessions_url"], "", nil)
		assert.Equal(t, http.StatusOK, status, "the live page")
		if alert.Labels["service"] == "storm-cycle" {
			_, trips := harness.Fetch(t, http.MethodGet, alert.Annotations["trips_url"], "", nil)
			assert.Contains(t, trips, "storm_cycle-1", "the trips page names the session")
		}
	}
	_, page := harness.Fetch(t, http.MethodGet, "http://"+collector.Admin+"/?service=storm-cycle", "", nil)
	assert.Contains(t, page, "storm_cycle-1", "the live page names the session")
}

// alertingSurge has a service that spent a dollar yesterday spend $20 now, in sessions that each stay within budget.
func alertingSurge(t *testing.T, collector *harness.Collector, service string) {
	t.Helper()
	collector.Send(spantest.NewApp(service, time.Now().Add(-24*time.Hour)).Trace(spantest.Chat(1, 1).Costing(1))...)
	// A minute ahead, so that the hour cannot be over when the spans arrive.
	collector.Send(spantest.NewApp(service, time.Now().Add(time.Minute)).Traces(20, func(int) spantest.Node {
		return spantest.Chat(1, 1).Costing(1).Lasting(time.Millisecond)
	}).Batch())
	harness.Await(t, "the surge's gauge", func() bool { return strings.Contains(collector.Scrape(), "otelcol_processor_runguard_surges{") })
}

func TestAlertingASurgeReachesTheWebhook(t *testing.T) {
	t.Parallel()
	collector := harness.StartCollector(t, harness.Listeners)
	stack := startAlertingStack(t, collector.Admin, collector.Metrics)
	alertingSurge(t, collector, "shop")
	alert := stack.awaitWebhook("/page RunGuardSpendSurge shop ")[0]
	_, page := harness.Fetch(t, http.MethodGet, alert.Annotations["spend_url"], "", nil)
	assert.Contains(t, page, "has spent $20.00 this hour, against at most $1.00 before: 20 times as many sessions")
}

func TestAlertingReadsEverySpellingOfTheMetrics(t *testing.T) {
	t.Parallel()
	spellings := []struct{ settings, trips, uptime string }{
		{"", "trips", "uptime"},
		{"without_type_suffix: false", "trips_total", "uptime_seconds_total"},
		{"without_units: false, without_scope_info: false", "trips_total", "uptime_seconds_total"},
	}
	var collectors []*harness.Collector
	var targets []string
	for _, spelling := range spellings {
		collector := harness.StartCollector(t, alertingReader(spelling.settings))
		collectors, targets = append(collectors, collector), append(targets, collector.Metrics)
		// Before Prometheus has ever seen this collector.
		alertingPlay(t, collector, "storm_in_one_run")
	}
	stack := startAlertingStack(t, collectors[0].Admin, targets...)

	for i, spelling := range spellings {
		assert.Regexp(t, `(?m)^otelcol_processor_runguard_`+spelling.trips+`\{`, collectors[i].Scrape(), spelling.settings)
		assert.Regexp(t, `(?m)^otelcol_process_`+spelling.uptime+`[ {]`, collectors[i].Scrape(), spelling.settings)
	}
	for _, series := range []string{
		`runguard:counter:gain{counter="trips"}`, `runguard:counter:gain{counter="cost_usd"}`, `runguard:counter:gain{counter="tokens"}`,
		`runguard:collector:start_time`, `otelcol_processor_runguard_sessions`,
	} {
		stack.await("count(count by (instance) (last_over_time("+series+"[1h])))", float64(len(spellings)))
	}
	stack.awaitWebhook("/page RunGuardBreakerOpened storm-in-one-run tool_storm")
}

func TestAlertingCountsEachTripOnceThroughRestarts(t *testing.T) {
	t.Parallel()
	collector := harness.StartCollector(t)
	stack := startAlertingStack(t, collector.Admin, collector.Metrics)
	// Each new process forgets the recording, so its counter comes back as 1.
	trip := func() { alertingPlay(t, collector, "storm_in_one_run") }
	requireCount := func(expected float64, when string) {
		stack.awaitFreshReading()
		require.Equal(t, []float64{expected}, stack.query(alertingTripCount), when)
	}
	trip()
	requireCount(1, "a first trip")

	require.NoError(t, collector.Signal(syscall.SIGSTOP))
	t.Cleanup(func() { _ = collector.Signal(syscall.SIGCONT) })
	stack.await(`absent(runguard:counter)`, 1)
	require.NoError(t, collector.Signal(syscall.SIGCONT))
	requireCount(1, "after failed scrapes")

	collector.Crash()
	collector.Restart()
	trip()
	requireCount(2, "after a crash")

	require.NoError(t, collector.Signal(syscall.SIGHUP))
	harness.Await(t, "the reload", func() bool { return strings.Count(collector.Log(), "Everything is ready") == 2 })
	http.DefaultClient.CloseIdleConnections()
	trip()
	requireCount(3, "after a reload")

	stack.prometheus.Crash()
	stack.startPrometheus()
	requireCount(3, "after Prometheus's crash")

	stack.prometheus.Crash()
	collector.Crash()
	collector.Restart()
	stack.startPrometheus()
	requireCount(3, "after both have crashed")
	trip()
	requireCount(4, "a trip after both have crashed")
}
