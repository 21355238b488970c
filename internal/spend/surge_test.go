package spend

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
)

var monday = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

// shop is a service that is judged after each of its calls.
type shop struct {
	days   Memory
	now    time.Time
	config detect.SpendSurgeConfig
	trips  []*detect.Finding
}

func newShop(start time.Time) *shop {
	return &shop{days: Memory{}, now: start, config: detect.DefaultConfig().SpendSurge}
}

// load is an hour's work. A million tokens of fresh input cost price.
type load struct {
	sessions, calls, input, cached, output int64
	model                                  string
	price                                  float64
}

var usual = load{sessions: 8, calls: 5, input: 50_000, model: "small", price: 1}

func costing(usd float64) load {
	l := usual
	l.price = usd / 2
	return l
}

func (s *shop) work(hours int, l load) {
	for range hours {
		start := s.now
		for i := range l.sessions * min(1, int64(math.Ceil(l.price))) {
			s.now = start.Add(time.Hour * time.Duration(i) / time.Duration(l.sessions))
			tokens := float64(l.input-l.cached) + 0.1*float64(l.cached) + 4*float64(l.output)
			s.call(l.model, pricing.Totals{
				Cost: pricing.FromUSD(float64(l.calls) * tokens * l.price / 1e6), ModelCalls: l.calls,
				InputTokens: l.calls * l.input, CachedTokens: l.calls * l.cached, OutputTokens: l.calls * l.output,
			})
		}
		s.now = start.Add(time.Hour)
	}
}

func (s *shop) call(model string, totals pricing.Totals) {
	calls := &Calls{Service: "shop", Line: Line{Model: model, Totals: totals}, End: s.now.UnixNano(), Sessions: 1}
	s.days.Add(calls)
	finding, mark := Judge(s.days, "shop", calls.End, &s.config)
	s.mark(mark)
	if finding != nil {
		s.trips = append(s.trips, finding)
	}
}

func (s *shop) mark(mark *Mark) {
	if mark != nil {
		s.days.Own(ID{"shop", DayOf(mark.At)}).AddMark(mark)
	}
}

// office is days on which it works for 8 hours.
func (s *shop) office(days int, l load) {
	for range days {
		s.work(8, l)
		s.work(16, load{})
	}
}

func (s *shop) timeline() *Timeline { return ReadTimeline(s.days, "shop", s.now.UnixNano()) }

func (s *shop) patterns() (patterns []string) {
	for _, trip := range s.trips {
		patterns = append(patterns, trip.Pattern)
	}
	return patterns
}

func TestTheReasonNamesWhatChanged(t *testing.T) {
	cached := load{sessions: 8, calls: 5, input: 500_000, cached: 490_000, model: "small", price: 1}
	for want, c := range map[string]struct {
		before load
		change func(*load)
	}{
		"3 times as many sessions":                                       {usual, func(l *load) { l.sessions = 80 }},
		"30 times as many calls in a session":                            {usual, func(l *load) { l.calls = 150 }},
		"12 times as many input tokens in a call":                        {usual, func(l *load) { l.input *= 12 }},
		"50 times as many output tokens in a call":                       {load{8, 5, 10_000, 0, 2_000, "small", 2}, func(l *load) { l.output *= 50 }},
		"0% of the input was cached, down from 98%":                      {cached, func(l *load) { l.cached = 0 }},
		`calls of the same size cost 15 times as much, led by model "x"`: {usual, func(l *load) { l.model, l.price = "x", 15 }},
	} {
		t.Run(want, func(t *testing.T) {
			s := newShop(monday)
			s.office(7, c.before)
			s.work(2, c.before)
			c.change(&c.before)
			s.work(1, c.before)
			require.Equal(t, []string{"hour"}, s.patterns())
			assert.Regexp(t, `^Service "shop" has spent \$[\d.]+ this hour, against at most \$[\d.]+ before: `+want+`\.$`, s.trips[0].Reason)
		})
	}
}

