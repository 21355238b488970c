// Package budget adds up spend by any attributes over calendar periods, and holds it against limits.
package budget

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	// A collector's image need not have the time zone database.
	_ "time/tzdata"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
)

const (
	maxBudgets, maxAttributes = 64, 8
	// DefaultWarnAt is also the part of a session's budget from which it is nearly gone.
	DefaultWarnAt = 0.8
)

// Config is one budget.
type Config struct {
	Name string `mapstructure:"name"`
	// By names the attributes whose values have a budget each. Without any there is one total.
	By     []string `mapstructure:"by"`
	Period Period   `mapstructure:"period"`
	// LimitUSD is what a key may spend in a period. Without one, spend is only reported.
	LimitUSD *float64 `mapstructure:"limit_usd"`
	// Limits has the keys with a limit of their own.
	Limits map[string]float64 `mapstructure:"limits"`
	// Services are those whose calls count. The default is all.
	Services []string `mapstructure:"services"`
	// WarnAt is the part of a limit at which an alert is reported. The default is 0.8, and 1 gives none.
	WarnAt float64 `mapstructure:"warn_at"`
	// WarnModel also tells the model in each of the key's sessions to finish, once.
	WarnModel bool `mapstructure:"warn_model"`
	// Action is block by default.
	Action detect.Action `mapstructure:"action"`
	// Timezone is where periods start, as an IANA name. The default is UTC.
	Timezone string `mapstructure:"timezone"`
}

// A name goes into metric labels, links and headers.
var plainName = regexp.MustCompile(`^[\pL\pN][\pL\pN _.:/-]{0,63}$`)

// New checks budgets, and reports every senseless value with its key.
func New(configs []Config) (Budgets, error) {
	var all Budgets
	var errs []error
	if len(configs) > maxBudgets {
		errs = append(errs, fmt.Errorf("budgets may list at most %d", maxBudgets))
	}
	for i, c := range configs {
		c.Action, c.WarnAt = cmp.Or(c.Action, detect.Block), cmp.Or(c.WarnAt, DefaultWarnAt)
		b, problems := compile(c)
		if all.Named(c.Name) != nil {
			problems = append(problems, fmt.Errorf("name %q is taken by an earlier budget", c.Name))
		}
		for _, err := range problems {
			if err != nil {
				errs = append(errs, fmt.Errorf("budgets[%d].%w", i, err))
			}
		}
		all = append(all, b)
	}
	return all, errors.Join(errs...)
}

func compile(c Config) (*Budget, []error) {
	b := &Budget{Config: c, own: map[string]limit{}, kept: kept[c.Period]}
	errs := []error{detect.CheckBudgetAction(c.Action)}
	fail := func(failed bool, format string, values ...any) {
		if failed {
			errs = append(errs, fmt.Errorf(format, values...))
		}
	}
	fail(!plainName.MatchString(c.Name), "name must be up to 64 letters, digits, spaces or _.:/-, not %q", c.Name)
	fail(len(c.By) > maxAttributes || slices.Contains(c.By, ""), "by must be at most %d attribute names, none of them empty", maxAttributes)
	fail(kept[c.Period] == 0, "period must be hour, day, week or month, not %q", c.Period)
	fail(!(c.WarnAt > 0 && c.WarnAt <= 1), "warn_at must be a part of the limit, such as 0.8, not %v", c.WarnAt)
	fail(slices.Contains(c.Services, ""), "services must list service names, none of them empty")
	fail(len(c.Limits) > 0 && len(c.By) == 0, "limits needs by, since without it there are no keys")
	var err error
	b.zone, err = time.LoadLocation(c.Timezone)
	fail(err != nil, "timezone must be a name such as Europe/Berlin, not %q", c.Timezone)
	if c.LimitUSD != nil {
		b.usual = c.limitOf(pricing.FromUSD(*c.LimitUSD))
		errs = append(errs, detect.CheckUSD("limit_usd", *c.LimitUSD))
	}
	for _, key := range slices.Sorted(maps.Keys(c.Limits)) {
		b.own[b.Spell(key)] = c.limitOf(pricing.FromUSD(c.Limits[key]))
		errs = append(errs, detect.CheckUSD("limits."+key, c.Limits[key]))
	}
	return b, errs
}
