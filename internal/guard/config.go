package guard

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/collector/confmap"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// Mode says whether the gate acts on open breakers.
type Mode string

// The modes.
const (
	Enforce Mode = "enforce"
	Observe Mode = "observe"
)

const (
	maxSessionKeys = 32
	maxScopeKeys   = 8
	maxLimit       = 1_000_000_000
)

// Config is everything that decides what trips.
type Config struct {
	// Mode is enforce, or observe, in which the gate refuses nobody.
	Mode      Mode           `mapstructure:"mode"`
	Session   SessionConfig  `mapstructure:"session"`
	Detectors detect.Config  `mapstructure:"detectors"`
	Overrides []Override     `mapstructure:"overrides"`
	Breaker   BreakerConfig  `mapstructure:"breaker"`
	Pricing   pricing.Config `mapstructure:"pricing"`
	Limits    LimitsConfig   `mapstructure:"limits"`
}

// SessionConfig says what makes spans one session.
type SessionConfig struct {
	// Keys are the attributes that hold a session id, best first.
	Keys []string `mapstructure:"keys"`
	// Scope names resource attributes that keep equal ids apart.
	Scope []string `mapstructure:"scope"`
	// IdleTimeout is how long a session is kept after its last span.
	IdleTimeout time.Duration `mapstructure:"idle_timeout"`
}

// Override changes the settings for some services. What it leaves out stays as it is.
type Override struct {
	Services []string `mapstructure:"services"`
	Mode     Mode     `mapstructure:"mode"`
	// Detectors has the keys of Config.Detectors.
	Detectors map[string]any `mapstructure:"detectors"`
}

// BreakerConfig configures every session's breaker.
type BreakerConfig struct {
	// Cooldown is how long a breaker stays open, and a detector silent, after a trip.
	Cooldown time.Duration `mapstructure:"cooldown"`
}

// LimitsConfig bounds memory.
type LimitsConfig struct {
	MaxSessions int `mapstructure:"max_sessions"`
	MaxTraces   int `mapstructure:"max_traces"`
	// MaxSpans bounds the spans that all traces remember together.
	MaxSpans int `mapstructure:"max_spans"`
}

// DefaultConfig returns the settings that `runguard: {}` gives.
func DefaultConfig() Config {
	return Config{
		Mode: Enforce,
		Session: SessionConfig{
			Keys:        []string{"runguard.session.id", "session.id", "gen_ai.conversation.id"},
			IdleTimeout: time.Hour,
		},
		Detectors: detect.DefaultConfig(),
		Breaker:   BreakerConfig{Cooldown: time.Minute},
		Pricing:   pricing.DefaultConfig(),
		Limits:    LimitsConfig{MaxSessions: 100_000, MaxTraces: 100_000, MaxSpans: 1_000_000},
	}
}

// Check reports every senseless value with its key. Pricing has a Validate of
// its own, which the Collector finds by itself.
func (c *Config) Check() error {
	_, err := c.policies()
	return errors.Join(
		err,
		checkNames("session.keys", c.Session.Keys, maxSessionKeys),
		checkNames("session.scope", c.Session.Scope, maxScopeKeys),
		detect.CheckDuration("session.idle_timeout", c.Session.IdleTimeout, time.Second),
		detect.CheckDuration("breaker.cooldown", c.Breaker.Cooldown, time.Millisecond),
		checkLimit("limits.max_sessions", c.Limits.MaxSessions),
		checkLimit("limits.max_traces", c.Limits.MaxTraces),
		checkLimit("limits.max_spans", c.Limits.MaxSpans),
	)
}

func checkNames(key string, names []string, most int) error {
	if len(names) > most || slices.Contains(names, "") {
		return fmt.Errorf("%s must be at most %d attribute names, none of them empty", key, most)
	}
	return nil
}

func checkLimit(key string, value int) error {
	if value < 1 || value > maxLimit {
		return fmt.Errorf("%s must be between 1 and %d, not %d", key, maxLimit, value)
	}
	return nil
}

func (m Mode) check(key string) error {
	if m != Enforce && m != Observe {
		return fmt.Errorf("%s must be enforce or observe, not %q", key, m)
	}
	return nil
}

// policy is the settings of one service.
type policy struct {
	mode      Mode
	detectors detect.Config
}

type policies struct {
	base      policy
	byService map[string]*policy
}

func (p *policies) of(service string) *policy {
	if own := p.byService[service]; own != nil {
		return own
	}
	return &p.base
}

func (c *Config) policies() (*policies, error) {
	all := &policies{base: policy{c.Mode, c.Detectors}, byService: map[string]*policy{}}
	if err := errors.Join(c.Mode.check("mode"), c.Detectors.Check("detectors")); err != nil {
		return nil, err
	}
	var errs []error
	for i, override := range c.Overrides {
		key := fmt.Sprintf("overrides[%d]", i)
		own := &policy{c.Mode, c.Detectors.Clone()}
		if override.Mode != "" {
			own.mode = override.Mode
		}
		if err := confmap.NewFromStringMap(override.Detectors).Unmarshal(&own.detectors); err != nil {
			errs = append(errs, fmt.Errorf("%s.detectors: %w", key, err))
		}
		errs = append(errs, own.mode.check(key+".mode"), own.detectors.Check(key+".detectors"))
		if len(override.Services) == 0 || slices.Contains(override.Services, "") {
			errs = append(errs, fmt.Errorf("%s.services must list service names, none of them empty", key))
		}
		for _, service := range override.Services {
			service = cleanText(service, maxNameBytes)
			if all.byService[service] != nil {
				errs = append(errs, fmt.Errorf("%s.services names %q, which already has an override", key, service))
			}
			all.byService[service] = own
		}
	}
	return all, errors.Join(errs...)
}