func TestTheDearerModelIsNamedThoughAnotherHasCostMoreThatDay(t *testing.T) {
	s, dearer := newShop(monday), usual
	s.work(20, usual)
	dearer.model, dearer.price = "dear", 12
	s.work(1, dearer)
	require.Len(t, s.trips, 1)
	assert.Contains(t, s.trips[0].Reason, `cost 12 times as much, led by model "dear".`)
}

func TestAServiceThatWasFreeSurgesWhenItPays(t *testing.T) {
	s := newShop(monday)
	s.call("local", pricing.Totals{ModelCalls: 1})
	s.now = s.now.Add(5 * time.Hour)
	s.call("dear", pricing.Totals{ModelCalls: 1, Cost: 600 * cent, Guessed: 600 * cent})
	require.Len(t, s.trips, 1)
	assert.Contains(t, s.trips[0].Reason, `against nothing before: calls that cost money, led by model "dear". Of that, $6.00 is a guess.`)
}

func TestWhatTrips(t *testing.T) {
	for name, c := range map[string]struct {
		play func(*shop)
		want []string
	}{
		"the first three hours":     {func(s *shop) { s.work(2, usual); s.work(1, costing(500)) }, nil},
		"a young service, 9 times":  {func(s *shop) { s.work(9, usual); s.work(3, costing(18)) }, nil},
		"a young service, 11 times": {func(s *shop) { s.work(9, usual); s.work(3, costing(22)) }, []string{"hour"}},
		"under min_usd":             {func(s *shop) { s.office(7, costing(0.01)); s.work(1, costing(4.9)) }, nil},
		"just under the ratio":      {func(s *shop) { s.office(7, usual); s.office(1, costing(5.9)) }, nil},
		"a long surge trips once":   {func(s *shop) { s.office(7, usual); s.office(1, costing(40)); s.office(3, usual) }, []string{"hour"}},
		"one that began late in an hour": {func(s *shop) {
			s.office(7, usual)
			s.work(1, costing(5.9))
			s.work(1, costing(7))
		}, []string{"hour"}},
		"work that no longer stops at night": {func(s *shop) { s.office(7, usual); s.work(24, costing(3)) }, []string{"day"}},
		"one surge does not hide the next": {func(s *shop) {
			s.office(7, usual)
			s.office(1, costing(400))
			s.office(2, usual)
			s.office(1, costing(10))
		}, []string{"hour", "hour"}},
		"a young service after its surge": {func(s *shop) { s.work(5, usual); s.work(47, costing(90)); s.work(24*5, usual) }, []string{"hour", "hour"}},
		"installed before a quiet weekend": {func(s *shop) {
			s.work(7, costing(1))
			s.office(2, costing(1))
			s.work(8, load{})
			s.office(5, costing(8))
		}, nil},
		"a weekly job that has been seen": {func(s *shop) {
			for range 6 {
				s.work(3, costing(90))
				s.work(7*24-3, costing(0.2))
			}
		}, nil},
		"back after five idle weeks": {func(s *shop) { s.office(7, usual); s.work(35*24, load{}); s.office(7, costing(30)) }, nil},
		"a fifth more each day": {func(s *shop) {
			for day := range 40 {
				s.office(1, costing(math.Pow(1.2, float64(day))))
			}
		}, nil},
		"noisy weeks": {func(s *shop) {
			random := rand.New(rand.NewPCG(1, 2))
			for hour := range 90 * 24 {
				busy := 1.0
				if hour%24 >= 9 && hour%24 < 18 && hour/24%7 < 5 {
					busy = 6
				}
				s.work(1, costing(busy*math.Exp(0.5*random.NormFloat64())))
			}
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(monday)
			c.play(s)
			assert.Equal(t, c.want, s.patterns())
		})
	}
}

func TestASurgeEndsAfterAWholeWindowUnderItsThreshold(t *testing.T) {
	s := newShop(monday)
	s.office(7, usual)
	s.work(3, costing(40))
	assert.NotNil(t, s.timeline().Current())
	s.now = s.now.Add(59 * time.Minute)
	assert.NotNil(t, s.timeline().Current())
	s.now = s.now.Add(time.Minute)
	assert.Nil(t, s.timeline().Current())
}

