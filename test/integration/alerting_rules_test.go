//go:build integration

package integration

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/test/harness"
)

type alertingRule struct {
	Record, Alert, Expr string
	Annotations         map[string]string
}

func alertingRules(t *testing.T) []alertingRule {
	t.Helper()
	var file struct {
		Groups []struct{ Rules []alertingRule }
	}
	require.NoError(t, yaml.Unmarshal([]byte(alertingShipped(t, "deploy/prometheus/rules.yaml")), &file))
	require.Len(t, file.Groups, 1)
	return file.Groups[0].Rules
}

func TestAlertingRulesPassTheirPromtoolTests(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(harness.Path("deploy/prometheus/tests/*.yaml"))
	require.NoError(t, err)
	output, err := exec.Command(harness.Require(t, "promtool", alertingInstall), append([]string{"test", "rules"}, files...)...).CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestAlertingEveryAlertIsTestedDocumentedAndLinked(t *testing.T) {
	t.Parallel()
	var anchors []string
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.+)$`).FindAllStringSubmatch(alertingShipped(t, "docs/runbook.md"), -1) {
		// GitHub's rule for anchors.
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	detectors := []detect.Detector{detect.ToolOutage}
	for _, rule := range detect.Rules {
		detectors = append(detectors, rule.Detector)
	}
	tests, manual := alertingShipped(t, "deploy/prometheus/tests/alerts.yaml"), alertingShipped(t, "docs/alerting.md")

	for _, rule := range alertingRules(t) {
		if rule.Alert == "" {
			continue
		}
		assert.Contains(t, tests, "alertname: "+rule.Alert+"\n", "%s has no promtool test", rule.Alert)
		assert.Contains(t, manual, "`"+rule.Alert+"`", "%s is not in docs/alerting.md", rule.Alert)
		_, anchor, _ := strings.Cut(rule.Annotations["runbook_url"], "#")
		if anchor != "{{ $labels.detector }}" {
			assert.Contains(t, anchors, anchor, rule.Alert)
			continue
		}
		for _, detector := range detectors {
			assert.Contains(t, anchors, string(detector), rule.Alert)
		}
	}
}

// A real scrape shows only the counters that have counted something, so the rarer names are checked here.
func TestAlertingRulesAndDocsNameTheProcessorsCountersAndLabels(t *testing.T) {
	t.Parallel()
	var declared struct {
		Telemetry struct {
			Metrics map[string]struct {
				Sum        map[string]any
				Attributes []string
			}
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(alertingShipped(t, "processor/runguardprocessor/metadata.yaml")), &declared))
	rules, manual := alertingShipped(t, "deploy/prometheus/rules.yaml"), alertingShipped(t, "docs/telemetry.md")
	kept := regexp.MustCompile(`sum by \(job, instance, counter, (.+)\) \(`).FindStringSubmatch(rules)
	require.NotNil(t, kept)
	var counters []string
	for name, metric := range declared.Telemetry.Metrics {
		row := regexp.MustCompile("(?m)^. `" + strings.TrimPrefix(name, "processor_runguard_") + "`.*").FindString(manual)
		assert.NotEmpty(t, row, "%s is not in docs/telemetry.md", name)
		for _, label := range metric.Attributes {
			assert.Contains(t, row, "`"+label+"`", "docs/telemetry.md")
		}
		if metric.Sum != nil {
			counters = append(counters, strings.TrimPrefix(name, "processor_runguard_"))
			assert.Subset(t, strings.Split(kept[1], ", "), metric.Attributes, name)
		}
	}

	read := regexp.MustCompile(`otelcol_processor_runguard_\(([\w|]+)\)`).FindAllStringSubmatch(rules, -1)
	require.NotEmpty(t, read)
	for _, names := range read {
		assert.ElementsMatch(t, counters, strings.Split(names[1], "|"))
	}
	used := regexp.MustCompile(`counter=~?\\?"([\w|]+)`).FindAllStringSubmatch(rules+alertingShipped(t, "deploy/grafana/dashboard.json"), -1)
	require.NotEmpty(t, used)
	for _, names := range used {
		assert.Subset(t, counters, strings.Split(names[1], "|"))
	}
}
