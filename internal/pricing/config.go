package pricing

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/confmap"
)

const (
	// The dearest built-in rate is a small share of this, so a higher one is a mistake of units.
	maxUSDPerMillion = 100_000
	maxUSDPer1K      = maxUSDPerMillion / 1000
)

// Config is the pricing section of the processor's configuration.
type Config struct {
	// FallbackUSDPer1KTokens prices the input and output of a model that has no other price. Cached input costs a tenth.
	FallbackUSDPer1KTokens float64 `mapstructure:"fallback_usd_per_1k_tokens"`
	// Models holds the user's own prices by model name. They outrank every other source.
	Models map[string]Rates `mapstructure:"models"`
	// Table names a generated price table, which is read at the start in place of the built-in one.
	Table string `mapstructure:"table"`
}

// Rates is a model's price in USD per million tokens.
type Rates struct {
	Input  float64 `mapstructure:"input"`
	Output float64 `mapstructure:"output"`
	// CacheRead and CacheWrite are the input rate when nil. Zero is free.
	CacheRead  *float64 `mapstructure:"cache_read"`
	CacheWrite *float64 `mapstructure:"cache_write"`
	// CacheWriteHour prices what is cached for an hour. It is the CacheWrite rate when nil.
	CacheWriteHour *float64 `mapstructure:"cache_write_1h"`
}

func (r Rates) perMillion() perMillion {
	return perMillion{
		freshInput:     r.Input,
		output:         r.Output,
		cacheRead:      *cmp.Or(r.CacheRead, &r.Input),
		cacheWrite:     *cmp.Or(r.CacheWrite, &r.Input),
		cacheWriteHour: *cmp.Or(r.CacheWriteHour, r.CacheWrite, &r.Input),
	}
}

// DefaultConfig returns the settings of an empty pricing section.
func DefaultConfig() Config {
	return Config{FallbackUSDPer1KTokens: 0.003}
}

// Unmarshal reads the section, and refuses an entry without input or output: it would make tokens free unnoticed.
func (c *Config) Unmarshal(conf *confmap.Conf) error {
	section := conf.ToStringMap()
	nested, _ := section["models"].(map[string]any)
	// A key with no value would be read as zero, which is free.
	maps.DeleteFunc(section, func(key string, value any) bool { return value == nil || key == "models" && nested != nil })
	type plain Config
	errs := []error{confmap.NewFromStringMap(section).Unmarshal((*plain)(c))}
	if nested == nil {
		return errs[0]
	}
	c.Models = make(map[string]Rates, len(nested))
	for _, name := range slices.Sorted(maps.Keys(nested)) {
		errs = append(errs, c.readModel(name, nested[name]))
	}
	return errors.Join(errs...)
}

// readModel also rejoins a name such as ft:gpt-4o:acme::id, which confmap splits into nested maps.
func (c *Config) readModel(name string, entry any) error {
	fields, _ := entry.(map[string]any)
	rates := map[string]any{}
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if _, nested := fields[key].(map[string]any); nested {
			errs = append(errs, c.readModel(name+confmap.KeyDelimiter+key, fields[key]))
		} else {
			rates[key] = fields[key]
		}
	}
	if len(fields) > 0 && len(rates) == 0 {
		return errors.Join(errs...)
	}
	var r Rates
	if err := confmap.NewFromStringMap(rates).Unmarshal(&r); err != nil {
		errs = append(errs, fmt.Errorf("models::%s: %w", name, err))
	} else if rates["input"] == nil || rates["output"] == nil {
		errs = append(errs, fmt.Errorf("models::%s needs both input and output, in USD per million tokens; 0 is free", name))
	}
	c.Models[name] = r
	return errors.Join(errs...)
}

// Check reports every senseless value, each with its key.
func (c Config) Check() error {
	errs := []error{checkRate("fallback_usd_per_1k_tokens", c.FallbackUSDPer1KTokens, maxUSDPer1K, "thousand")}
	if _, err := loadTable(c.Table); err != nil {
		errs = append(errs, err)
	}
	seen := make(map[string]string, len(c.Models))
	for _, name := range slices.Sorted(maps.Keys(c.Models)) {
		folded := entryName(builtIn(), name)
		if other, taken := seen[folded]; taken {
			errs = append(errs, fmt.Errorf("models: %q and %q name the same model", other, name))
		}
		seen[folded] = name
		if folded == "" || len(name) > maxNameBytes {
			errs = append(errs, fmt.Errorf("models: the name %q must have 1 to %d bytes", name, maxNameBytes))
		}
		if strings.Contains(name, "*") {
			errs = append(errs, fmt.Errorf("models: %q has a wildcard; name each model, without its date", name))
		}
		r := c.Models[name]
		for _, rate := range []struct {
			key string
			usd *float64
		}{{"input", &r.Input}, {"output", &r.Output}, {"cache_read", r.CacheRead}, {"cache_write", r.CacheWrite}, {"cache_write_1h", r.CacheWriteHour}} {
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
