package guard

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/policy"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/tracelink"
)

const (
	maxScopeKeys = 8
	maxGrace     = 100
)

// Config is everything that decides what trips.
type Config struct {
	// Mode is enforce, or observe, in which the gate refuses nobody.
	Mode      policy.Mode       `mapstructure:"mode"`
	Session   SessionConfig     `mapstructure:"session"`
	Detectors detect.Config     `mapstructure:"detectors"`
	Overrides []policy.Override `mapstructure:"overrides"`
	Budgets   []budget.Config   `mapstructure:"budgets"`
	Breaker   BreakerConfig     `mapstructure:"breaker"`
	Pricing   pricing.Config    `mapstructure:"pricing"`
	Limits    LimitsConfig      `mapstructure:"limits"`
	// TraceURL links the trace ids on pages to the user's tracing tool.
	TraceURL tracelink.Template `mapstructure:"trace_url"`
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
		Mode: policy.Enforce,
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

// Check reports every senseless value with its key. No section has a Validate,
// since the Collector would report its errors under a key "config" that no file has.
func (c *Config) Check() error {
	_, policies := policy.New(c.Mode, c.Detectors, c.Overrides)
	_, budgets := budget.New(c.Budgets)
	var grace error
	if c.Breaker.Grace < 1 || c.Breaker.Grace > maxGrace {
		grace = fmt.Errorf("breaker.grace must be between 1 and %d, not %d", maxGrace, c.Breaker.Grace)
	}
	return errors.Join(
		policies, budgets, grace,
		checkNames("session.keys", c.Session.Keys, genai.MaxSessionKeys),
		checkNames("session.scope", c.Session.Scope, maxScopeKeys),
		detect.CheckDuration("session.idle_timeout", c.Session.IdleTimeout, time.Second),
		detect.CheckDuration("breaker.cooldown", c.Breaker.Cooldown, time.Millisecond),
		c.Limits.check(), under("pricing", c.Pricing.Check()), under("trace_url", c.TraceURL.Check()),
	)
}

func under(key string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

func checkNames(key string, keys []string, most int) error {
	if len(keys) > most || slices.Contains(keys, "") {
		return fmt.Errorf("%s must be at most %d attribute names, none of them empty", key, most)
	}
	return nil
}
