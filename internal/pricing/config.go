package pricing

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	// The dearest built-in rate is a small share of this, so a higher one is a mistake of units.
	maxUSDPerMillion = 100_000
	maxUSDPer1K      = maxUSDPerMillion / 1000
)

// Config is the pricing section of the processor's configuration.
type Config struct {
	// FallbackUSDPer1KTokens prices the input and output of a model that has no other price.
	FallbackUSDPer1KTokens float64 `mapstructure:"fallback_usd_per_1k_tokens"`
	// Models holds the user's own prices by model name. They outrank every other source.
	Models map[string]Rates `mapstructure:"models"`
}

// Rates is a model's price in USD per million tokens.
type Rates struct {
	Input  float64 `mapstructure:"input"`
	Output float64 `mapstructure:"output"`
	// CacheRead and CacheWrite are the input rate when nil. Zero is free.
	CacheRead  *float64 `mapstructure:"cache_read"`
	CacheWrite *float64 `mapstructure:"cache_write"`
}

// DefaultConfig returns the settings of an empty pricing section.
func DefaultConfig() Config {
	return Config{FallbackUSDPer1KTokens: 0.003}
}

// Validate reports every senseless value, each with its key.
func (c Config) Validate() error {
	errs := []error{checkRate("fallback_usd_per_1k_tokens", c.FallbackUSDPer1KTokens, maxUSDPer1K, "thousand")}
	seen := make(map[string]string, len(c.Models))
	for _, name := range slices.Sorted(maps.Keys(c.Models)) {
		folded := fold(name)
		if other, taken := seen[folded]; taken {
			errs = append(errs, fmt.Errorf("models: %q and %q name the same model", other, name))
		}
		seen[folded] = name
		if folded == "" {
			errs = append(errs, errors.New("models: a model's name must not be empty"))
		}
		r := c.Models[name]
		for _, rate := range []struct {
			key string
			usd *float64
		}{{"input", &r.Input}, {"output", &r.Output}, {"cache_read", r.CacheRead}, {"cache_write", r.CacheWrite}} {
			if rate.usd != nil {
				errs = append(errs, checkRate("models::"+name+"::"+rate.key, *rate.usd, maxUSDPerMillion, "million"))
			}
		}
	}
	return errors.Join(errs...)
}

func checkRate(key string, usd, limit float64, per string) error {
	if usd >= 0 && usd <= limit { // false for NaN
		return nil
	}
	return fmt.Errorf("%s must be from 0 to %v USD per %s tokens, not %v", key, limit, per, usd)
}

func fold(name string) string { return strings.ToLower(strings.TrimSpace(name)) }
