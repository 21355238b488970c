package detect

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/otel-runguard/runguard/internal/genai"
)

// Action is what a trip does.
type Action string

// The actions, strongest first.
const (
	Block Action = "block"
	// Warn tells the agent, and blocks only if it carries on.
	Warn   Action = "warn"
	Alert  Action = "alert"
	Ignore Action = "ignore"
)

var actions = []Action{Block, Warn, Alert, Ignore}

// AtLeast reports whether a is as strong as o.
func (a Action) AtLeast(o Action) bool { return slices.Index(actions, a) <= slices.Index(actions, o) }

// Config is the settings of every detector.
type Config struct {
	ValidationCascade ValidationCascadeConfig `mapstructure:"validation_cascade"`
	ToolStorm         ToolStormConfig         `mapstructure:"tool_storm"`
	NoProgress        NoProgressConfig        `mapstructure:"no_progress"`
	ToolOutage        ToolOutageConfig        `mapstructure:"tool_outage"`
	Recursion         RecursionConfig         `mapstructure:"recursion"`
	CostDrift         CostDriftConfig         `mapstructure:"cost_drift"`
	Budget            BudgetConfig            `mapstructure:"budget"`
	SpendSurge        SpendSurgeConfig        `mapstructure:"spend_surge"`
}

// DefaultConfig returns the settings that `runguard: {}` gives.
func DefaultConfig() (c Config) {
	for _, rule := range Rules {
		rule.defaults(&c)
	}
	return c
}

// Clone returns a copy with maps and slices of its own.
func (c *Config) Clone() Config {
	clone := *c
	clone.ToolStorm.Tools = maps.Clone(c.ToolStorm.Tools)
	clone.ToolStorm.VolatileKeys = slices.Clone(c.ToolStorm.VolatileKeys)
	return clone
}

// Check reports every senseless value, each under its key, which starts with prefix.
func (c *Config) Check(prefix string) error {
	var errs []error
	for _, rule := range Rules {
		for _, err := range rule.check(c) {
			if err != nil {
				errs = append(errs, fmt.Errorf("%s.%s.%w", prefix, rule.Detector, err))
			}
		}
	}
	return errors.Join(errs...)
}

// Tighten applies those of an app's limits that are stricter than c's.
func (c *Config) Tighten(limits *genai.Limits) {
	lower(&c.ValidationCascade.Failures, int(limits.ValidationFailures))
	lower(&c.ToolStorm.Repeats, int(limits.ToolRepeats))
	lower(&c.Recursion.MaxDepth, int(limits.MaxDepth))
	lower(&c.CostDrift.Ratio, limits.CostDriftRatio)
	lower(&c.Budget.SessionUSD, limits.Budget.USD())
}

func lower[T int | float64](setting *T, limit T) {
	if limit > 0 {
		*setting = min(*setting, limit)
	}
}

func (a Action) check() error {
	if !slices.Contains(actions, a) {
		return fmt.Errorf("action must be block, warn, alert or ignore, not %q", a)
	}
	return nil
}

// between also refuses NaN.
func between[T int | float64](key string, value, low, high T) error {
	if value >= low && value <= high {
		return nil
	}
	return fmt.Errorf("%s must be between %v and %v, not %v", key, low, high, value)
}

// CheckDuration refuses a duration under least, which is also what a number without a unit gives.
func CheckDuration(key string, value, least time.Duration) error {
	const most = 366 * 24 * time.Hour
	if value < least || value > most {
		return fmt.Errorf("%s must be a duration such as 90s or 10m, between %v and a year, not %v", key, least, value)
	}
	return nil
}

// Dollars keeps two significant digits of a small amount.
func Dollars(usd float64) string {
	decimals := 2
	if usd > 0 && usd < 0.1 {
		decimals = 1 - int(math.Floor(math.Log10(usd)))
	}
	return string(strconv.AppendFloat(append(make([]byte, 0, 24), '$'), usd, 'f', decimals, 64))
}

func agentPhrase(name string) string {
	if name == "" {
		return "An agent"
	}
	return string(strconv.AppendQuote(append(make([]byte, 0, 64), "Agent "...), name))
}
