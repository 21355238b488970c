// Package collector tests the built collector from outside.
package collector

import (
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/test/harness"
)

func TestScrapedMetricsKeepTheirNamesAndLabels(t *testing.T) {
	c := harness.StartCollector(t, harness.Listeners, `processors: {runguard: {limits: {max_traces: 1}}}`)
	c.Send(harness.Recording(t, "traces/pydantic-ai/storm_in_one_run.jsonl")...)
	// What one span shows by itself is counted at once.
	c.Send(spantest.NewApp("shop", time.Now()).Trace(spantest.Chat(100, 10).Dropping(40)).Batch())
	harness.Fetch(t, "GET", "http://"+c.Gate+"/v1/gate?session=storm_in_one_run-1", "", nil)

	scraped, labels := c.Scrape(), map[string][]string{}
	for _, series := range regexp.MustCompile(`(?m)^otelcol_processor_runguard_(\w+)(\{.*\})? `).FindAllStringSubmatch(scraped, -1) {
		labels[series[1]] = []string{}
		for _, label := range regexp.MustCompile(`(\w+)="`).FindAllStringSubmatch(series[2], -1) {
			if !strings.HasPrefix(label[1], "otel_scope_") {
				labels[series[1]] = append(labels[series[1]], label[1])
			}
		}
	}
	assert.Equal(t, map[string][]string{
		"blind_spans":   {"fixable", "missing", "service"},
		"services":      {"protection", "service"},
		"cost_usd":      {"model", "service", "source"},
		"gate_requests": {"decision"},
		"limit_hits":    {"limit"},
		"sessions":      {"breaker_state"},
		"spans":         {"kind"},
		"tokens":        {"model", "service", "type"},
		"trips":         {"action", "detector", "pattern", "service"},
		"trips_dropped": {},
	}, labels)
	assert.Regexp(t, `(?m)^otelcol_processor_runguard_trips\{action="block",detector="tool_storm",.*service="storm-in-one-run"\} 1$`, scraped)
	assert.Regexp(t, `(?m)^otelcol_processor_runguard_sessions\{breaker_state="open".*\} 1$`, scraped)
}

func TestEverySpanIsExportedAcrossReloads(t *testing.T) {
	c := harness.StartCollector(t, harness.Listeners, `exporters: {file: {append: true}}`)
	requests, sent := harness.Recording(t, "traces/pydantic-ai/storm_in_one_run.jsonl"), 0
	for starts := 2; starts <= 4; starts++ {
		c.Send(requests...)
		for _, request := range requests {
			sent += request.SpanCount()
		}
		require.NoError(t, c.Signal(syscall.SIGHUP))
		harness.Await(t, "the reload", func() bool { return strings.Count(c.Log(), "Everything is ready") == starts })
	}
	require.NoError(t, c.Stop())
	exported := 0
	for _, request := range c.Exported() {
		exported += request.SpanCount()
	}
	assert.Len(t, c.Trips(), 3, "without storage, each reload forgets the session")
	assert.Equal(t, sent+3, exported)
}

func TestABadConfigStopsStartUpAndNamesTheKey(t *testing.T) {
	for config, key := range map[string]string{
		`{detectors: {tool_storm: {repeets: 3}}}`:                                "repeets",
		`{detectors: {budget: {session_usd: -1}}}`:                               "detectors.budget.session_usd",
		`{overrides: [{services: [a], detectors: {recursion: {max_depth: 0}}}]}`: "overrides[0].detectors.recursion.max_depth",
		`{pricing: {models: {mine: {input: -1}}}}`:                               "mine",
		`{admin: {endpoint: "localhost:4390"}}`:                                  "admin.endpoint",
	} {
		output, err := validate("--config", "yaml:processors: {runguard: "+config+"}")
		require.Error(t, err, config)
		assert.Contains(t, output, key)
	}
	output, err := validate()
	assert.NoError(t, err, output)
}

func TestClaudeCodesLimitsFitTheDefaultConfig(t *testing.T) {
	output, err := validate("--config", harness.Path("deploy", "claude-code", "runguard.yaml"))
	assert.NoError(t, err, output)
}

func validate(arguments ...string) (string, error) {
	arguments = append([]string{"validate", "--config", harness.Path("collector-config.yaml")}, arguments...)
	output, err := exec.Command(harness.Path("bin", "otelcol-runguard"), arguments...).CombinedOutput()
	return string(output), err
}
