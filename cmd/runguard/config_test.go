package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const production = `
receivers:
  otlp: {protocols: {grpc: {endpoint: "${env:POD_IP}:4317"}}}
processors:
  batch: {}
  runguard/prod:
    storage: file_storage
    gate: {endpoint: "${env:POD_IP}:4390", tls: {key_pem: "${file:/not/here/key.pem}"}}
    detectors:
      tool_storm:
        repeats: ${env:REPEATS:-7}
exporters:
  otlp_http: {endpoint: "${secretsmanager:backend}"}
service:
  pipelines:
    traces: {receivers: [otlp], processors: [runguard/prod, batch], exporters: [otlp_http]}
`

var configFiles = map[string]string{
	"prod.yaml":     production,
	"windows.yaml":  "\ufeff" + strings.ReplaceAll(production, "\n", "\r\n"),
	"null.yaml":     "processors:\n  runguard:\n",
	"lower.yaml":    "processors: {runguard/prod: {detectors: {tool_storm: {repeats: 5}}}}",
	"second.yaml":   "processors: {runguard/dev: {detectors: {tool_storm: {repeats: 3}}}}",
	"override.yaml": "processors: {runguard: {overrides: [{services: [shop], detectors: {tool_storm: {repeats: 6}}}]}}",
	"included.yaml": `processors: {runguard: "${file:settings.yaml}"}`,
	"settings.yaml": "detectors: {tool_storm: {repeats: 8}}\nadmin: {}",
	"all.yaml":      `processors: "${file:processors.yaml}"`,
	"unset.yaml":    `processors: {runguard: {session: {scope: "${env:NOT_SET}"}}}`,
	"typo.yaml":     "processors: {runguard: {detectors: {tool_strom: {}}}}",
	"zero.yaml":     "processors: {runguard: {detectors: {tool_storm: {repeats: 0}}}}",
	"price.yaml":    "processors: {runguard: {pricing: {models: {mine: {input: -1, output: 1}}}}}",
	"broken.yaml":   "processors:\n\trunguard: {}",

	"processors.yaml": "runguard: {detectors: {tool_storm: {repeats: 9}}}",
}

func TestConfigSetsTheThreshold(t *testing.T) {
	inFolderWith(t, configFiles)
	for arguments, repeats := range map[string]float64{
		"--config prod.yaml":                     7,
		"--config file:windows.yaml":             7,
		"--config null.yaml":                     4,
		"--config prod.yaml --config lower.yaml": 5,
		"--config override.yaml":                 6,
		"--config included.yaml":                 8,
		"--config all.yaml":                      9,
		"--config prod.yaml --config second.yaml --processor runguard/dev": 3,
	} {
		trips := replayJSON(t, looping(t, 10), strings.Fields(arguments)...).Trips
		require.Len(t, trips, 1, arguments)
		assert.InDelta(t, repeats, trips[0].Threshold, 0, arguments)
	}
}

func TestConfigTakesTheEnvironmentAndInlineYAML(t *testing.T) {
	inFolderWith(t, configFiles)
	t.Setenv("REPEATS", "11")
	assert.Empty(t, replayJSON(t, looping(t, 10), "--config", "prod.yaml").Trips)
	assert.Len(t, replayJSON(t, looping(t, 11), "--config", "prod.yaml").Trips, 1)
	assert.Empty(t, replayJSON(t, looping(t, 11), "--config", "yaml:processors::runguard::detectors::tool_storm::action: ignore").Trips)
}

func TestOnlyUnsetVariablesThatMatterAreMentioned(t *testing.T) {
	inFolderWith(t, configFiles)
	assert.Empty(t, runReplay(looping(t, 1), "--config", "prod.yaml").stderr)
	assert.Contains(t, runReplay(looping(t, 1), "--config", "unset.yaml").stderr, "NOT_SET")
}

func TestAWrongConfigIsRefusedWithItsCause(t *testing.T) {
	inFolderWith(t, configFiles)
	for arguments, cause := range map[string]string{
		"--config missing.yaml":                       "missing.yaml",
		"--config broken.yaml":                        "line 2",
		"--config typo.yaml":                          "tool_strom",
		"--config zero.yaml":                          "detectors.tool_storm.repeats",
		"--config price.yaml":                         "mine",
		"--config settings.yaml":                      "there is no runguard under processors",
		"--config prod.yaml --config second.yaml":     "(runguard/dev, runguard/prod); choose one with --processor",
		"--config prod.yaml --processor runguard/dev": "choose from runguard/prod",
		"--processor runguard":                        "--processor needs --config",
	} {
		got := runReplay(looping(t, 1), strings.Fields(arguments)...)
		assert.Equal(t, statusFailed, got.status, arguments)
		assert.Contains(t, got.stderr, cause, arguments)
		assert.Empty(t, got.stdout, arguments)
	}
}

func TestTheShippedCollectorConfigsAreAccepted(t *testing.T) {
	paths, err := filepath.Glob("../../deploy/collector/*.yaml")
	require.NoError(t, err)
	for _, path := range append(paths, "../../collector-config.yaml") {
		assert.Len(t, replayJSON(t, looping(t, 5), "--config", path).Trips, 1, path)
	}
}
