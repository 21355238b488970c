package report

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/names"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/query"
)

var budgetsPage = livePage("live_budgets.html")

// PeriodSum adds up the keys of one budget in one period.
type PeriodSum struct {
	All, Unattributed pricing.Totals
	Keys, Near, Spent int64
}

// With returns the sum with one more key's balance.
func (s PeriodSum) With(b *budget.Balance) PeriodSum {
	s.All.Add(b.Totals)
	if b.Unattributed() {
		s.Unattributed.Add(b.Totals)
		return s
	}
	s.Keys++
	switch b.Level {
	case budget.Near:
		s.Near++
	case budget.Spent:
		s.Spent++
	default:
	}
	return s
}

// budgetParts is what the template shows above the tables.
type budgetParts struct {
	Unconfigured bool
	Lines        []cell
	Chart        chart
	// Name, Search and Periods fill the form that picks keys, if there are Periods.
	Name, Search string
	Periods      []option
	// Key and Limit fill the form that raises a limit, if there is a Limit.
	Key, Limit string
}

func budgetLink(name, key string) string { return link("budgets?", "name", name, "key", key) }

// keyCell names a key together with its budget.
func keyCell(id budget.ID) cell {
	if id.Key == "" {
		return cell{Text: id.Name, Link: budgetLink(id.Name, ""), Aside: "budget"}
	}
	return cell{Text: names.Unescaped(id.Key), Link: budgetLink(id.Name, id.Key), Aside: "in budget " + id.Name}
}

// keyTable lists keys of any budgets.
func keyTable(id, title string, balances []budget.Balance) *table {
	return balanceTable(id, title, columnOf("Key", idColumn), balances, func(b *budget.Balance) cell { return keyCell(b.ID) })
}

// KeyQuery picks and orders the keys of a period.
type KeyQuery struct {
	Search string
	// Level is empty for any.
	Level   budget.Level
	ByShare bool
}

// link is to the current period if that is empty.
func (q KeyQuery) link(name, period, cursor string) string {
	sort := ""
	if q.ByShare {
		sort = "used"
	}
	return link("budgets?", "name", name, "period", period, "search", q.Search, "level", string(q.Level), "sort", sort, "after", cursor)
}

// levelFigure counts the keys at a level, and leads to them.
func levelFigure(title, name, period string, level budget.Level, keys int64) figure {
	return countOf(title, keys, KeyQuery{Level: level, ByShare: true}.link(name, period, "")+"#keys")
}

// LiveBudgets is the page that lists all budgets.
type LiveBudgets struct {
	Live
	Budgets budget.Budgets
	// Current has each budget's current period, by name.
	Current map[string]PeriodSum
	// Unknown is a name that was asked for, and is not configured.
	Unknown string
}

// Write writes the page.
func (p *LiveBudgets) Write(w io.Writer) error {
	t := &table{ID: "budgets", Title: "The current period of each", Columns: []column{
		columnOf("Budget", idColumn), columnOf("Spend", numberColumn), columnOf("Keys", numberColumn), columnOf("Near the limit", numberColumn),
		columnOf("At the limit", numberColumn), columnOf("Renews", nameColumn),
	}}
	for _, b := range p.Budgets {
		sum := p.Current[b.Name]
		near, spent := levelFigure("", b.Name, "", budget.Near, sum.Near), levelFigure("", b.Name, "", budget.Spent, sum.Spent)
		t.Rows = append(t.Rows, row{Key: b.Name, Notes: []cell{{Aside: terms(b)}}, Cells: []cell{
			{Text: b.Name, Link: budgetLink(b.Name, "")}, plain(cost(&sum.All)), number(sum.Keys),
			{Text: near.Value, Link: near.Link}, {Text: spent.Value, Link: spent.Link},
			plain(p.moment(fromNanos(b.WindowAt(p.Now.UnixNano()).End))),
		}})
	}
	view := &liveView{
		Live: p.Live, Tab: "budgets", Title: "Budgets - RunGuard", Heading: "Budgets", Tables: []*table{t}, Own: budgetParts{Unconfigured: len(t.Rows) == 0},
	}
	if p.Unknown != "" {
		view.Notices = []cell{plain("No budget is named “" + p.Unknown + "”.")}
	}
	return budgetsPage(w, view)
}

