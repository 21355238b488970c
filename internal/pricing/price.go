package pricing

import (
	"cmp"
	"slices"
	"time"
)

// maxCallCost caps one call, far above any real one, so that sums of forged calls are slow to overflow.
const maxCallCost Nanos = 10_000 * nanosPerUSD

const secondsPerDay = int64(24 * time.Hour / time.Second)

// perMillion is USD per million tokens, indexed by the constants below.
type perMillion [5]float64

const (
	freshInput = iota
	output
	cacheRead
	cacheWrite
	cacheWriteHour
)

// price is what a model costs during some period.
type price struct {
	// Since is the Unix second at which the price starts.
	Since int64 `json:"since"`
	// Daily limits the price to these seconds of the UTC day, start included. It may span midnight.
	Daily *[2]int64 `json:"daily"`

	Rates perMillion `json:"rates"`
	// Tiers ascend. The last one that the prompt passes prices every token of the call.
	Tiers []tier     `json:"tiers"`
	Audio mediaRates `json:"audio"`
	Image mediaRates `json:"image"`
	Video mediaRates `json:"video"`
	// These are fees in USD on top of the tokens.
	PerCall    float64 `json:"per_call"`
	WebSearch  float64 `json:"web_search"`
	FileSearch float64 `json:"file_search"`
}

// mediaRates is the start of a perMillion, in which zero stands for the rate of text.
type mediaRates [cacheRead + 1]float64

// What most providers charge for a search, for the models whose fee is not known.
const (
	usualWebSearchUSD  = 0.01
	usualFileSearchUSD = 0.0025
)

type tier struct {
	Above float64    `json:"above"`
	Rates perMillion `json:"rates"`
}

func (p *price) appliesAt(unix int64) bool {
	if p.Daily == nil {
		return unix >= p.Since
	}
	second, start, end := unix%secondsPerDay, p.Daily[0], p.Daily[1]
	if end < start {
		return second >= start || second < end
	}
	return second >= start && second < end
}

// split is a call's tokens by the rate that they get. It is in floats, which no count can overflow.
type split perMillion

func splitOf(u Usage) (s split) {
	write := max(u.CacheWrite, 0)
	hour := min(max(u.CacheWriteHour, 0), write)
	s[output], s[cacheRead] = float64(max(u.Output, 0)), float64(max(u.CacheRead, 0))
	s[cacheWrite], s[cacheWriteHour] = float64(write-hour), float64(hour)
	if fresh := float64(u.Input) - s[cacheRead] - float64(write); fresh > 0 {
		s[freshInput] = fresh
	}
	return s
}

// take moves up to that many tokens out of one kind.
func (s *split) take(kind int, tokens float64) float64 {
	tokens = max(min(tokens, s[kind]), 0)
	s[kind] -= tokens
	return tokens
}

// usd returns the cost of the tokens, and of the fee per call. extras may be nil.
func (p *price) usd(u Usage, extras *Extras) float64 {
	s := splitOf(u)
	prompt := s[freshInput] + s[cacheRead] + s[cacheWrite] + s[cacheWriteHour]
	if prompt+s[output] == 0 {
		return 0 // a call that failed or reported nothing owes no fee
	}
	r := &p.Rates
	for i := range p.Tiers {
		if prompt > p.Tiers[i].Above {
			r = &p.Tiers[i].Rates
		}
	}
	var micros float64
	if extras != nil {
		micros = s.takeMedium(extras.Audio, &p.Audio, r) + s.takeMedium(extras.Image, &p.Image, r) + s.takeMedium(extras.Video, &p.Video, r)
		// The table has no rate for these. OpenAI charges twice that of input.
		micros += s.take(cacheWrite, float64(extras.CacheWriteHalfDay)) * 2 * r[freshInput]
	}
	micros += s[freshInput]*r[freshInput] + s[output]*r[output] + s[cacheRead]*r[cacheRead] + s[cacheWrite]*r[cacheWrite] + s[cacheWriteHour]*r[cacheWriteHour]
	return micros/1e6 + p.PerCall
}

// takeMedium takes out a medium's tokens, and returns their cost in millionths of a dollar.
func (s *split) takeMedium(m Media, own *mediaRates, text *perMillion) float64 {
	cached := s.take(cacheRead, float64(m.CacheRead))
	fresh := s.take(freshInput, float64(m.Input)-cached)
	// Some providers do not say which medium the cached tokens are of.
	cached += s.take(cacheRead, float64(m.Input)-cached-fresh)
	rate := func(kind int) float64 { return cmp.Or(own[kind], text[kind]) }
	return fresh*rate(freshInput) + cached*rate(cacheRead) + s.take(output, float64(m.Output))*rate(output)
}

func (p *price) searchFees(web, file int64) float64 {
	if p.free() {
		return 0
	}
	return float64(max(web, 0))*cmp.Or(p.WebSearch, usualWebSearchUSD) + float64(max(file, 0))*cmp.Or(p.FileSearch, usualFileSearchUSD)
}

func (p *price) free() bool { return p.Rates == perMillion{} && p.PerCall == 0 }

// callCost rounds dollars to what one call may cost.
func callCost(usd float64) Nanos {
	if nanos := usd * nanosPerUSD; nanos < float64(maxCallCost) {
		return Nanos(nanos + 0.5)
	}
	return maxCallCost
}

// schedule is a model's prices over time. It is empty for a model that is not billed by the token.
type schedule []price

// at returns the last price that applies, or else the first.
func (s schedule) at(unix int64) *price {
	i := len(s) - 1
	for i > 0 && !s[i].appliesAt(unix) {
		i--
	}
	return &s[i]
}

func (s schedule) free() bool { return len(s) == 1 && s[0].free() }

// tariff is all the prices of a model.
type tariff struct {
	Prices schedule `json:"prices"`
	// Modes holds the prices that differ for a way of serving a call.
	Modes map[string]schedule `json:"modes"`

	// until, if set, is the last Unix second whose price changes apply.
	until int64
	// dearerInRegion is set if a regional endpoint costs more, and searchOnce if all of a call's searches cost as one.
	dearerInRegion, searchOnce bool
}

func (t *tariff) at(mode string, unix int64) *price {
	if t.until != 0 {
		unix = min(unix, t.until)
	}
	if mode != "" {
		if prices := t.Modes[mode]; prices != nil {
			return prices.at(unix)
		}
	}
	return t.Prices.at(unix)
}

// sensible reports whether every mode has a price, and every figure is in range.
func (t *tariff) sensible() bool {
	for _, prices := range t.Modes {
		if len(prices) == 0 || !prices.sensible() {
			return false
		}
	}
	return t.Prices.sensible()
}

func (s schedule) sensible() bool {
	for i := range s {
		p := &s[i]
		figures := slices.Concat(p.Rates[:], p.Audio[:], p.Image[:], p.Video[:], []float64{p.PerCall, p.WebSearch, p.FileSearch})
		for _, tier := range p.Tiers {
			figures = append(figures, tier.Rates[:]...)
		}
		if slices.Min(figures) < 0 || slices.Max(figures) > maxUSDPerMillion {
			return false
		}
	}
	return true
}
