package detect

import (
	"cmp"
	"fmt"
	"maps"

	"go.opentelemetry.io/collector/confmap"

	"github.com/otel-runguard/runguard/internal/pricing"
)

// maxSustainedTurns is the highest setting of cost_drift.sustained_turns.
const maxSustainedTurns = 16

const maxRatio = 1000

// leastClimb is the growth in a model call's cost, from turn to turn, that tells a runaway from a step up.
const leastClimb = 1.15

// CostDriftConfig configures the detector of turns whose cost is taking off.
type CostDriftConfig struct {
	Action Action `mapstructure:"action"`
	// Ratio is how many times the first half's mean a high turn costs.
	Ratio float64 `mapstructure:"ratio"`
	// TrendRatio is how many times the first half's trend a high turn costs. Zero ignores the trend.
	TrendRatio float64 `mapstructure:"trend_ratio"`
	// MinTurns is the first turn that can be high.
	MinTurns int `mapstructure:"min_turns"`
	// SustainedTurns is how many high turns in a row trip.
	SustainedTurns int `mapstructure:"sustained_turns"`
	// MinTurnCostUSD is the least that a high turn costs.
	MinTurnCostUSD float64 `mapstructure:"min_turn_cost_usd"`
}

// Unmarshal keeps the default for a key with no value, which would be read as zero and turn a safeguard off.
func (c *CostDriftConfig) Unmarshal(conf *confmap.Conf) error {
	given := conf.ToStringMap()
	maps.DeleteFunc(given, func(_ string, value any) bool { return value == nil })
	type plain CostDriftConfig
	return confmap.NewFromStringMap(given).Unmarshal((*plain)(c))
}

func (c *CostDriftConfig) check() []error {
	return []error{
		c.Action.check(),
		between("ratio", c.Ratio, 1.01, maxRatio),
		between("trend_ratio", c.TrendRatio, 0, maxRatio),
		between("min_turns", c.MinTurns, 2, 10_000),
		between("sustained_turns", c.SustainedTurns, 1, maxSustainedTurns),
		between("min_turn_cost_usd", c.MinTurnCostUSD, 0, maxUSD),
	}
}

var costDriftRule = Rule{
	Detector: CostDrift,
	Action:   func(c *Config) Action { return c.CostDrift.Action },
	Judge:    judgeCostDrift,
	defaults: func(c *Config) {
		c.CostDrift = CostDriftConfig{Action: Block, Ratio: 2.5, TrendRatio: 1.5, MinTurns: 6, SustainedTurns: 3, MinTurnCostUSD: 0.01}
	},
	check:     func(c *Config) []error { return c.CostDrift.check() },
	reaches:   func(c *Config, f *Finding) bool { return c.CostDrift.Ratio <= max(f.Observed, f.Threshold) },
	raise:     func(_ *Finding, to float64) Settings { return amountOf("ratio", to, maxRatio) },
	repeating: func(*Finding) string { return "are spending far more on each turn than you did before" },
}

// series is one way to put a figure on a turn.
type series struct {
	pattern, subject string
	sum              func(*Turn) pricing.Nanos
}

var driftSeries = [...]series{
	{"turn_cost", "The last turn cost", func(t *Turn) pricing.Nanos { return t.Cost }},
	{"call_cost", "The last turn's model calls cost on average", func(t *Turn) pricing.Nanos { return t.CallCost }},
}

func judgeCostDrift(config *Config, e *Evidence) *Finding {
	c := &config.CostDrift
	fresh := false
	var step *Finding
	for end := range e.Turns {
		fresh = fresh || e.Turns[end].Fresh
		if !fresh {
			continue
		}
		for _, s := range driftSeries {
			if meanNanos, ok := c.sustained(e.Turns[:end+1], s); ok {
				value := s.sum(&e.Turns[end])
				times := float64(value) / meanNanos
				found := &Finding{
					Detector: CostDrift,
					Pattern:  s.pattern,
					Reason: fmt.Sprintf("%s %s, %.1f times the %s of the session's earlier turns%s; look for a growing context or payload.",
						s.subject, Dollars(value.USD()), times, Dollars(pricing.Nanos(meanNanos).USD()), c.streakPhrase()),
					Observed:  times,
					Threshold: c.Ratio,
					Agent:     e.Agent,
					Span:      e.Span,
					Time:      e.Turns[end].End,
					Since:     e.Turns[0].End,
					Evidence:  newestSpans(e.Turns[end+1-c.SustainedTurns:end+1], func(t Turn) SpanRef { return t.Span }),
				}
				found.Guess = c.TrendRatio > 0 && !c.climbs(e.Turns[:end+1])
				if !found.Guess {
					return found
				}
				step = cmp.Or(step, found)
			}
		}
	}
	return step
}

// climbs reports whether a model call cost more in each sustained turn than in the one before.
// A pasted document or a harder task raises the cost once.
func (c *CostDriftConfig) climbs(turns []Turn) bool {
	for i := len(turns) - c.SustainedTurns; i < len(turns); i++ {
		if i == 0 || float64(turns[i].CallCost) < leastClimb*float64(turns[i-1].CallCost)/float64(turns[i-1].Count) {
			return false
		}
	}
	return true
}

func (c *CostDriftConfig) streakPhrase() string {
	if c.SustainedTurns == 1 {
		return ""
	}
	return fmt.Sprintf(", and %d turns in a row were high", c.SustainedTurns)
}

// sustained reports whether the last turns are all high, one of them fresh, and
// returns the mean that the very last was held against.
func (c *CostDriftConfig) sustained(turns []Turn, s series) (mean float64, ok bool) {
	if len(turns) < c.SustainedTurns {
		return 0, false
	}
	for end := len(turns) - c.SustainedTurns; end < len(turns); end++ {
		var high bool
		mean, high = c.high(turns[:end+1], s)
		if !high {
			return 0, false
		}
		ok = ok || turns[end].Fresh
	}
	return mean, ok
}

// high holds the last turn against the first half of the series. The trend
// matters because history makes a healthy conversation's cost grow in a line,
// and a line alone passes 2.5 times its early mean by the fourth turn.
func (c *CostDriftConfig) high(turns []Turn, s series) (mean float64, high bool) {
	last := &turns[len(turns)-1]
	if last.Count != 1 || last.Cost.USD() < c.MinTurnCostUSD {
		return 0, false
	}
	n := 0
	for i := range turns {
		n += int(turns[i].Count)
	}
	if n < c.MinTurns {
		return 0, false
	}
	half := n / 2
	mean, slope := fitLine(turns, half, s)
	expected := mean + max(slope, 0)*(float64(n)-float64(half+1)/2)
	value := float64(s.sum(last))
	return mean, mean > 0 && value >= c.Ratio*mean && value >= c.TrendRatio*expected
}

// fitLine returns the mean and least-squares slope of the first h turns, in nano-dollars. Turns
// that were merged stand as one weighted point at their centre.
func fitLine(turns []Turn, h int, s series) (mean, slope float64) {
	centre := float64(h+1) / 2
	var sum, covariance, variance float64
	for i, seen := 0, 0; seen < h; i++ {
		count := min(int(turns[i].Count), h-seen)
		weight, value := float64(count), float64(s.sum(&turns[i]))/float64(turns[i].Count)
		x := float64(seen) + (weight+1)/2 - centre
		sum += weight * value
		covariance += weight * x * value
		variance += weight * x * x
		seen += count
	}
	if variance > 0 {
		slope = covariance / variance
	}
	return sum / float64(h), slope
}