func TestASurgeThatGoesOnTripsEachDayForAWeek(t *testing.T) {
	for name, day := range map[string]func(*shop){
		"without a pause": func(s *shop) { s.work(24, costing(40)) },
		"each night":      func(s *shop) { s.work(2, costing(40)); s.work(22, costing(0.5)) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(monday)
			s.office(7, usual)
			for i := range 45 {
				day(s)
				require.Len(t, s.trips, min(i+1, 7), "day %d", i)
			}
			assert.Nil(t, s.timeline().Current())
			s.work(1, costing(130))
			assert.Len(t, s.trips, 8)
		})
	}
}

func TestAnAcceptedSurgeIsTheUsual(t *testing.T) {
	s := newShop(monday)
	s.office(7, usual)
	assert.Nil(t, s.timeline().Accept())
	// It begins late in an hour, so that hour says little of its rate.
	s.work(1, costing(7))
	s.now = s.now.Add(-time.Minute)
	s.mark(s.timeline().Accept())
	assert.Nil(t, s.timeline().Current())
	assert.Nil(t, s.timeline().Accept())
	s.now = s.now.Add(time.Minute)
	s.work(35*24, costing(80))
	require.Len(t, s.trips, 1)
	s.work(1, costing(250))
	assert.Len(t, s.trips, 2)
}

func TestASurgeCanBeAcceptedTheMorningAfter(t *testing.T) {
	s := newShop(monday)
	s.office(7, usual)
	s.office(1, costing(40))
	s.mark(s.timeline().Accept())
	s.office(5, costing(40))
	assert.Len(t, s.trips, 1)
}

func TestABlockLastsADayThoughTheSpendStops(t *testing.T) {
	s := newShop(monday)
	s.config.Action = detect.Block
	s.office(7, usual)
	s.work(1, costing(40))
	s.work(22, load{})
	require.NotNil(t, s.timeline().Current())
	assert.Equal(t, s.trips[0].Time+dayLong, s.timeline().Current().BlockEnds())
	s.work(2, load{})
	assert.Nil(t, s.timeline().Current())
}

func TestBudgetsAreSuggestedFromWhatIsUsual(t *testing.T) {
	s := newShop(monday)
	s.office(2, usual)
	assert.Zero(t, s.timeline().Suggest().Daily)
	s.office(5, usual)
	s.office(1, costing(400))
	var sizes Sizes
	for cost, sessions := range map[pricing.Nanos]int{10 * cent: 900, 120 * cent: 95, 90_000 * cent: 5} {
		for range sessions {
			sizes.Move(0, Step(cost))
		}
	}
	s.days.Own(ID{"shop", DayOf(s.now.UnixNano())}).AddSizes(&sizes)
	assert.Equal(t, Suggestion{Session: 300 * cent, Sessions: 1000, Daily: 3_200 * cent, HighestDay: 1_600 * cent}, s.timeline().Suggest())
}

func TestTheForecastCarriesOnTheLastWeek(t *testing.T) {
	s := newShop(monday)
	s.office(3, costing(1))
	s.office(7, usual)
	month := Summarise(s.days, Range{}, s.now.UnixNano()).Month
	assert.InDelta(t, 3*8+7*16, month.Spent.Cost.USD(), 1e-6)
	assert.InDelta(t, 3*8+(7+20)*16, month.Forecast.Cost.USD(), 1e-6)
	assert.Equal(t, "2026-03-02", month.Since.String())
}

func TestMadeUpNamesShareALineAndAreTakenBackFromIt(t *testing.T) {
	days, paid := Memory{}, pricing.Totals{Cost: cent, ModelCalls: 1}
	post := func(from, to int, totals pricing.Totals) []Row {
		for i := from; i < to; i++ {
			days.Add(&Calls{Service: "shop", Line: Line{"m", fmt.Sprint(i), totals}, End: monday.UnixNano()})
		}
		return Rows(days, Range{To: math.MaxInt32})
	}
	assert.Len(t, post(0, 1000, paid), MaxLines+1)
	rows := post(0, 999, paid.Negated())
	require.Len(t, rows, 1)
	assert.Equal(t, Line{Other, Other, paid}, rows[0].Line)
}
