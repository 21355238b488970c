package replay

import (
	"fmt"
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/query"
)

// ignored names the detectors that the config turns off, for all services or for some.
func ignored(engine *guard.Guard, config *guard.Config) []string {
	of := func(service string) (off []string) {
		_, unknown := engine.Decide(query.Query{Service: service})
		for _, rule := range detect.Rules {
			if rule.Action(unknown.Settings) == detect.Ignore {
				off = append(off, string(rule.Detector))
			}
		}
		if unknown.Settings.ToolOutage.Action == detect.Ignore {
			off = append(off, string(detect.ToolOutage))
		}
		return off
	}
	names := of("")
	for _, override := range config.Overrides {
		for _, service := range override.Services {
			for _, detector := range of(service) {
				if !slices.Contains(names, detector) {
					names = append(names, fmt.Sprintf("%s for %s", detector, service))
				}
			}
		}
	}
	return names
}
