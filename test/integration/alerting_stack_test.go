//go:build integration

package integration

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/test/harness"
)

const alertingInstall = "sudo apt-get install prometheus prometheus-alertmanager"

// alertingShipped returns a file of the repository with pairs of old and new text replaced.
func alertingShipped(t *testing.T, path string, pairs ...string) string {
	t.Helper()
	text, err := os.ReadFile(harness.Path(path))
	require.NoError(t, err)
	for pair := range slices.Chunk(pairs, 2) {
		// Otherwise a changed default would leave a test on a fixed port.
		require.Contains(t, string(text), pair[0], path)
	}
	return strings.NewReplacer(pairs...).Replace(string(text))
}

// alertingPlay sends recordings of Pydantic AI, each of which has its name, with hyphens, as its service.
func alertingPlay(t *testing.T, collector *harness.Collector, names ...string) (sent []ptrace.Traces) {
	t.Helper()
	for _, name := range names {
		sent = append(sent, harness.Recording(t, "traces/pydantic-ai/"+name+".jsonl")...)
	}
	collector.Send(sent...)
	return sent
}

// alertingHealthy names the recordings of Pydantic AI that must not trip.
func alertingHealthy(t *testing.T) (names []string) {
	t.Helper()
	for line := range strings.Lines(alertingShipped(t, "testdata/traces/expected.tsv")) {
		columns := strings.Split(line, "\t")
		if name, ok := strings.CutPrefix(columns[0], "pydantic-ai/"); ok && columns[2] == "none" {
			names = append(names, strings.TrimSuffix(name, ".jsonl"))
		}
	}
	require.NotEmpty(t, names)
	return names
}

// alertingAlert is an alert as a webhook receives it.
type alertingAlert struct {
	Status              string
	Labels, Annotations map[string]string
}

// alertingStack is Prometheus and Alertmanager on the shipped files, with free ports and short intervals, and a webhook.
type alertingStack struct {
	t          *testing.T
	folder     string
	address    string
	prometheus *harness.Process

	mu sync.Mutex
	// received is by "PATH ALERTNAME SERVICE DETECTOR".
	received map[string]alertingAlert
}

// startAlertingStack sets the rules' link to the admin listener, and returns once every target has been read.
func startAlertingStack(t *testing.T, admin string, targets ...string) *alertingStack {
	t.Helper()
	s := &alertingStack{t: t, folder: t.TempDir(), address: harness.FreeAddress(t), received: map[string]alertingAlert{}}
	webhook := httptest.NewServer(http.HandlerFunc(s.receive))
	t.Cleanup(webhook.Close)
	alertmanager := harness.FreeAddress(t)
	for name, text := range map[string]string{
		"alertmanager.yaml": alertingShipped(t, "deploy/alertmanager/alertmanager.yaml", "http://127.0.0.1:5001", webhook.URL),
		"rules.yaml":        alertingShipped(t, "deploy/prometheus/rules.yaml", "localhost:4391", admin),
		"prometheus.yaml": alertingShipped(t, "deploy/prometheus/prometheus.yaml",
			"15s", "1s", "127.0.0.1:9093", alertmanager, "localhost:8888", strings.Join(targets, `", "`)),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(s.folder, name), []byte(text), 0o600))
	}
	s.run("prometheus-alertmanager", alertmanager, "--config.file=alertmanager.yaml", "--storage.path=alertmanager", "--cluster.listen-address=")
	s.startPrometheus()
	s.await("count(up == 1)", float64(len(targets)))
	s.awaitFreshReading()
	return s
}

func (s *alertingStack) run(program, address string, arguments ...string) *harness.Process {
	s.t.Helper()
	command := exec.Command(harness.Require(s.t, program, alertingInstall), append(arguments, "--web.listen-address="+address)...)
	command.Dir = s.folder
	process := harness.Start(s.t, command)
	process.AwaitListening(address)
	harness.Await(s.t, program+" to be ready", func() bool {
		status, _ := harness.Fetch(s.t, http.MethodGet, "http://"+address+"/-/ready", "", nil)
		return status == http.StatusOK
	})
	return process
}

func (s *alertingStack) startPrometheus() {
	s.t.Helper()
	s.prometheus = s.run("prometheus", s.address, "--config.file=prometheus.yaml", "--storage.tsdb.path=prometheus", "--rules.alert.resend-delay=1s")
}

func (s *alertingStack) receive(_ http.ResponseWriter, request *http.Request) {
	var notice struct{ Alerts []alertingAlert }
	assert.NoError(s.t, json.NewDecoder(request.Body).Decode(&notice))
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, alert := range notice.Alerts {
		s.received[strings.Join([]string{request.URL.Path, alert.Labels["alertname"], alert.Labels["service"], alert.Labels["detector"]}, " ")] = alert
	}
}

// awaitWebhook waits for the alerts, and requires that no other has come.
func (s *alertingStack) awaitWebhook(expected ...string) (alerts []alertingAlert) {
	s.t.Helper()
	harness.Await(s.t, "the webhook to get "+strings.Join(expected, ", "), func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return len(s.received) >= len(expected)
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	require.Len(s.t, s.received, len(expected))
	for _, key := range expected {
		require.Contains(s.t, s.received, key)
		require.Equal(s.t, "firing", s.received[key].Status, key)
		alerts = append(alerts, s.received[key])
	}
	return alerts
}

// get decodes the data of an answer from Prometheus's API.
func (s *alertingStack) get(path string, parameters url.Values, data any) {
	s.t.Helper()
	status, body := harness.Fetch(s.t, http.MethodGet, "http://"+s.address+"/api/v1/"+path+"?"+parameters.Encode(), "", nil)
	require.Equal(s.t, http.StatusOK, status, "%v: %s", parameters, body)
	require.NoError(s.t, json.Unmarshal([]byte(body), &struct{ Data any }{data}))
}

// query returns the value of each series.
func (s *alertingStack) query(expression string) (values []float64) {
	s.t.Helper()
	var data struct {
		Result []struct{ Value [2]json.Number }
	}
	s.get("query", url.Values{"query": {expression}}, &data)
	for _, series := range data.Result {
		value, err := series.Value[1].Float64()
		require.NoError(s.t, err)
		values = append(values, value)
	}
	return values
}

// await waits until a query's one series has reached a value, and requires that it has not passed it.
func (s *alertingStack) await(expression string, expected float64) {
	s.t.Helper()
	var values []float64
	harness.Await(s.t, expression, func() bool {
		values = s.query(expression)
		return len(values) > 0 && values[0] >= expected
	})
	require.Equal(s.t, []float64{expected}, values, expression)
}

// awaitFreshReading waits until every rule has run, without an error, on a scrape of each target that began after this call.
func (s *alertingStack) awaitFreshReading() {
	s.t.Helper()
	s.await("min(timestamp(up) * up) > bool "+alertingNow(), 1)
	// The start of a second evaluation shows that the first has ended.
	for range 2 {
		s.await("timestamp(runguard:links) > bool "+alertingNow(), 1)
	}
	var data struct {
		Groups []struct {
			Rules []struct{ Name, LastError string }
		}
	}
	s.get("rules", nil, &data)
	require.Len(s.t, data.Groups, 1)
	for _, rule := range data.Groups[0].Rules {
		require.Empty(s.t, rule.LastError, rule.Name)
	}
}

func alertingNow() string {
	return strconv.FormatFloat(float64(time.Now().UnixMilli())/1000, 'f', 3, 64)
}
