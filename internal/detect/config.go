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

// The actions.
const (
	Block  Action = "block"
	Alert  Action = "alert"
	Ignore Action = "ignore"
)

// Config is the settings of every detector.
type Config struct {
	ValidationCascade ValidationCascadeConfig `mapstructure:"validation_cascade"`
	ToolStorm         ToolStormConfig         `mapstructure:"tool_storm"`
	ToolOutage        ToolOutageConfig        `mapstructure:"tool_outage"`
	Recursion         RecursionConfig         `mapstructure:"recursion"`
	CostDrift         CostDriftConfig         `mapstructure:"cost_drift"`
	Budget            BudgetConfig            `mapstructure:"budget"`
}

// DefaultConfig returns the settings that `runguard: {}` gives.
func DefaultConfig() Config {
	return Config{
		ValidationCascade: ValidationCascadeConfig{Action: Block, Failures: 3},
		ToolStorm: ToolStormConfig{
			Action: Block, Repeats: 4, Window: 10 * time.Minute, ArgumentSimilarity: 0.9,
			VolatileKeys: []string{"request_id", "idempotency_key", "nonce", "timestamp"},
		},
		ToolOutage: ToolOutageConfig{Action: Alert, Sessions: 4, Window: 5 * time.Minute},
		Recursion:  RecursionConfig{Action: Block, MaxDepth: 3},
		CostDrift: CostDriftConfig{
			Action: Block, Ratio: 2.5, TrendRatio: 1.5, MinTurns: 6, SustainedTurns: 3, MinTurnCostUSD: 0.01,
		},
		Budget: BudgetConfig{Action: Block, SessionUSD: 5},
	}
}

// Clone returns a copy that shares no map or slice with c.
func (c *Config) Clone() Config {
	clone := *c
	clone.ToolStorm.Tools = maps.Clone(c.ToolStorm.Tools)
	clone.ToolStorm.VolatileKeys = slices.Clone(c.ToolStorm.VolatileKeys)
	return clone
}

// Check reports every senseless value, each under its key, which starts with prefix.
func (c *Config) Check(prefix string) error {
	var errs []error
	for _, section := range []struct {
		detector Detector
		errs     []error
	}{
		{ValidationCascade, c.ValidationCascade.check()},
		{ToolStorm, c.ToolStorm.check()},
		{ToolOutage, c.ToolOutage.check()},
		{Recursion, c.Recursion.check()},
		{CostDrift, c.CostDrift.check()},
		{Budget, c.Budget.check()},
	} {
		for _, err := range section.errs {
			if err != nil {
				errs = append(errs, fmt.Errorf("%s.%s.%w", prefix, section.detector, err))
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
	if a != Block && a != Alert && a != Ignore {
		return fmt.Errorf("action must be block, alert or ignore, not %q", a)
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

// dollars keeps two significant digits of a small amount.
func dollars(usd float64) string {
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
