// Package policy says which settings hold for a service, and for a session whose app has limits of its own.
package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"go.opentelemetry.io/collector/confmap"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/names"
)

// Mode says whether the gate acts on open breakers.
type Mode string

// The modes.
const (
	Enforce Mode = "enforce"
	Observe Mode = "observe"
)

// Override changes the settings for some services. What it leaves out stays as it is.
type Override struct {
	// Services are names, in which a star matches any text. An exact name wins, and then the first pattern.
	Services []string `mapstructure:"services"`
	Mode     Mode     `mapstructure:"mode"`
	// Detectors has the keys of Config.Detectors.
	Detectors map[string]any `mapstructure:"detectors"`
}

func (m Mode) check(key string) error {
	if m != Enforce && m != Observe {
		return fmt.Errorf("%s must be enforce or observe, not %q", key, m)
	}
	return nil
}

// Policy is the settings of one service. It must not be changed.
type Policy struct {
	Mode      Mode
	Detectors detect.Config
}

// Set has every service's policy. It is safe for concurrent use.
type Set struct {
	overrides []Override
	// tight is the last settings that an app's limits were applied to.
	tight atomic.Pointer[tightened]
	// all starts with the one for services that have no override.
	all       []*Policy
	byService map[string]*Policy
	// patterns are the overrides' services that have a star, in their order.
	patterns []string
}

// Of returns a service's policy.
func (p *Set) Of(service string) *Policy {
	if len(p.all) == 1 {
		return p.all[0]
	}
	if own := p.byService[service]; own != nil {
		return own
	}
	for _, pattern := range p.patterns {
		if names.Lists(pattern, service) {
			return p.byService[pattern]
		}
	}
	return p.all[0]
}

// New reports every senseless value with its key.
func New(mode Mode, detectors detect.Config, overrides []Override) (*Set, error) {
	all := &Set{overrides: overrides, all: []*Policy{{mode, detectors}}, byService: map[string]*Policy{}}
	if err := errors.Join(mode.check("mode"), detectors.Check("detectors")); err != nil {
		return nil, err
	}
	var errs []error
	for i, override := range overrides {
		key := fmt.Sprintf("overrides[%d]", i)
		own := &Policy{mode, detectors.Clone()}
		if override.Mode != "" {
			own.Mode = override.Mode
		}
		if err := confmap.NewFromStringMap(override.Detectors).Unmarshal(&own.Detectors); err != nil {
			errs = append(errs, fmt.Errorf("%s.detectors: %w", key, err))
		}
		errs = append(errs, own.Mode.check(key+".mode"), own.Detectors.Check(key+".detectors"))
		if len(override.Services) == 0 || slices.Contains(override.Services, "") {
			errs = append(errs, fmt.Errorf("%s.services must list service names, none of them empty", key))
		}
		for _, service := range override.Services {
			service = names.Clean(service, names.MaxName)
			if all.byService[service] != nil {
				errs = append(errs, fmt.Errorf("%s.services names %q, which already has an override", key, service))
			}
			all.byService[service] = own
			if strings.Contains(service, "*") {
				all.patterns = append(all.patterns, service)
			}
		}
		all.all = append(all.all, own)
	}
	// "web, app" in place of a list gives a name with a space before it.
	for _, override := range overrides {
		for _, service := range override.Services {
			if meant := strings.TrimSpace(service); all.byService[meant] == nil {
				all.byService[meant] = all.byService[service]
			}
		}
	}
	return all, errors.Join(errs...)
}

// All returns every policy, starting with the one for services that have no override.
func (p *Set) All() []*Policy { return p.all }

type tightened struct {
	base      *Policy
	limits    genai.Limits
	detectors detect.Config
}

// Within returns a service's settings under an app's limits, which may be nil. They must not be changed.
func (p *Set) Within(service string, limits *genai.Limits) *detect.Config {
	base := p.Of(service)
	if limits == nil {
		return &base.Detectors
	}
	tight := p.tight.Load()
	if tight == nil || tight.base != base || tight.limits != *limits {
		tight = &tightened{base, *limits, base.Detectors}
		tight.detectors.Tighten(limits)
		p.tight.Store(tight)
	}
	return &tight.detectors
}
