package report

import (
	"cmp"
	"io"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/query"
	"github.com/otel-runguard/runguard/internal/spend"
)

var overviewPage = livePage("live_overview.html")

// SessionQuery is the parameters of the front page.
type SessionQuery struct {
	Service, Search string
	// Only is empty, or a key of listTitles.
	Only string
	// Sort is cost, last_span or id.
	Sort string
}

func (q SessionQuery) link(cursor string) string {
	return link("./?", "service", q.Service, "search", q.Search, "only", q.Only, "sort", q.Sort, "after", cursor)
}

// LiveOverview is the admin listener's front page.
type LiveOverview struct {
	Live
	Query SessionQuery
	// OpenElsewhere counts the open breakers of services other than the query's.
	OpenElsewhere int64

	// Surges has those that go on, by service.
	Surges map[string]*spend.Surge
	// KeysByLevel counts the keys of each of the Budgets, by its name.
	Budgets     budget.Budgets
	KeysByLevel map[string]map[budget.Level]int64

	// These are of the query's service, whatever else it asks for.
	Sessions, HalfOpen, Warned int64
	Spend                      pricing.Totals
	// Tripped is the sessions that tripped last, of those whose breakers are not open.
	Open, Short, Exempt, Tripped List[query.Standing]
	// Listed is the sessions that the query asks for.
	Listed List[query.Standing]
	// Offered is the services that have sessions.
	Offered []string
	Found   Found
}

type overviewParts struct {
	Services []option
	Links    []cell
}

// Write writes the page.
func (o *LiveOverview) Write(w io.Writer) error {
	view := &liveView{Live: o.Live, Tab: "./", Title: "RunGuard", Heading: o.Query.Service, Search: o.Query.Search}
	if o.Open.Total > 0 {
		view.Title = "(" + count(o.Open.Total) + ") RunGuard"
	}
	if o.Query.Search != "" {
		view.Tables = o.foundTables()
		return overviewPage(w, view)
	}
	view.Own, view.Figures = o.parts(), o.figures()
	view.Notices = append(o.surgeNotices(o.Surges), o.budgetNotices()...)
	if o.OpenElsewhere > 0 {
		view.Notices = append(view.Notices, cell{Text: "Other services have " + plural(o.OpenElsewhere, "open breaker") + ".", Link: "./", Aside: outermost})
	}
	if o.Query.Only == "" && o.Listed.Before == 0 {
		view.Tables = []*table{o.openTable(), o.shortTable(), o.exemptTable(), o.trippedTable(), o.protectionTable(), o.blindSpotTable()}
	}
	view.Tables = append(view.Tables, o.listTable())
	return overviewPage(w, view)
}

// budgetNotices are needed beside the open breakers, since a spent key is refused even when it has no session.
func (o *LiveOverview) budgetNotices() (notices []cell) {
	for _, b := range o.Budgets {
		spent := o.KeysByLevel[b.Name][budget.Spent]
		if spent == 0 {
			continue
		}
		text := "Budget " + b.Name + " is at its limit"
		if len(b.By) > 0 {
			text += " for " + plural(spent, "key")
		}
		notices = append(notices, cell{Text: text + ".", Link: levelLink(b.Name, "", budget.Spent), Aside: terms(b)})
	}
	return notices
}

func (o *LiveOverview) only(list string) string {
	return SessionQuery{Service: o.Query.Service, Only: list}.link("")
}

func (o *LiveOverview) figures() []figure {
	figures := []figure{countOf("Open breakers", o.Open.Total, o.only("open"))}
	if o.Short.Total > 0 {
		figures = append(figures, countOf("Stopped short", o.Short.Total, o.only("short")))
	}
	return append(figures,
		countOf("Warned", o.Warned, o.only("warned")), countOf("Half-open", o.HalfOpen, o.only("half_open")), countOf("Exempt", o.Exempt.Total, o.only("exempt")),
		countOf("Sessions", o.Sessions, o.only("")+"#list"), figureOf("Their spend", cost(&o.Spend)))
}

func (o *LiveOverview) parts() (parts overviewParts) {
	if len(o.Offered) > 1 || o.Query.Service != "" {
		parts.Services = choose("", "", o.Query.Service, o.Offered[:min(len(o.Offered), menuServices)]...).Options
	}
	if o.Query.Service != "" {
		parts.Links = serviceLinks(o.Query.Service)[1:]
	}
	return parts
}

