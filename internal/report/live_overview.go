package report

import (
	"cmp"
	"fmt"
	"io"

	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/query"
	"github.com/otel-runguard/runguard/internal/spend"
)

var overviewPage = livePage("live_overview.html")

// SessionQuery is the parameters of the front page.
type SessionQuery struct {
	Service, Search string
	// Only is empty, or open, exempt or tripped.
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
	// EmptyService was asked for but has no session, so all are shown.
	EmptyService string
	// OpenElsewhere counts the open breakers of services other than the query's.
	OpenElsewhere int64

	// Surges has those that go on, by service.
	Surges map[string]*spend.Surge

	// These are of the query's service, whatever else it asks for.
	Sessions, HalfOpen, Warned int64
	Spend                      pricing.Nanos
	// Tripped is the sessions that tripped last, of those whose breakers are not open.
	Open, Exempt, Tripped List[query.Summary]
	// Listed is the sessions that the query asks for.
	Listed List[query.Summary]
}

// Write writes the page.
func (o *LiveOverview) Write(w io.Writer) error {
	view := &liveView{Live: o.Live, Tab: "./", Title: "RunGuard", Heading: o.Query.Service, Search: o.Query.Search, Figures: []figure{
		{"Open breakers", count(o.Open.Total)}, {"Warned", count(o.Warned)}, {"Half-open", count(o.HalfOpen)}, {"Exempt", count(o.Exempt.Total)},
		{"Sessions", count(o.Sessions)}, {"Their spend", usd(o.Spend)},
	}}
	if o.Open.Total > 0 {
		view.Title = "(" + count(o.Open.Total) + ") RunGuard"
	}
	view.Notices = surgeNotices(o.Surges)
	const outermost = "A session that crosses services belongs to the outermost."
	if o.EmptyService != "" {
		view.Notices = append(view.Notices, cell{Text: "No session on this collector belongs to " + o.EmptyService + ", so all are shown.", Aside: outermost})
	}
	if o.OpenElsewhere > 0 {
		view.Notices = append(view.Notices, cell{Text: "Other services have " + plural(o.OpenElsewhere, "open breaker") + ".", Link: "./", Aside: outermost})
	}
	if o.Query.Search == "" && o.Query.Only == "" && o.Listed.Before == 0 {
		view.Tables = []*table{o.openTable(), o.exemptTable(), o.trippedTable(), o.protectionTable(), o.blindSpotTable()}
	}
	view.Tables = append(view.Tables, o.listTable())
	return overviewPage(w, view)
}

// sessionRows starts each row with the session, its service and its breaker.
func sessionRows(t *table, list List[query.Summary], columns []column, rest func(*query.Summary) (cells, notes []cell)) {
	t.Columns = append([]column{columnOf("Session", idColumn), columnOf("Service", nameColumn), columnOf("Breaker", nameColumn)}, columns...)
	for i := range list.Items {
		s := &list.Items[i]
		name := liveSessionCell(s.ID, s.Scope)
		cells, notes := rest(s)
		t.Rows = append(t.Rows, row{Key: name.Link, Cells: append([]cell{name, serviceCell(s.Service), stateCell(s)}, cells...), Notes: notes})
	}
}

// excerpt is a table of the first few of a list that ?only= shows whole.
func (o *LiveOverview) excerpt(only, title string, list List[query.Summary]) *table {
	t := &table{ID: only, Title: title}
	if shown := int64(len(list.Items)); shown < list.Total {
		t.Foot = fmt.Sprintf("Showing %s of %s.", count(shown), count(list.Total))
		t.Links = []cell{{Text: "List them all", Link: SessionQuery{Service: o.Query.Service, Only: only}.link("")}}
	}
	return t
}

func causeNote(s *query.Summary) []cell {
	if cause := s.Cause(); cause.Reason != "" {
		return []cell{{Badges: []badge{{"", cause.Detector + "/" + cause.Pattern}}, Text: cause.Reason}}
	}
	if w := s.Breaker.Warning; w != nil {
		return []cell{{Badges: []badge{{"", patternOf(&w.Finding)}}, Text: w.Finding.Reason}}
	}
	return nil
}

func (o *LiveOverview) openTable() *table {
	t := o.excerpt("open", "Open breakers", o.Open)
	t.Empty = "No breaker is open."
	sessionRows(t, o.Open, []column{columnOf("Spend", numberColumn), columnOf("Stays open", nameColumn)}, func(s *query.Summary) (_, _ []cell) {
		return []cell{plain(usd(s.Totals.Cost)), plain(o.until(s))}, causeNote(s)
	})
	return t
}

func (o *LiveOverview) exemptTable() *table {
	t := o.excerpt("exempt", "Exempt sessions", o.Exempt)
	sessionRows(t, o.Exempt, []column{columnOf("Spend", numberColumn), columnOf("Stays exempt", nameColumn)}, func(s *query.Summary) (_, _ []cell) {
		return []cell{plain(usd(s.Totals.Cost)), plain(o.until(s))}, nil
	})
	return t
}

func (o *LiveOverview) trippedTable() *table {
	t := o.excerpt("tripped", "Tripped lately, and not open now", o.Tripped)
	sessionRows(t, o.Tripped, []column{columnOf("Spend", numberColumn), columnOf("Tripped (UTC)", timeColumn)}, func(s *query.Summary) (_, _ []cell) {
		note := cell{Badges: []badge{{"", string(s.LastTrip.Detector)}}, Text: s.LastTrip.Reason}
		return []cell{plain(usd(s.Totals.Cost)), timeCell(s.LastTrip.At)}, []cell{note}
	})
	return t
}

var listTitles = map[string]string{"": "Sessions", "open": "Open breakers", "exempt": "Exempt sessions", "tripped": "Tripped lately, and not open now"}

func (o *LiveOverview) listTable() *table {
	q := o.Query
	t := &table{ID: "list", Title: listTitles[q.Only], Empty: "No session on this collector matches."}
	if q.Search != "" {
		t.Title += " with “" + q.Search + "” in their id"
	} else if o.Sessions == 0 {
		t.Empty = "No session yet. They appear as agents' spans arrive."
	}
	sessionRows(t, o.Listed, []column{
		columnOf("Spend", numberColumn), columnOf("Budget", numberColumn), columnOf("Model calls", numberColumn),
		columnOf("Tool calls", numberColumn), columnOf("Last span (UTC)", timeColumn),
	}, func(s *query.Summary) (cells, notes []cell) {
		if s.Spend != s.Totals.Cost {
			notes = []cell{{Aside: usd(s.Spend) + " since its reset counts against the budget."}}
		}
		if q.Only != "" {
			notes = append(notes, causeNote(s)...)
		}
		return []cell{plain(usd(s.Totals.Cost)), plain(usd(s.Budget)), number(s.Totals.ModelCalls), number(s.Totals.ToolCalls), timeCell(s.LastSpan)}, notes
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
