package harness

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// baseConfig takes OTLP over HTTP through runguard into a file, and serves the collector's own metrics.
const baseConfig = `
receivers:
  otlp: {protocols: {http: {endpoint: "${env:OTLP}"}}}
processors:
  runguard: {}
exporters:
  file: {path: "${env:OUTPUT}", flush_interval: 50ms}
service:
  telemetry:
    metrics:
      readers:
        - pull:
            exporter:
              prometheus: {host: 127.0.0.1, port: "${env:METRICS_PORT}", without_type_suffix: true, without_units: true}
  pipelines:
    traces: {receivers: [otlp], processors: [runguard], exporters: [file]}
`

// Listeners is a config that turns on the gate and the admin listener.
const Listeners = `processors: {runguard: {gate: {endpoint: "${env:GATE}"}, admin: {endpoint: "${env:ADMIN}"}}}`

// CollectorOptions says how to start a collector.
type CollectorOptions struct {
	// Binary is the name in bin/. It defaults to otelcol-runguard.
	Binary string
	// Configs are YAML documents, merged in order over a minimal pipeline. They
	// can use ${env:...} with OTLP, GATE, ADMIN, PROXY, METRICS_PORT and OUTPUT.
	Configs []string
	// Bare leaves out the minimal pipeline.
	Bare bool
	// Shipped is for configs as the project ships them. It implies Bare, and moves their well-known ports to free ones on loopback.
	Shipped bool
	// Token is the collector's RUNGUARD_TOKEN, which Send then sends.
	Token string
	Env   []string
}

// Collector is the built collector, running.
type Collector struct {
	*Process
	// OTLP, Gate, Admin and Metrics are host:port. So are GRPC, Health and Proxy, which only a shipped config serves.
	OTLP, Gate, Admin, Metrics, GRPC, Health, Proxy string
	Token                                           string
	// Output is the file exporter's path.
	Output  string
	command func() *exec.Cmd
}

// StartCollector starts bin/otelcol-runguard with configs merged over a minimal pipeline.
func StartCollector(t testing.TB, configs ...string) *Collector {
	t.Helper()
	return StartCollectorWith(t, CollectorOptions{Configs: configs})
}

// StartCollectorWith starts a collector and waits until it is ready.
func StartCollectorWith(t testing.TB, options CollectorOptions) *Collector {
	t.Helper()
	binary := Require(t, Path("bin", cmp.Or(options.Binary, "otelcol-runguard")), "make bin/"+cmp.Or(options.Binary, "otelcol-runguard"))
	folder := t.TempDir()
	c := &Collector{
		OTLP: FreeAddress(t), Gate: FreeAddress(t), Admin: FreeAddress(t), Metrics: FreeAddress(t),
		GRPC: FreeAddress(t), Health: FreeAddress(t), Proxy: FreeAddress(t), Token: options.Token,
		Output: filepath.Join(folder, "output.jsonl"),
	}
	configs := options.Configs
	if !options.Bare && !options.Shipped {
		configs = append([]string{baseConfig}, configs...)
	}
	var arguments []string
	for _, config := range configs {
		if options.Shipped {
			config = c.onFreePorts(t, config)
		}
		arguments = append(arguments, "--config", "yaml:"+config)
	}
	c.command = func() *exec.Cmd {
		command := exec.Command(binary, arguments...)
		command.Dir = folder
		command.Env = append(os.Environ(), "OTLP="+c.OTLP, "GATE="+c.Gate, "ADMIN="+c.Admin, "METRICS_PORT="+portOf(c.Metrics), "OUTPUT="+c.Output)
		command.Env = append(command.Env, "PROXY="+c.Proxy, "RUNGUARD_TOKEN="+c.Token, "RUNGUARD_ADMIN_TOKEN=", "RUNGUARD_STATE_DIR="+filepath.Join(folder, "state"))
		command.Env = append(command.Env, options.Env...)
		return command
	}
	c.start(t)
	return c
}

func portOf(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }

var wellKnownPort = regexp.MustCompile(`(:|port: )(43\d\d|8888|13133)\b`)

func (c *Collector) onFreePorts(t testing.TB, config string) string {
	addresses := map[string]string{"4317": c.GRPC, "4318": c.OTLP, "4390": c.Gate, "4391": c.Admin, "4392": c.Proxy, "8888": c.Metrics, "13133": c.Health}
	config = strings.ReplaceAll(config, "0.0.0.0", "127.0.0.1")
	return wellKnownPort.ReplaceAllStringFunc(config, func(match string) string {
		parts := wellKnownPort.FindStringSubmatch(match)
		return parts[1] + portOf(cmp.Or(addresses[parts[2]], FreeAddress(t)))
	})
}

func (c *Collector) start(t testing.TB) {
	t.Helper()
	c.Process = Start(t, c.command())
	c.AwaitListening(c.OTLP)
}

// Restart starts a collector that has stopped or crashed again, on the same addresses. Its output file starts afresh.
func (c *Collector) Restart() {
	c.t.Helper()
	http.DefaultClient.CloseIdleConnections()
	c.start(c.t)
}

// Send posts each request over OTLP/HTTP, and requires that it is accepted.
func (c *Collector) Send(requests ...ptrace.Traces) {
	c.t.Helper()
	for _, request := range requests {
		status, body := Fetch(c.t, http.MethodPost, "http://"+c.OTLP+"/v1/traces", "application/x-protobuf", Protobuf(c.t, request), c.Credential())
		require.Equal(c.t, http.StatusOK, status, body)
	}
}

// Credential is the header that carries the collector's token.
func (c *Collector) Credential() string { return "Authorization: Bearer " + c.Token }

// Scrape returns the collector's own metrics as Prometheus text.
func (c *Collector) Scrape() string {
	c.t.Helper()
	status, body := Fetch(c.t, http.MethodGet, "http://"+c.Metrics+"/metrics", "", nil)
	require.Equal(c.t, http.StatusOK, status, body)
	return body
}

// Exported returns the requests that the file exporter has written whole so far.
func (c *Collector) Exported() []ptrace.Traces {
	c.t.Helper()
	text, err := os.ReadFile(c.Output)
	require.NoError(c.t, err)
	return parseLines(c.t, text[:bytes.LastIndexByte(text, '\n')+1])
}

// Trips returns the attributes of each trip span exported so far, with service.name added.
func (c *Collector) Trips() (trips []map[string]any) {
	c.t.Helper()
	for resource, span := range Spans(c.Exported()...) {
		if span.Name() == "runguard.trip" {
			attributes := span.Attributes().AsRaw()
			attributes["service.name"] = resource.Attributes().AsRaw()["service.name"]
			trips = append(trips, attributes)
		}
	}
	return trips
}

// Fetch makes one HTTP request, with headers such as "Name: value", and returns the status and body.
func Fetch(t testing.TB, method, url, contentType string, body []byte, headers ...string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, bytes.NewReader(body))
	require.NoError(t, err)
	if contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	var answer strings.Builder
	_, err = io.Copy(&answer, response.Body)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	return response.StatusCode, answer.String()
}
