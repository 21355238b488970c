package pricing

// Pricer prices model calls. It is safe for concurrent use.
type Pricer struct{ cfg Config }

// New returns a Pricer for a valid Config.
func New(cfg Config) *Pricer { return &Pricer{cfg: cfg} }

// Cost returns what a call cost, and where the figure came from.
func (p *Pricer) Cost(c Call) (Nanos, Source) {
	in, out := float64(max(c.Usage.Input, 0)), float64(max(c.Usage.Output, 0))
	if r, ok := p.cfg.Models[c.Model]; ok {
		return FromUSD(min((in*r.Input+out*r.Output)/1e6, 1e6)), Configured
	}
	if c.Reported > 0 {
		return c.Reported, Reported
	}
	return FromUSD(min((in+out)*p.cfg.FallbackUSDPer1KTokens/1e3, 1e6)), Fallback
}

// TableDate returns the day of the built-in prices, or "" while there are none.
func TableDate() string { return "" }
