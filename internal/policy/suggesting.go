package policy

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/otel-runguard/runguard/internal/detect"
)

// fitsBudgetName matches the services after which a budget can be named.
var fitsBudgetName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,50}$`)

// Budgeting returns YAML for the processor's config that gives a service these budgets. One that is zero is left out.
func (p *Set) Budgeting(service string, sessionUSD, dailyUSD float64) (config string) {
	if sessionUSD > 0 {
		config = p.override(service, detect.Settings{string(detect.Budget): detect.Settings{"session_usd": sessionUSD}})
	}
	if dailyUSD == 0 {
		return config
	}
	name := service
	if !fitsBudgetName.MatchString(name) {
		name = fmt.Sprintf("service-%08x", xxh3.HashString(service)>>32)
	}
	return config + "budgets:\n  - name: " + name + "-daily\n    services: " + yamlLine([]string{service}) +
		"    period: day\n    limit_usd: " + strconv.FormatFloat(dailyUSD, 'f', -1, 64) + "\n"
}