// LiveBudget is the page of one budget's keys in one period.
type LiveBudget struct {
	Live
	Budget  *budget.Budget
	Periods map[budget.Window]PeriodSum
	// Period is the one whose keys are Listed, as far as they pass the KeyQuery.
	Period budget.Window
	KeyQuery
	Listed List[budget.Balance]
}

// Write writes the page.
func (p *LiveBudget) Write(w io.Writer) error {
	b, sum := p.Budget, p.Periods[p.Period]
	current := b.WindowAt(p.Now.UnixNano())
	parts := budgetParts{Name: b.Name, Search: p.Search, Lines: []cell{plain(terms(b) + " It renews at " + p.moment(fromNanos(current.End)) + ".")}}
	bars, choices := map[budget.Window]bar{}, map[budget.Window]bool{current: true, p.Period: true}
	for window, sum := range p.Periods {
		bars[window], choices[window] = bar{Cost: sum.All.Cost, Amount: cost(&sum.All), Marked: sum.Spent > 0}, true
	}
	parts.Chart = periodChart(b, bars, current)
	var chosen string
	for _, window := range slices.SortedFunc(maps.Keys(choices), func(a, b budget.Window) int { return cmp.Compare(b.Start, a.Start) }) {
		choice := option{Text: periodName(b, window), Chosen: window == p.Period}
		// The current period has no address, so that the page moves on when the budget renews.
		if window == current {
			choice.Text += ", so far"
		} else {
			choice.Value = startOf(b, window).Format(time.RFC3339)
		}
		parts.Periods = append(parts.Periods, choice)
		if choice.Chosen {
			chosen = choice.Value
		}
	}
	t := balanceTable("keys", "Keys in "+periodName(b, p.Period), columnOf("Key", idColumn), p.Listed.Items, func(balance *budget.Balance) cell {
		name := keyName(b, balance.Key)
		if balance.Key != "" {
			name.Link = budgetLink(b.Name, balance.Key)
		}
		return name
	})
	t.Empty = "Nothing was spent in this period, or it is no longer kept."
	if p.Search != "" || p.Level != "" {
		t.Empty = "No key in this period matches."
	}
	p.Listed.finish(t, func(cursor string) string { return p.link(b.Name, chosen, cursor) })
	if p.Level != "" {
		t.Title += map[budget.Level]string{budget.Near: " that are near the limit", budget.Spent: " that are at the limit"}[p.Level]
		t.Links = append(t.Links, cell{Text: "All keys", Link: KeyQuery{}.link(b.Name, chosen, "")})
	}
	for at, byShare := range map[int]bool{1: false, 3: true} {
		t.Columns[at].Link = KeyQuery{p.Search, p.Level, byShare}.link(b.Name, chosen, "") + "#keys"
		if byShare == p.ByShare {
			t.Columns[at].Sorted = "descending"
		}
	}
	return budgetsPage(w, &liveView{
		Live: p.Live, Tab: "budgets", Title: b.Name + " - RunGuard", Heading: "Budget " + b.Name, Own: parts, Tables: []*table{t}, Figures: []figure{
			figureOf("Spend in "+periodName(b, p.Period), cost(&sum.All)), figureOf("Unattributed", cost(&sum.Unattributed)),
			figureOf("Keys", count(sum.Keys)), levelFigure("Near the limit", b.Name, chosen, budget.Near, sum.Near),
			levelFigure("At the limit", b.Name, chosen, budget.Spent, sum.Spent),
		},
	})
}

