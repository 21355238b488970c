package report

import (
	"strings"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/policy"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/replay"
	"github.com/otel-runguard/runguard/internal/spend"
)

// What the live page and a replay's report both say of the spend history.

// listedShares bounds the tables of models and of agents.
const listedShares = 20

const guessKey = "~ marks an amount that is partly a guess."

func cost(t *pricing.Totals) string {
	s := replay.Spend{Cost: t.Cost, Guessed: t.Guessed}
	if t.Cost == 0 && t.InputTokens == 0 && t.OutputTokens == 0 {
		s.Unpriced = t.ModelCalls
	}
	return amount(s)
}

// part is empty where there is no whole.
func part[T ~int64](part, whole T) string {
	if whole <= 0 {
		return ""
	}
	return percent(max(0, min(part, whole)), whole)
}

// shareTable lists services, models or agents.
func shareTable(id, title, first string, shares []spend.Share, all *pricing.Totals, name func(string) cell) *table {
	t := &table{ID: id, Title: title, Columns: []column{
		columnOf(first, idColumn), {Title: "Spend", Kind: numberColumn, Sorted: "descending"}, columnOf("Share", numberColumn),
		columnOf("Model calls", numberColumn), columnOf("Cached", numberColumn), columnOf("Guessed", numberColumn),
	}}
	for i := range shares {
		s := &shares[i]
		t.Rows = append(t.Rows, row{Key: id + "/" + s.Name, Cells: []cell{
			name(s.Name), plain(cost(&s.Totals)), plain(part(s.Cost, all.Cost)), number(s.ModelCalls),
			plain(part(s.CachedTokens, s.InputTokens)), plain(part(s.Guessed, s.Cost)),
		}})
	}
	return t
}

// lineTables are by model and by agent.
func lineTables(s *spend.Summary, most int) (models, agents *table) {
	of := func(id, first string, shares []spend.Share) *table {
		listed := shares[:min(len(shares), most)]
		t := shareTable(id, "Spend by "+strings.ToLower(first), first, listed, &s.Totals, lineName)
		var rest pricing.Totals
		for i := range shares[len(listed):] {
			rest.Add(shares[len(listed)+i].Totals)
		}
		if left := len(shares) - len(listed); left > 0 {
			t.Foot = "Not listed: " + plural(int64(left), strings.ToLower(first)) + " with " + cost(&rest) + "."
		}
		return t
	}
	return of("models", "Model", s.Models), of("agents", "Agent", s.Agents)
}

func lineName(name string) cell {
	switch name {
	case "":
		return cell{Aside: "not named"}
	case spend.Other:
		return cell{Aside: "past a day's " + plural(spend.MaxLines, "pair") + " of model and agent"}
	}
	return plain(name)
}

// dayChart has a bar for each day of the range, or for each week of a long one. marked has the days on which a surge tripped.
// A live page's bars lead to their own days.
func dayChart(s *spend.Summary, marked map[spend.Day]bool, live bool) chart {
	unit, days, prefix := "day", spend.Day(1), ""
	if s.To-s.From >= mostPeriods {
		unit, days, prefix = "week", 7, "from "
	}
	c := chart{Title: "Spend by " + unit, Legend: "all spend in the " + unit + ", in UTC", Marked: "a surge tripped"}
	for first := max(s.From, s.To-spend.KeptDays); first <= s.To; first += days {
		var sum pricing.Totals
		b := bar{Label: prefix + first.String()}
		for day := first; day < first+days; day++ {
			if totals := s.Days[day]; totals != nil {
				sum.Add(*totals)
				b.Marked = b.Marked || marked[day]
			}
		}
		b.Cost, b.Amount = max(sum.Cost, 0), cost(&sum)
		if live && sum.Cost > 0 {
			b.Link = SpendQuery{s.Service, first.String(), min(first+days-1, s.To).String()}.link("spend?")
		}
		c.Bars = append(c.Bars, b)
	}
	c.Extent = plural(int64(len(c.Bars)), unit)
	return c
}

// forecast says what the month will come to, and how that was worked out.
func forecast(m *spend.Month) string {
	text := m.Start.Format("January") + " will come to " + cost(&m.Forecast) + " if each service goes on as in its last 7 days."
	if m.Since != 0 {
		text += " That leaves out what was spent before " + m.Since.String() + ", where the history begins."
	}
	return text
}

// watching says what would trip now.
func watching(t *spend.Timeline, c *detect.SpendSurgeConfig) string {
	if c.Action == detect.Ignore {
		return "Surges are ignored for this service."
	}
	hour, judged := t.Bar(spend.InHour, c)
	if !judged {
		return "It is not judged for surges until it has 3 hours of history."
	}
	text := "Its usual hour costs at most " + usd(hour.Usual) + ", and one of " + usd(hour.Threshold) + " is a surge."
	day, judged := t.Bar(spend.InDay, c)
	if !judged {
		return text + " Its days are judged from 2 days after its first call, or after an accepted surge."
	}
	return text + " Its usual day costs at most " + usd(day.Usual) + ", and one of " + usd(day.Threshold) + " is a surge."
}

// suggestion is the budgets that a service's history leads to, with their YAML.
func suggestion(t *spend.Timeline, policies *policy.Set) cell {
	s := t.Suggest()
	session, daily := "A session budget is suggested from 20 sessions on.", "A daily budget is suggested from 3 days of history on."
	if s.Session > 0 {
		session = "A session budget of " + usd(s.Session) + " is twice what 99 in 100 of its " + plural(s.Sessions, "session") + " stayed under."
	}
	if s.Daily > 0 {
		daily = "A daily budget of " + usd(s.Daily) + " is at least twice its costliest usual day of " + usd(s.HighestDay) + "."
	}
	c := plain(session + " " + daily)
	if config := policies.Budgeting(t.Service, s.Session.USD(), s.Daily.USD()); config != "" {
		c.Paste = append([]string{"# Add to these lists under the runguard processor:"}, strings.Split(strings.TrimSpace(config), "\n")...)
	}
	return c
}
