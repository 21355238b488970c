package pricing

import (
	"hash/maphash"
	"math"
	"strings"
	"time"
)

const (
	// regionalPremium is what Anthropic, Vertex AI and OpenAI all ask for keeping a call within one region.
	regionalPremium = 1.1
	// ownKeyFee is OpenRouter's share of a call that the provider bills to the user's own key.
	ownKeyFee = 0.05
	// cachedShare is what cached input costs at most providers, as a share of fresh input.
	cachedShare = 0.1
)

// Pricer prices model calls. It is safe for concurrent use.
type Pricer struct {
	table    *table
	own      ownPrices
	fallback tariff
	cache    cache
	guesses  guesses
}

// offer is the prices that hold for a provider and model.
type offer struct {
	tariff tariff
	source Source
	// like is the model whose prices these are, if the source is Family.
	like string
	// routed is set if OpenRouter sells it.
	routed bool
}

// New returns a Pricer. It calls onGuess, if that is not nil, the first time that it guesses a model's price.
func New(cfg Config, onGuess func(Guess)) (*Pricer, error) {
	t, err := loadTable(cfg.Table)
	if err != nil {
		return nil, err
	}
	flat := cfg.FallbackUSDPer1KTokens * 1000
	return &Pricer{
		table:    t,
		own:      newOwnPrices(t, cfg.Models),
		fallback: tariff{Prices: schedule{{Rates: perMillion{flat, flat, flat * cachedShare, flat, flat}}}},
		cache:    cache{seed: maphash.MakeSeed()},
		guesses:  guesses{report: onGuess, known: map[string]bool{}},
	}, nil
}

// Date returns the day of the table in use, as YYYY-MM-DD.
func (p *Pricer) Date() string { return p.table.Date }

// Cost returns what a call cost, from 0 to $10,000, and the best Source that had a figure.
// Negative counts are taken as zero, and a call without a time is priced as of the table's date.
// For a model that it remembers, it takes no lock and allocates nothing.
func (p *Pricer) Cost(c Call) (Nanos, Source) {
	if c.Free {
		return 0, Reported
	}
	q := p.quoteFor(&c, c.Model)
	if c.Alias != "" {
		if aliased := p.quote(c.Provider, c.Alias); aliased.source == Configured {
			q = aliased
		}
	}
	if c.Reported <= 0 || q.source == Configured {
		usd, source := p.listed(&c, q)
		return callCost(usd), source
	}
	if q.routed && q.source == BuiltIn {
		// A span does not say whose key paid, but the size of the figure does.
		if usd, _ := p.listed(&c, q); math.Abs(c.Reported.USD()-usd*ownKeyFee) < usd*ownKeyFee/50 {
			return callCost(usd + c.Reported.USD()), BuiltIn
		}
	}
	return min(c.Reported, maxCallCost), Reported
}

// listed returns a call's cost by its quote, with that of its steps. It is a guess if any of them is.
func (p *Pricer) listed(c *Call, q *quote) (usd float64, source Source) {
	usd, source = p.request(c, q, c.Usage, c.Extras), q.source
	if c.Extras == nil {
		return usd, source
	}
	for _, step := range c.Extras.Steps {
		own := q
		if step.Model != "" {
			own = p.quoteFor(c, step.Model)
		}
		usd += p.request(c, own, step.Usage, nil)
		if own.source.Guessed() {
			source = own.source
		}
	}
	return usd, source
}

// request returns the cost of the call itself, or of one of its steps.
func (p *Pricer) request(c *Call, q *quote, usage Usage, extras *Extras) float64 {
	unix := p.table.unix
	if c.At > 0 {
		unix = c.At / int64(time.Second)
	}
	if q.source.Guessed() {
		p.guesses.tell(q, unix)
	}
	prices := q.tariff.at(c.Mode, unix)
	usd := prices.usd(usage, extras)
	if q.tariff.dearerInRegion && (c.Regional || c.Server.regional()) {
		usd *= regionalPremium
	}
	if extras == nil {
		return usd
	}
	web := extras.WebSearches
	if q.tariff.searchOnce {
		web = min(web, 1)
	}
	return usd + prices.searchFees(web, extras.FileSearches)
}

// quoteFor takes the server's address into account, unless the user has a price for the names as the span gives them.
func (p *Pricer) quoteFor(c *Call, model string) *quote {
	q := p.quote(c.Provider, model)
	if c.Server.Address == "" || q.source == Configured {
		return q
	}
	if seller := p.table.sellerAt(c.Server, c.Provider); seller != "" {
		return p.quote(seller, model)
	}
	return q
}

func (p *Pricer) quote(provider, model string) *quote {
	if len(provider) > maxNameBytes {
		provider = ""
	}
	if len(model) > maxNameBytes {
		model = ""
	}
	if q := p.cache.get(provider, model); q != nil {
		return q
	}
	return p.cache.put(provider, model, p.resolve(fold(provider), p.table.withSlashPrefix(fold(model))))
}

func (p *Pricer) resolve(provider, name string) offer {
	if strings.Count(name, "/") > maxPrefixes {
		return offer{tariff: p.fallback, source: Fallback}
	}
	if s := p.own.find(p.table, provider, name); s != nil {
		return offer{tariff: tariff{Prices: s}, source: Configured}
	}
	if costsNothing(provider, name) {
		return offer{tariff: tariff{Prices: schedule{{}}}, source: BuiltIn}
	}
	// Claude Code marks the long context window, which has no price of its own.
	name = strings.TrimSuffix(name, "[1m]")
	host := p.table.host(provider)
	m := p.table.find(host, name)
	if m != nil && len(m.Prices) > 0 {
		return offer{tariff: p.table.tariffAt(provider, name, m), source: BuiltIn, routed: m.Provider == openRouter}
	}
	// A model that is known, but not billed by the token, is like no other.
	if like := p.table.relative(host, name); m == nil && like != nil {
		return offer{tariff: p.table.tariffAt(provider, name, like), source: Family, like: like.ID}
	}
	return offer{tariff: p.fallback, source: Fallback}
}
