package spend

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/otel-runguard/runguard/internal/pricing"
)

// forecastDays is how many days a forecast takes its rate from. A week has its weekend in it.
const forecastDays = 7

// UsualDays is how many a Range has unless it is told otherwise.
const UsualDays = 35

// Range picks records. An empty Service picks all, and From and To both count.
type Range struct {
	Service  string
	From, To Day
}

// Has reports whether the range picks a record.
func (r *Range) Has(id ID) bool {
	return id.Day >= r.From && id.Day <= r.To && (r.Service == "" || id.Service == r.Service)
}

// Summary says where the money in a range went.
type Summary struct {
	Range
	Totals pricing.Totals
	Days   map[Day]*pricing.Totals
	// These have the costliest first.
	Services, Models, Agents []Share
	// ModelUsers and AgentUsers have, by name, the service that spent most on each.
	ModelUsers, AgentUsers map[string]Share
	// Known is every service in the history, in order of name.
	Known []string
	// Month is of the range's service, whatever its days.
	Month Month
}

// Month is the calendar month of some moment.
type Month struct {
	Start time.Time
	// Forecast is what was Spent, and the rest of the month at each service's rate of the last week.
	Spent, Forecast pricing.Totals
	// Since is the first day of the history, if that began within the month. It is otherwise zero.
	Since Day
}

// Summarise reads the history once.
func Summarise(history History, of Range, now int64) *Summary {
	s := &Summary{Range: of, Days: map[Day]*pricing.Totals{}}
	services, models, agents := sums[string]{}, byService{}, byService{}
	month := newForecaster(now)
	known := map[string]struct{}{}
	var lines []Line
	for r := range history.All() {
		known[r.ID.Service] = struct{}{}
		if of.Service == "" || r.ID.Service == of.Service {
			month.add(r)
		}
		if !of.Has(r.ID) {
			continue
		}
		var day pricing.Totals
		lines = Lines(r, lines)
		ownModels, ownAgents := models.of(r.ID.Service), agents.of(r.ID.Service)
		for i := range lines {
			day.Add(lines[i].Totals)
			ownModels.add(lines[i].Model, &lines[i].Totals)
			ownAgents.add(lines[i].Agent, &lines[i].Totals)
		}
		if len(lines) > 0 {
			s.Totals.Add(day)
			services.add(r.ID.Service, &day)
			sums[Day](s.Days).add(r.ID.Day, &day)
		}
	}
	s.Services, s.Month = ranked(services), month.finish()
	s.Models, s.ModelUsers = models.ranked()
	s.Agents, s.AgentUsers = agents.ranked()
	s.Known = slices.Sorted(maps.Keys(known))
	return s
}

type forecaster struct {
	Month
	now          int64
	first, today Day
	earliest     Day
	rates        map[string]*rate
}

// rate is what a service has spent in the last week, and since when it has been spending.
type rate struct {
	cost, guessed pricing.Nanos
	since         int64
}

func newForecaster(now int64) *forecaster {
	today := DayOf(now)
	first := today - Day(today.Time().Day()) + 1
	return &forecaster{Month: Month{Start: first.Time()}, now: now, first: first, today: today, earliest: today, rates: map[string]*rate{}}
}

func (f *forecaster) add(r *Record) {
	f.earliest = min(f.earliest, r.ID.Day)
	if r.ID.Day >= f.first && r.ID.Day <= f.today {
		f.Spent.Add(r.Totals())
	}
	for part := range r.Parts() {
		day := part.Data.Recent
		if day == nil || day.First == 0 {
			continue
		}
		own := f.rates[r.ID.Service]
		if own == nil {
			own = &rate{since: f.now}
			f.rates[r.ID.Service] = own
		}
		own.since = min(own.since, day.First)
		for i := 0; r.ID.Day >= f.today-forecastDays && i < len(day.Hours); i++ {
			if h := &day.Hours[i]; h.Hour.Start() >= f.weekAgo() {
				own.cost, own.guessed = own.cost.Plus(h.Cost), own.guessed.Plus(h.Guessed)
			}
		}
	}
}

func (f *forecaster) weekAgo() int64 { return (HourOf(f.now) - forecastDays*24).Start() }

func (f *forecaster) finish() Month {
	left := float64(f.Start.AddDate(0, 1, 0).UnixNano() - f.now)
	f.Forecast = f.Spent
	for _, own := range f.rates {
		// A first few minutes say nothing of a month, so they count as a day's spend.
		over := float64(max(f.now-max(own.since, f.weekAgo()), dayLong))
		f.Forecast.Add(pricing.Totals{Cost: amountOf(own.cost.USD() * left / over), Guessed: amountOf(own.guessed.USD() * left / over)})
	}
	if f.earliest > f.first {
		f.Since = f.earliest
	}
	return f.Month
}

// Row is one day's spend of one service, model and agent.
type Row struct {
	ID
	Line
}

// Rows returns those of a range, in order of day and names.
func Rows(history History, of Range) (rows []Row) {
	var lines []Line
	for r := range history.All() {
		if !of.Has(r.ID) {
			continue
		}
		lines = Lines(r, lines)
		for _, line := range lines {
			rows = append(rows, Row{r.ID, line})
		}
	}
	slices.SortFunc(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(a.Day, b.Day), cmp.Compare(a.Service, b.Service), cmp.Compare(a.Model, b.Model), cmp.Compare(a.Agent, b.Agent))
	})
	return rows
}
