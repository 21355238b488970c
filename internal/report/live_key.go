package report

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/query"
	"github.com/otel-runguard/runguard/internal/spend"
)

// LiveKey is the page of one key of one budget.
type LiveKey struct {
	Live
	// Current may have no spend. Others has the other periods that do.
	Current budget.Balance
	Others  []budget.Balance
	// Models splits the spend of the period that was Chosen, which may be the current one.
	Chosen budget.Balance
	Models []spend.Share
	// Observing is set if the mode is observe for any service.
	Observing bool
	// Sessions has its costliest that are still held. RefusedOtherwise counts those that more than this budget
	// refuses, and RefusedBy is another budget's key that refuses one, or nil.
	Sessions         List[query.Standing]
	RefusedOtherwise int64
	RefusedBy        *budget.ID
	Trips            List[KeptTrip]
}

// Write writes the page.
func (p *LiveKey) Write(w io.Writer) error {
	now, b := &p.Current, p.Current.Budget
	all := append([]budget.Balance{*now}, p.Others...)
	slices.SortFunc(all, func(a, b budget.Balance) int { return cmp.Compare(b.Start, a.Start) })
	modelsIn := func(period budget.Window) string {
		return keyLink(b.Name, now.Key, periodAddress(b, period, now.Window)) + "#models"
	}
	bars := map[budget.Window]bar{}
	for _, balance := range all {
		bars[balance.Window] = bar{Cost: balance.Totals.Cost, Amount: cost(&balance.Totals), Marked: balance.Level == budget.Spent, Link: modelsIn(balance.Window)}
	}
	parts := budgetParts{Name: b.Name, Key: &now.Key, Chart: periodChart(b, bars, now.Window), Lines: append(p.state(), cell{Aside: terms(b)})}
	parts.Chart.Limit = now.Limit
	if now.Limit > 0 {
		parts.Limit = strconv.FormatFloat(now.Limit.USD(), 'f', -1, 64)
	}
	heading := "Budget " + b.Name
	if len(b.By) > 0 {
		heading = keyName(b, now.Key).String() + " in budget " + b.Name
		parts.Lines = append(parts.Lines, cell{Text: "All keys of this budget", Link: budgetLink(b.Name)})
	}
	t := balanceTable("periods", "Periods", columnOf("Period", timeColumn), all, func(balance *budget.Balance) cell {
		return cell{Text: periodName(b, balance.Window), Link: modelsIn(balance.Window)}
	})
	t.Intro = "A past period shows the limit that it had if it came near it, and otherwise today's."
	models := modelTable("Spend by model, "+periodName(b, p.Chosen.Window), p.Models, &p.Chosen.Totals)
	models.Empty = "Nothing was spent in this period, or it is no longer kept."
	tables := []*table{models, p.sessions()}
	if !now.Unattributed() {
		tables = append(tables, p.tripExcerpt("Its trips, and those of its sessions that are still held", p.Trips, TripQuery{Budget: b.Name, Key: now.Key}))
	}
	tables = append(tables, t)
	return budgetsPage(w, &liveView{Live: p.Live, Tab: "budgets", Title: heading + " - RunGuard", Heading: heading, Own: parts, Tables: tables})
}

func (p *LiveKey) sessions() *table {
	t := &table{ID: "sessions", Title: "Its costliest sessions", Intro: heldOnly, Empty: noneHeld}
	sessionRows(t, p.Sessions, []column{columnOf("Spend", numberColumn), columnOf("Model calls", numberColumn)}, func(s *query.Standing) (_, _ []cell) {
		// The page has already said what this key does to its sessions.
		others := *s
		if s.Spent != nil && s.Spent.ID == p.Current.ID {
			others.Spent = nil
		}
		return []cell{plain(cost(&s.Totals)), number(s.Totals.ModelCalls)}, append(modelNotes(s.Models), causeNotes(&others)...)
	})
	return p.Sessions.excerpt(t, "")
}

func (p *LiveKey) state() []cell {
	now := &p.Current
	if now.Unattributed() {
		return []cell{plain("These calls lack " + strings.Join(now.Budget.By, " or ") + ", so they have no key and no limit.")}
	}
	c := levelCell(now)
	c.Text = "It has spent " + cost(&now.Totals)
	if now.Limit > 0 {
		c.Text += " of " + usd(now.Limit)
	}
	c.Text += " in the current " + string(now.Budget.Period) + ", which ends at " + p.moment(fromNanos(now.End)) + "."
	switch {
	case now.Refuses() && p.Observing:
		c.Text += " Until then the gate refuses its requests, but not for a service whose mode is observe."
	case now.Refuses():
		c.Text += " Until then the gate refuses its requests."
	case now.Stopped && now.Budget.Action == detect.Block:
		c.Text += " A call did not fit in what is left. A smaller one still may."
	}
	lines := []cell{c}
	if p.RefusedOtherwise > 0 {
		lines = append(lines, cell{Text: "The gate refuses " + count(p.RefusedOtherwise) + " of its sessions for another reason, which a raise here does not change.", Link: "#sessions"})
	}
	if p.RefusedBy != nil {
		other := keyCell(*p.RefusedBy)
		other.Lead = "One reason is the limit of"
		lines = append(lines, other)
	}
	return lines
}
