package guard

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/collector/confmap"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/names"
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
	maxGrace       = 100
)

// Config is everything that decides what trips.
type Config struct {
	// Mode is enforce, or observe, in which the gate refuses nobody.
	Mode      Mode            `mapstructure:"mode"`
	Session   SessionConfig   `mapstructure:"session"`
	Detectors detect.Config   `mapstructure:"detectors"`
	Overrides []Override      `mapstructure:"overrides"`
	Budgets   []budget.Config `mapstructure:"budgets"`
	Breaker   BreakerConfig   `mapstructure:"breaker"`
	Pricing   pricing.Config  `mapstructure:"pricing"`
	Limits    LimitsConfig    `mapstructure:"limits"`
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
	// Services are names, in which a star matches any text. An exact name wins, and then the first pattern.
	Services []string `mapstructure:"services"`
	Mode     Mode     `mapstructure:"mode"`
	// Detectors has the keys of Config.Detectors.
	Detectors map[string]any `mapstructure:"detectors"`
}

// BreakerConfig configures every session's breaker.
type BreakerConfig struct {
	// Cooldown is how long a breaker stays open, and a detector silent, after a trip.
	Cooldown time.Duration `mapstructure:"cooldown"`
	// Grace is how many more times a pattern may recur after a warning. The last one blocks.
	Grace int `mapstructure:"grace"`
}

// DefaultConfig returns the settings that `runguard: {}` gives.
func DefaultConfig() Config {
	return Config{
		Mode: Enforce,
		Session: SessionConfig{
			Keys:        []string{"runguard.session.id", "session.id", genai.ConversationKey},
			IdleTimeout: time.Hour,
		},
		Detectors: detect.DefaultConfig(),
		Breaker:   BreakerConfig{Cooldown: time.Minute, Grace: 3},
		Pricing:   pricing.DefaultConfig(),
		Limits:    defaultLimits,
	}
}

// Check reports every senseless value with its key. Pricing has a Validate of
// its own, which the Collector finds by itself.
func (c *Config) Check() error {
	_, policies := c.policies()
	_, budgets := budget.New(c.Budgets)
	var grace error
	if c.Breaker.Grace < 1 || c.Breaker.Grace > maxGrace {
		grace = fmt.Errorf("breaker.grace must be between 1 and %d, not %d", maxGrace, c.Breaker.Grace)
	}
	return errors.Join(
		policies, budgets, grace,
		checkNames("session.keys", c.Session.Keys, maxSessionKeys),
		checkNames("session.scope", c.Session.Scope, maxScopeKeys),
		detect.CheckDuration("session.idle_timeout", c.Session.IdleTimeout, time.Second),
		detect.CheckDuration("breaker.cooldown", c.Breaker.Cooldown, time.Millisecond),
		c.Limits.check(),
	)
}

func checkNames(key string, keys []string, most int) error {
	if len(keys) > most || slices.Contains(keys, "") {
		return fmt.Errorf("%s must be at most %d attribute names, none of them empty", key, most)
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
	// all starts with the one for services that have no override.
	all       []*policy
	byService map[string]*policy
	// patterns are the overrides' services that have a star, in their order.
	patterns []string
}

func (p *policies) of(service string) *policy {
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

func (c *Config) policies() (*policies, error) {
	all := &policies{all: []*policy{{c.Mode, c.Detectors}}, byService: map[string]*policy{}}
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
	for _, override := range c.Overrides {
		for _, service := range override.Services {
			if meant := strings.TrimSpace(service); all.byService[meant] == nil {
				all.byService[meant] = all.byService[service]
			}
		}
	}
	return all, errors.Join(errs...)
}
