//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/test/harness"
)

type slackAttachment struct {
	Title, Fallback, Text, Color string
	TitleLink                    string   `json:"title_link"`
	Markup                       []string `json:"mrkdwn_in"`
}

// startSlack runs Alertmanager on the shipped Slack config, with a receiver on loopback in Slack's place.
func startSlack(t *testing.T) (s *alertingStack, alertmanager string, next func() slackAttachment) {
	posts := make(chan slackAttachment, 16)
	slack := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var message struct{ Attachments []slackAttachment }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&message))
		for _, attachment := range message.Attachments {
			posts <- attachment
		}
		fmt.Fprint(w, "ok")
	}))
	t.Cleanup(slack.Close)
	s, alertmanager = &alertingStack{t: t, folder: t.TempDir(), address: harness.FreeAddress(t)}, harness.FreeAddress(t)
	writeFiles(t, s.folder, map[string]string{
		"slack.yaml": alertingShipped(t, "deploy/alertmanager/slack.yaml", "/etc/alertmanager", s.folder),
		"slack.tmpl": alertingShipped(t, "deploy/alertmanager/slack.tmpl"),
		"slack-url":  slack.URL + "\n",
	})
	s.run("prometheus-alertmanager", alertmanager, "--config.file=slack.yaml", "--storage.path=alertmanager", "--cluster.listen-address=")
	return s, alertmanager, func() slackAttachment {
		harness.Await(t, "a post to Slack", func() bool { return len(posts) > 0 })
		return <-posts
	}
}

func writeFiles(t *testing.T, folder string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
}

// startSlackFor adds Prometheus, on the Compose file's config.
func startSlackFor(t *testing.T, collector *harness.Collector) (next func() slackAttachment) {
	stack, alertmanager, next := startSlack(t)
	writeFiles(t, stack.folder, map[string]string{
		"rules.yaml": alertingShipped(t, "deploy/prometheus/rules.yaml", "localhost:4391", collector.Admin),
		"prometheus.yaml": alertingShipped(t, "deploy/compose/prometheus.yaml",
			"15s", "1s", "alertmanager:9093", alertmanager, "collector:8888", collector.Metrics),
	})
	stack.startPrometheus()
	return next
}

func TestAlertingSlackGetsABudgetThatIsNearAndThenSpent(t *testing.T) {
	t.Parallel()
	collector := harness.StartCollector(t, harness.Listeners,
		`processors: {runguard: {budgets: [{name: per customer, by: [customer.id], period: month, limit_usd: 1, timezone: `+harness.NoonZone(time.Now())+`}]}}`)
	next, app := startSlackFor(t, collector), spantest.NewApp("shop", time.Now())
	call := spantest.Chat(1, 1).With("gen_ai.usage.cost", 0.9).With("customer.id", "acme")
	for _, expected := range []string{"warning A budget is nearly spent: per customer", "danger A budget is spent: per customer"} {
		collector.Send(app.Trace(call)...)
		post := next()
		assert.Equal(t, expected, post.Color+" "+post.Title)
		assert.Equal(t, "http://"+collector.Admin+"/budgets?name=per+customer", post.TitleLink)
		_, page := harness.Fetch(t, http.MethodGet, post.TitleLink, "", nil)
		assert.Contains(t, page, "acme", "the page names the key")
	}
	assert.NotContains(t, collector.Scrape(), "acme")
}

func TestAlertingSlackGetsATripWithItsServiceAsText(t *testing.T) {
	t.Parallel()
	collector := harness.StartCollector(t, harness.Listeners)
	next := startSlackFor(t, collector)
	collector.Send(spantest.NewApp("R&D <!channel>", time.Now()).Trace(gateStorm("looping", "search"))...)

	const title = "tool_storm opened a session's breaker in R&amp;D &lt;!channel&gt;"
	admin, service := "http://"+collector.Admin, "?service=R%26D+%3C%21channel%3E"
	assert.Equal(t, slackAttachment{
		Title: title, Fallback: title, Color: "danger", Markup: []string{"pretext"},
		TitleLink: admin + "/trips" + service + "&detector=tool_storm",
		Text: "An agent has run away. It goes on spending unless it asks the gate and the mode is enforce.\n" +
			"<" + admin + "/trips" + service + "&amp;detector=tool_storm|Trips> · <" + admin + "/" + service + "|Sessions> · " +
			"<https://github.com/otel-runguard/runguard/blob/main/docs/runbook.md#tool_storm|Runbook>",
	}, next())
}

func TestAlertingSlackListsTenAlertsOfAGroup(t *testing.T) {
	t.Parallel()
	_, alertmanager, next := startSlack(t)
	var alerts []string
	for i := range 12 {
		alerts = append(alerts, fmt.Sprintf(`{
			"labels": {"alertname": "RunGuardCollectorDown", "severity": "ticket", "instance": "%02d"},
			"annotations": {"summary": "%02[1]d is\ndown", "description": "Why.", "sessions_url": "http://a/", "runbook_url": "http://b/"}}`, i))
	}
	status, body := harness.Fetch(t, http.MethodPost, "http://"+alertmanager+"/api/v2/alerts", "application/json", []byte("["+strings.Join(alerts, ",")+"]"))
	require.Equal(t, http.StatusOK, status, body)

	post := next()
	assert.Equal(t, []string{"00 is down", "http://a/", "warning"}, []string{post.Title, post.TitleLink, post.Color})
	assert.Regexp(t, `^01 is down\n(0\d is down\n){8}These are 10 of 12 alerts.\nWhy.\n<http://a/\|Sessions> · <http://b/\|Runbook>$`, post.Text)
}
