package detect

// SpendSurgeConfig configures the detector of a service that spends far more than it ever has.
type SpendSurgeConfig struct {
	Action Action `mapstructure:"action"`
	// Ratio is how many times its highest earlier hour or day a service must spend.
	Ratio float64 `mapstructure:"ratio"`
	// MinUSD is the least that it must spend in that hour or day.
	MinUSD float64 `mapstructure:"min_usd"`
}

// A surge belongs to no session, so it has no tracker. Package spend judges it.
var spendSurgeRule = Rule{
	Detector: SpendSurge,
	Action:   func(c *Config) Action { return c.SpendSurge.Action },
	defaults: func(c *Config) { c.SpendSurge = SpendSurgeConfig{Action: Alert, Ratio: 3, MinUSD: 5} },
	reaches:  func(c *Config, f *Finding) bool { return f.Observed >= c.SpendSurge.MinUSD },
	raise:    func(_ *Finding, to float64) Settings { return amountOf("min_usd", to, maxUSD) },
	check: func(c *Config) []error {
		own := &c.SpendSurge
		return []error{CheckBudgetAction(own.Action), between("ratio", own.Ratio, 1.1, 1000), CheckUSD("min_usd", own.MinUSD)}
	},
}
