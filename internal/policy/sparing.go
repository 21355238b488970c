package policy

import (
	"regexp"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/confmap"
	"go.yaml.in/yaml/v3"

	"github.com/otel-runguard/runguard/internal/detect"
)

// Sparing returns the override that would have spared a trip, as YAML for the processor's config, or the empty string. The service is the one whose
// settings judged the trip, and the other arguments are those of detect.Config.Sparing.
func (p *Set) Sparing(service string, f *detect.Finding, action detect.Action, furthest float64) string {
	detectors := p.Of(service).Detectors.Sparing(f, action, furthest)
	if detectors == nil || service == "" {
		return ""
	}
	return p.override(service, detectors)
}

// override returns the YAML that changes a service's settings.
func (p *Set) override(service string, detectors detect.Settings) string {
	var note, mode string
	if at := slices.Index(p.all, p.Of(service)) - 1; at >= 0 {
		// Only one override applies to a service, so the new one must carry on the present one.
		present := p.overrides[at]
		both := confmap.NewFromStringMap(present.Detectors)
		if both.Merge(confmap.NewFromStringMap(detectors)) != nil {
			return ""
		}
		detectors = both.ToStringMap()
		if present.Mode != "" {
			mode = "    mode: " + string(present.Mode) + "\n"
		}
		if p.byService[service] != nil {
			note = "# Take the service out of the override that lists it now. Its settings are repeated here.\n"
		}
	}
	return note + "overrides:\n  - services: " + yamlLine([]string{service}) + mode + "    detectors: " + yamlLine(detectors)
}

var plainScalar = regexp.MustCompile(`^[A-Za-z0-9_.+-]+$`)

// yamlLine writes a value on one line.
func yamlLine(value any) string {
	var node yaml.Node
	// Only what a config can hold is given.
	_ = node.Encode(value)
	node.Style = yaml.FlowStyle
	quote(&node, false)
	line, _ := yaml.Marshal(&node)
	return string(line)
}

// quote keeps names as text, both for YAML and for the Collector, which would expand a lone dollar sign in a value.
func quote(node *yaml.Node, isKey bool) {
	if node.Kind == yaml.ScalarNode && !plainScalar.MatchString(node.Value) {
		node.Style = yaml.DoubleQuotedStyle
		if !isKey {
			node.Value = strings.ReplaceAll(node.Value, "$", "$$")
		}
	}
	for i, child := range node.Content {
		quote(child, node.Kind == yaml.MappingNode && i%2 == 0)
	}
}
