package report

import (
	"cmp"
	"io"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/names"
	"github.com/otel-runguard/runguard/internal/pricing"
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
	// Key is set on a key's page. With Limit, it fills the form that raises that.
	Key   *string
	Limit string
}

func budgetLink(name string) string { return link("budgets?", "name", name) }

// keyLink gives the key even if it is empty, which is that of unattributed calls.
func keyLink(name, key, period string) string {
	return link("budgets?", "name", name, "period", period) + "&key=" + url.QueryEscape(key)
}

// periodAddress is empty for the current period, so that a page moves on when the budget renews.
func periodAddress(b *budget.Budget, period, current budget.Window) string {
	if period == current {
		return ""
	}
	return startOf(b, period).Format(time.RFC3339)
}

// keyCell names a key together with its budget, and links to its spend in the id's period.
func keyCell(id budget.ID) cell {
	address := keyLink(id.Name, id.Key, fromNanos(id.Start).Format(time.RFC3339))
	if id.Key == "" {
		return cell{Text: id.Name, Link: address, Aside: "budget"}
	}
	return cell{Text: names.Unescaped(id.Key), Link: address, Aside: "in budget " + id.Name}
}

// keyTable lists keys of any budgets and periods.
func keyTable(title string, balances []budget.Balance) *table {
	return balanceTable("keys", title, columnOf("Key", idColumn), balances, func(b *budget.Balance) cell {
		name := keyCell(b.ID)
		name.Aside += ", " + periodName(b.Budget, b.Window)
		return name
	})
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

// levelLink leads to the keys at a level.
func levelLink(name, period string, level budget.Level) string {
	return KeyQuery{Level: level, ByShare: true}.link(name, period, "") + "#keys"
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
		near, spent := countOf("", sum.Near, levelLink(b.Name, "", budget.Near)), countOf("", sum.Spent, levelLink(b.Name, "", budget.Spent))
		t.Rows = append(t.Rows, row{Key: b.Name, Notes: []cell{{Aside: terms(b)}}, Cells: []cell{
			{Text: b.Name, Link: budgetLink(b.Name)}, plain(cost(&sum.All)), number(sum.Keys),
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
		keys := KeyQuery{}.link(b.Name, periodAddress(b, window, current), "") + "#keys"
		bars[window] = bar{Cost: sum.All.Cost, Amount: cost(&sum.All), Marked: sum.Spent > 0, Link: keys}
		choices[window] = true
	}
	parts.Chart = periodChart(b, bars, current)
	chosen := periodAddress(b, p.Period, current)
	for _, window := range slices.SortedFunc(maps.Keys(choices), func(a, b budget.Window) int { return cmp.Compare(b.Start, a.Start) }) {
		choice := option{Text: periodName(b, window), Value: periodAddress(b, window, current), Chosen: window == p.Period}
		if window == current {
			choice.Text += ", so far"
		}
		parts.Periods = append(parts.Periods, choice)
	}
	t := balanceTable("keys", "Keys, "+periodName(b, p.Period), columnOf("Key", idColumn), p.Listed.Items, func(balance *budget.Balance) cell {
		return cell{Text: keyName(b, balance.Key).String(), Link: keyLink(b.Name, balance.Key, chosen)}
	})
	t.Empty = "Nothing was spent in this period, or it is no longer kept."
	if p.Search != "" || p.Level != "" {
		t.Empty = "No key in this period matches."
	}
	p.Listed.finish(t, func(cursor string) string { return p.link(b.Name, chosen, cursor) })
	if p.Level != "" {
		t.Title += ", " + levelWords[p.Level]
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
			figureOf("Spend, "+periodName(b, p.Period), cost(&sum.All)), {"Unattributed", cost(&sum.Unattributed), keyLink(b.Name, "", chosen)},
			figureOf("Keys", count(sum.Keys)), countOf("Near the limit", sum.Near, levelLink(b.Name, chosen, budget.Near)),
			countOf("At the limit", sum.Spent, levelLink(b.Name, chosen, budget.Spent)),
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

var levelWords = map[budget.Level]string{budget.Near: "near the limit", budget.Spent: "at the limit"}

func levelCell(b *budget.Balance) (c cell) {
	switch b.Level {
	case budget.Spent:
		c.Badges = []badge{{string(b.Budget.Action), levelWords[b.Level]}}
	case budget.Near:
		c.Badges = []badge{{string(detect.Alert), levelWords[b.Level]}}
	}
	if b.Raised {
		c.Badges = append(c.Badges, badge{"", "raised"})
	}
	return c
}
