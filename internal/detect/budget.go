package detect

import (
	"fmt"

	"github.com/otel-runguard/runguard/internal/pricing"
)

const maxUSD = 1_000_000_000

// BudgetConfig configures the detector of a session that has spent its money.
type BudgetConfig struct {
	Action Action `mapstructure:"action"`
	// SessionUSD is the spend at which a session trips.
	SessionUSD float64 `mapstructure:"session_usd"`
	// WarnModel tells the model to finish, once, at 80% of that.
	WarnModel bool `mapstructure:"warn_model"`
}

// Limit returns SessionUSD.
func (c *BudgetConfig) Limit() pricing.Nanos { return max(1, pricing.FromUSD(c.SessionUSD)) }

// CheckBudgetAction refuses warn, since a model cannot change course to get its money back.
func CheckBudgetAction(a Action) error {
	if a != Block && a != Alert && a != Ignore {
		return fmt.Errorf("action must be block, alert or ignore, not %q", a)
	}
	return nil
}

// CheckUSD refuses an amount that no budget can be.
func CheckUSD(key string, usd float64) error {
	if between(key, usd, 0.000001, maxUSD) != nil {
		return fmt.Errorf("%s must be between 0.000001 and %.0f, not %v", key, float64(maxUSD), usd)
	}
	return nil
}

var budgetRule = Rule{
	Detector: Budget,
	Action:   func(c *Config) Action { return c.Budget.Action },
	Judge:    judgeBudget,
	defaults: func(c *Config) { c.Budget = BudgetConfig{Action: Block, SessionUSD: 5} },
	// A period's limit is raised for its key, and not by an override.
	reaches: func(c *Config, f *Finding) bool { return f.Pattern == "session" && f.Observed >= c.Budget.SessionUSD },
	raise:   func(_ *Finding, to float64) Settings { return amountOf("session_usd", to, maxUSD) },
	check: func(c *Config) []error {
		return []error{CheckBudgetAction(c.Budget.Action), CheckUSD("session_usd", c.Budget.SessionUSD)}
	},
}

// GuessNote returns a sentence to follow a budget's reason if most of the spend is a guess, and else "".
func GuessNote(guessed, spend pricing.Nanos) string {
	if guessed <= spend/2 {
		return ""
	}
	return fmt.Sprintf(" Of that, %s is a guess, for models that pricing.models should list or calls without token counts.", Dollars(min(guessed, spend).USD()))
}

// judgeBudget fires at the budget and again at each doubling of it.
func judgeBudget(c *Config, e *Evidence) *Finding {
	budget := c.Budget.Limit()
	if e.Spend < budget {
		return nil
	}
	mark := budget
	for mark <= e.Spend/2 {
		mark *= 2
	}
	if mark <= e.SpendReported {
		return nil
	}
	reason := fmt.Sprintf("The session has spent %s, and its budget is %s; stop it, or reset it if the work is wanted.",
		Dollars(e.Spend.USD()), Dollars(budget.USD()))
	if mark > budget {
		reason = fmt.Sprintf("The session has spent %s, at least %d times its budget of %s; stop it, or reset it if the work is wanted.",
			Dollars(e.Spend.USD()), mark/budget, Dollars(budget.USD()))
	}
	return &Finding{
		Detector:  Budget,
		Pattern:   "session",
		Reason:    reason + GuessNote(e.SpendGuessed, e.Spend),
		Observed:  e.Spend.USD(),
		Threshold: mark.USD(),
		Agent:     e.Agent,
		Span:      e.Span,
		Time:      e.Time,
	}
}