// excerpt is a table of the first few of a list that ?only= shows whole.
func (o *LiveOverview) excerpt(only string, list List[query.Standing], last []column, rest func(*query.Standing) (cells, notes []cell)) *table {
	t := &table{ID: only, Title: listTitles[only]}
	sessionRows(t, list, append([]column{columnOf("Spend", numberColumn)}, last...), func(s *query.Standing) (_, _ []cell) {
		cells, notes := rest(s)
		return append([]cell{plain(cost(&s.Totals))}, cells...), notes
	})
	return list.excerpt(t, o.only(only))
}

func (o *LiveOverview) openTable() *table {
	t := o.excerpt("open", o.Open, []column{columnOf("Stays open", nameColumn)}, func(s *query.Standing) (_, _ []cell) {
		return []cell{plain(o.until(s))}, causeNotes(s)
	})
	if o.Short.Total == 0 {
		t.Empty = "No breaker is open."
	}
	return t
}

func (o *LiveOverview) shortTable() *table {
	t := o.excerpt("short", o.Short, nil, func(s *query.Standing) (_, _ []cell) { return nil, causeNotes(s) })
	t.Intro = "A call did not fit in what was left. A smaller one still may."
	return t
}

func (o *LiveOverview) exemptTable() *table {
	return o.excerpt("exempt", o.Exempt, []column{columnOf("Stays exempt", nameColumn)}, func(s *query.Standing) (_, _ []cell) {
		return []cell{plain("until " + o.moment(fromNanos(s.Breaker.Until)))}, nil
	})
}

func (o *LiveOverview) trippedTable() *table {
	return o.excerpt("tripped", o.Tripped, []column{columnOf("Tripped (UTC)", timeColumn)}, func(s *query.Standing) (_, _ []cell) {
		at := cell{Text: when(s.LastTrip.At), Link: TripQuery{Session: s.ID, Scope: s.Scope}.link("")}
		return []cell{at}, []cell{{Badges: []badge{{"", string(s.LastTrip.Detector)}}, Text: s.LastTrip.Reason}}
	})
}

const (
	heldOnly  = "Only sessions that the collector still holds are listed, each with its whole spend."
	noneHeld  = "None of its sessions is still held."
	outermost = "A session that crosses services belongs to the one that started it."
)

var listTitles = map[string]string{
	"": "Sessions", "open": "Open breakers", "exempt": "Exempt sessions",
	"tripped": "Tripped lately, and not open now",
	"short":   "Stopped short of a budget", "warned": "Warned sessions", "half_open": "Half-open breakers",
}

func (o *LiveOverview) listTable() *table {
	q := o.Query
	t := &table{ID: "list", Title: listTitles[q.Only], Empty: "No session on this collector matches."}
	if q.Service != "" {
		t.Intro = heldOnly
	}
	switch {
	case q.Search != "":
		t.Title += " with “" + q.Search + "” in their id"
	case o.Sessions == 0 && q.Service != "":
		t.Empty = noneHeld + " " + outermost
	case o.Sessions == 0:
		t.Empty = "No session yet. They appear as agents' spans arrive."
	}
	sessionRows(t, o.Listed, []column{
		columnOf("Spend", numberColumn), columnOf("Budget", numberColumn), columnOf("Model calls", numberColumn),
		columnOf("Tool calls", numberColumn), columnOf("Last span (UTC)", timeColumn),
	}, func(s *query.Standing) (cells, notes []cell) {
		notes = modelNotes(s.Models)
		if s.Spend != s.Totals.Cost {
			notes = append(notes, cell{Aside: spendSinceReset(s) + " since its reset counts against the budget."})
		}
		if q.Only != "" || q.Search != "" {
			notes = append(notes, causeNotes(s)...)
		}
		return []cell{plain(cost(&s.Totals)), plain(usd(s.Budget)), number(s.Totals.ModelCalls), number(s.Totals.ToolCalls), timeCell(s.LastSpan)}, notes
	})
	for _, by := range []struct {
		column          int
		sort, direction string
	}{{0, "id", "ascending"}, {3, "cost", "descending"}, {7, "last_span", "descending"}} {
		t.Columns[by.column].Link = SessionQuery{q.Service, q.Search, q.Only, by.sort}.link("") + "#list"
		if by.sort == cmp.Or(q.Sort, "cost") {
			t.Columns[by.column].Sorted = by.direction
		}
	}
	o.Listed.finish(t, q.link)
	return t
}
