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
}

func (c *BudgetConfig) check() []error {
	return []error{c.Action.check(), between("session_usd", c.SessionUSD, 0.000001, maxUSD)}
}

var budgetRule = Rule{
	Detector: Budget,
	Reads:    NewSpend,
	Action:   func(c *Config) Action { return c.Budget.Action },
	Judge:    judgeBudget,
}

// judgeBudget fires at the budget and again at each doubling of it.
func judgeBudget(c *Config, e *Evidence) *Finding {
	budget := max(1, pricing.FromUSD(c.Budget.SessionUSD))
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
		dollars(e.Spend.USD()), dollars(budget.USD()))
	if mark > budget {
		reason = fmt.Sprintf("The session has spent %s, at least %d times its budget of %s; stop it, or reset it if the work is wanted.",
			dollars(e.Spend.USD()), mark/budget, dollars(budget.USD()))
	}
	return &Finding{
		Detector:  Budget,
		Pattern:   "session",
		Reason:    reason,
		Observed:  e.Spend.USD(),
		Threshold: mark.USD(),
		Agent:     e.Agent,
		Span:      e.Span,
		Time:      e.Time,
	}
}