func balanceTable(id, title string, first column, balances []budget.Balance, name func(*budget.Balance) cell) *table {
	t := &table{ID: id, Title: title, Columns: []column{
		first, columnOf("Spend", numberColumn), columnOf("Limit", numberColumn), columnOf("Used", numberColumn), columnOf("State", nameColumn),
		columnOf("Model calls", numberColumn),
	}}
	for i := range balances {
		b := &balances[i]
		var used cell
		if b.Limit > 0 {
			used = plain(percent(b.Totals.Cost, b.Limit))
		}
		t.Rows = append(t.Rows, row{Key: b.Name + "/" + b.Key + "/" + strconv.FormatInt(b.Start, 10), Cells: []cell{
			name(b), plain(cost(&b.Totals)), limitCell(b.Limit), used, levelCell(b), number(b.Totals.ModelCalls),
		}})
	}
	return t
}

func levelCell(b *budget.Balance) (c cell) {
	switch b.Level {
	case budget.Spent:
		c.Badges = []badge{{string(b.Budget.Action), "at the limit"}}
	case budget.Near:
		c.Badges = []badge{{string(detect.Alert), "near the limit"}}
	}
	if b.Raised {
		c.Badges = append(c.Badges, badge{"", "raised"})
	}
	return c
}

// LiveKey is the page of one key of one budget.
type LiveKey struct {
	Live
	// Current may have no spend. Others has the other periods that do.
	Current budget.Balance
	Others  []budget.Balance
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
	bars := map[budget.Window]bar{}
	for _, balance := range all {
		bars[balance.Window] = bar{Cost: balance.Totals.Cost, Amount: cost(&balance.Totals), Marked: balance.Level == budget.Spent}
	}
	parts := budgetParts{Name: b.Name, Key: now.Key, Chart: periodChart(b, bars, now.Window), Lines: append(p.state(), cell{Aside: terms(b)})}
	parts.Chart.Limit = now.Limit
	if now.Limit > 0 {
		parts.Limit = strconv.FormatFloat(now.Limit.USD(), 'f', -1, 64)
	}
	heading := "Budget " + b.Name
	if now.Key != "" {
		heading = names.Unescaped(now.Key) + " in budget " + b.Name
		parts.Lines = append(parts.Lines, cell{Text: "All keys of this budget", Link: budgetLink(b.Name, "")})
	}
	t := balanceTable("periods", "Periods", columnOf("Period", timeColumn), all, func(balance *budget.Balance) cell {
		return plain(periodName(b, balance.Window))
	})
	t.Intro = "A past period shows the limit that it had if it came near it, and otherwise today's."
	tables := []*table{p.sessions(), p.tripExcerpt("Its trips, and those of its sessions that are still held", p.Trips, TripQuery{Budget: b.Name, Key: now.Key}), t}
	return budgetsPage(w, &liveView{Live: p.Live, Tab: "budgets", Title: heading + " - RunGuard", Heading: heading, Own: parts, Tables: tables})
}

func (p *LiveKey) sessions() *table {
	t := &table{ID: "sessions", Title: "Its costliest sessions", Intro: heldOnly, Empty: "None of its sessions is still held."}
	sessionRows(t, p.Sessions, []column{columnOf("Spend", numberColumn), columnOf("Model calls", numberColumn)}, func(s *query.Standing) (_, notes []cell) {
		// The page has already said what this key does to its sessions.
		if s.Spent == nil || s.Spent.ID != p.Current.ID || s.Breaker.Spent || s.Breaker.Blocked {
			notes = causeNotes(s)
		}
		return []cell{plain(cost(&s.Totals)), number(s.Totals.ModelCalls)}, notes
	})
	// Models are kept by service, and not by key or session.
	for _, s := range p.Sessions.Items {
		models := cell{Text: "Spend by model in all of " + s.Service, Link: spendLink(s.Service) + "#models"}
		if !slices.ContainsFunc(t.Links, func(c cell) bool { return c.Link == models.Link }) {
			t.Links = append(t.Links, models)
		}
	}
	return p.Sessions.excerpt(t, "")
}

func (p *LiveKey) state() []cell {
	now := &p.Current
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
		other.Lead = "Also used up:"
		lines = append(lines, other)
	}
	return lines
}
