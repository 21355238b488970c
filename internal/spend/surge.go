package spend

import (
	"fmt"
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// Pattern is the length of the windows that are compared.
type Pattern string

// The patterns: this clock hour, and it with the 23 before it.
const (
	InHour Pattern = "hour"
	InDay  Pattern = "day"
)

const (
	// youngRatio is the least ratio while there is under youngAge of history before a window, which may be only a night or a weekend.
	youngRatio, youngAge = 10, 3 * dayLong
	// No hour is judged on under leastForHour of history, and no day on under leastForDay.
	leastForHour, leastForDay = 3 * hourLong, 2 * dayLong
	// settlingDays is on how many days a service must trip before that is its usual.
	settlingDays = 7
	// mostUSD is about the most that an amount can hold.
	mostUSD = 9e9
)

func amountOf(usd float64) pricing.Nanos { return pricing.FromUSD(max(0, min(usd, mostUSD))) }

func (p Pattern) hours() Hour {
	if p == InDay {
		return 24
	}
	return 1
}

// reach is how many hours before the present one say nothing of the usual, since a surge may have begun in them.
func (p Pattern) reach() Hour { return max(p.hours()-1, 1) }

// Bar is what a window is held against.
type Bar struct {
	// Usual is the highest earlier window, and Threshold the spend that trips.
	Usual, Threshold pricing.Nanos
	usualEnd         Hour
}

// Bar returns false while there is too little history to judge a pattern by.
func (t *Timeline) Bar(p Pattern, c *detect.SpendSurgeConfig) (Bar, bool) {
	age, least := t.age(), leastForHour
	if p == InDay {
		least = leastForDay
	}
	if age < least {
		return Bar{}, false
	}
	began := t.hour - p.hours() + 1
	usual := t.highest(p, began-usualHours+p.hours()-1, t.hour-p.reach()-1)
	for i := range t.Surges {
		s := &t.Surges[i]
		if !s.Usual() {
			continue
		}
		// What was accepted is a rate, and it takes as long to learn what a day of it costs as for a new service.
		if p == InDay && t.now-s.AcceptedAt < leastForDay+hourLong {
			return Bar{}, false
		}
		if accepted := t.highest(p, s.From, s.Until); accepted.cost > usual.cost {
			usual = accepted
		}
	}
	ratio := c.Ratio
	if age-int64(p.hours()-1)*hourLong < youngAge {
		ratio = max(ratio, youngRatio)
	}
	return Bar{usual.cost, amountOf(max(c.MinUSD, ratio*usual.cost.USD())), usual.last}, true
}

// Judge looks at a service after a call that ended at the given time. A mark must be added to the history,
// and a finding needs the call's span. Mostly both are nil.
func Judge(history History, service string, at int64, c *detect.SpendSurgeConfig) (*detect.Finding, *Mark) {
	var twoDays pricing.Nanos
	for _, day := range [...]Day{DayOf(at) - 1, DayOf(at)} {
		history.Read(ID{service, day}, func(r *Record) { twoDays = twoDays.Plus(r.Cost()) })
	}
	if c.Action == detect.Ignore || twoDays.USD() < c.MinUSD {
		return nil, nil
	}
	t := ReadTimeline(history, service, at)
	finding, mark := t.judge(c)
	// Days are counted, so that a job which now runs each night settles as one that never stops does.
	if finding != nil && !slices.Contains(t.tripDays, DayOf(at)) && len(t.tripDays) >= settlingDays {
		return nil, t.Accept()
	}
	return finding, mark
}

func (t *Timeline) judge(c *detect.SpendSurgeConfig) (*detect.Finding, *Mark) {
	if s := t.Current(); s != nil {
		return t.judgeAgain(s, c)
	}
	for _, p := range [...]Pattern{InHour, InDay} {
		// Hours that have been reported do not count again.
		spent := t.highest(p, t.hour, t.hour).cost
		if spent.USD() < c.MinUSD {
			continue
		}
		if bar, judged := t.Bar(p, c); judged && spent >= bar.Threshold {
			return t.trip(p, spent, &bar, c)
		}
	}
	return nil, nil
}

// judgeAgain reports a surge that goes on once a day.
func (t *Timeline) judgeAgain(s *Surge, c *detect.SpendSurgeConfig) (*detect.Finding, *Mark) {
	spent := t.spent(s.Pattern, t.hour)
	if t.now-s.At < dayLong || spent < s.Threshold {
		return nil, nil
	}
	usual := t.highest(s.Pattern, t.start, t.hour)
	return t.trip(s.Pattern, spent, &Bar{usual.cost, s.Threshold, usual.last}, c)
}

func (t *Timeline) trip(p Pattern, spent pricing.Nanos, bar *Bar, c *detect.SpendSurgeConfig) (*detect.Finding, *Mark) {
	now, usual := t.figures(p, t.hour, t.Current() != nil), t.figures(p, bar.usualEnd, false)
	when, before := "this hour", "at most "+detect.Dollars(bar.Usual.USD())
	if p == InDay {
		when = "in 24 hours"
	}
	if bar.Usual == 0 {
		before = "nothing"
	}
	reason := fmt.Sprintf("Service %q has spent %s %s, against %s before: %s.", t.Service, detect.Dollars(spent.USD()), when, before, cause(now, usual))
	if now.Guessed > spent/10 {
		reason += fmt.Sprintf(" Of that, %s is a guess.", detect.Dollars(now.Guessed.USD()))
	}
	finding := &detect.Finding{
		Detector: detect.SpendSurge, Pattern: string(p), Reason: reason, Observed: spent.USD(), Threshold: bar.Threshold.USD(), Time: t.now,
	}
	return finding, &Mark{At: t.now, Pattern: p, Threshold: bar.Threshold, Reason: reason, Blocks: c.Action == detect.Block}
}
