package report

import (
	"slices"

	"github.com/otel-runguard/runguard/internal/budget"
)

// Found is what a search matches beside sessions.
type Found struct {
	Services List[string]
	Budgets  budget.Budgets
	Keys     List[budget.Balance]
	Trips    List[KeptTrip]
}

// foundTables leaves out the kinds of which nothing matches, so that the result is the first thing on the page.
func (o *LiveOverview) foundTables() []*table {
	found := &o.Found
	services := &table{ID: "services", Title: "Services", Columns: []column{columnOf("Service", idColumn)}}
	for _, service := range found.Services.Items {
		services.Rows = append(services.Rows, row{Key: service, Cells: []cell{serviceCell(service)}})
	}
	budgets := &table{ID: "budgets", Title: "Budgets", Columns: []column{columnOf("Budget", idColumn)}}
	for _, b := range found.Budgets {
		budgets.Rows = append(budgets.Rows, row{Key: b.Name, Cells: []cell{{Text: b.Name, Link: budgetLink(b.Name)}}, Notes: []cell{{Aside: terms(b)}}})
	}
	sessions := o.listTable()
	tables := []*table{
		found.Services.excerpt(services, ""), budgets, found.Keys.excerpt(keyTable("Budget keys, each in its latest period", found.Keys.Items), "budgets"),
		sessions, o.tripExcerpt("Trips", found.Trips, TripQuery{Search: o.Query.Search}),
	}
	if slices.ContainsFunc(tables, func(t *table) bool { return len(t.Rows) > 0 }) {
		sessions.Empty = ""
	} else {
		sessions.Title, sessions.Empty = "Nothing matches “"+o.Query.Search+"”", "This collector keeps no such session, service, budget, key or trip."
	}
	return tables
}
