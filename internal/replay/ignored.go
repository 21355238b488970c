package replay

import (
	"fmt"
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/policy"
)

// ignored names the detectors that the config turns off, for all services or for some.
func ignored(policies *policy.Set, overrides []policy.Override) []string {
	of := func(service string) (off []string) {
		for _, rule := range detect.Rules {
			if rule.Action(&policies.Of(service).Detectors) == detect.Ignore {
				off = append(off, string(rule.Detector))
			}
		}
		return off
	}
	names := of("")
	for _, override := range overrides {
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
