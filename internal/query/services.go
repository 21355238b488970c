package query

import (
	"slices"

	"github.com/otel-runguard/runguard/internal/blindspot"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/names"
	"github.com/otel-runguard/runguard/internal/policy"
	"github.com/otel-runguard/runguard/internal/replica"
)

// Services says what can be seen and stopped of each service. Its blind spots leave out the detectors that its settings ignore.
func (v *View) Services() []blindspot.Service {
	page := v.from.BlindSpots.Open(v.from.Times().Now)
	defer page.Close()
	services := page.Services(func(service string) bool { return v.tables.Policies.Of(service).Mode == policy.Enforce })
	for i := range services {
		settings, spots := &v.tables.Policies.Of(services[i].Name).Detectors, services[i].Spots
		for j := range spots {
			spots[j].Detectors = slices.DeleteFunc(spots[j].Detectors, func(name string) bool {
				rule := detect.RuleOf(detect.Detector(name))
				return rule != nil && rule.Action(settings) == detect.Ignore
			})
		}
		services[i].Spots = slices.DeleteFunc(spots, func(s blindspot.Spot) bool { return len(s.Detectors) == 0 })
	}
	return services
}

// BlindSpots lists those of all Services.
func (v *View) BlindSpots() (spots []blindspot.Spot) {
	for _, service := range v.Services() {
		spots = append(spots, service.Spots...)
	}
	return spots
}

// noteAsked credits the service that asked the gate, and the owner of the session that it asked about.
func (v *View) noteAsked(t replica.Times, q *Query, owner string) {
	if q.Looking {
		return
	}
	page := v.from.BlindSpots.Open(t.Now)
	defer page.Close()
	page.Asked(names.Clean(q.Service, names.MaxName))
	page.Asked(owner)
}
