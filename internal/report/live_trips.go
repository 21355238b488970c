package report

import (
	"fmt"
	"io"
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/names"
)

var tripsPage = livePage("live_trips.html")

// TripQuery is the parameters of the page of trips.
type TripQuery struct {
	Service, Detector, Action, Search string
	// Within is empty, or a duration such as 24h.
	Within string
}

// LiveTrips is the page of the history.
type LiveTrips struct {
	Live
	Query TripQuery
	// EmptyService was asked for but has no trip, so all are shown.
	EmptyService string
	// Kept counts the whole history, which has these Services and Detectors.
	Kept                int64
	Services, Detectors []string
	// ByAction counts the trips that pass the query.
	ByAction map[detect.Action]int64
	Listed   List[guard.Trip]
}

type choice struct {
	Name, Label string
	Options     []option
}

// choose always offers the chosen value, so that the form shows the filter that is in force.
func choose(name, label, chosen string, values ...string) choice {
	c := choice{name, label, []option{{Text: "any"}}}
	if chosen != "" && !slices.Contains(values, chosen) {
		values = append([]string{chosen}, values...)
	}
	for _, value := range values {
		c.Options = append(c.Options, option{value, value, value == chosen})
	}
	return c
}

// Write writes the page.
func (p *LiveTrips) Write(w io.Writer) error {
	q := p.Query
	view := &liveView{Live: p.Live, Tab: "trips", Title: "Trips - RunGuard", Heading: "Trips", Tables: []*table{p.table()}, Figures: []figure{
		{"Blocks", count(p.ByAction[detect.Block])}, {"Warnings", count(p.ByAction[detect.Warn])}, {"Alerts", count(p.ByAction[detect.Alert])},
	}}
	view.Own = struct {
		Search  string
		Choices []choice
	}{q.Search, []choice{
		choose("service", "Service", q.Service, p.Services...), choose("detector", "Detector", q.Detector, p.Detectors...),
		choose("action", "Action", q.Action, string(detect.Block), string(detect.Warn), string(detect.Alert)),
		choose("within", "Within", q.Within, "1h", "12h", "24h", "72h"),
	}}
	if p.EmptyService != "" {
		view.Notices = []cell{plain("No trip that is kept names the service " + p.EmptyService + ", so those of all services are shown.")}
	}
	return tripsPage(w, view)
}

func (p *LiveTrips) table() *table {
	t := &table{ID: "trips", Title: "Newest first", Intro: "RunGuard keeps the last 10,000 trips, for up to 7 days.", Empty: "No trips are kept.", Columns: []column{
		columnOf("Session, key or tool", idColumn), columnOf("Service", nameColumn), columnOf("Pattern", nameColumn), columnOf("Action", nameColumn),
		columnOf("Time (UTC)", timeColumn),
	}}
	if p.Kept > 0 {
		t.Empty = "No trip matches, of the " + count(p.Kept) + " kept."
	}
	for i := range p.Listed.Items {
		trip := &p.Listed.Items[i]
		notes := findingNotes(&trip.Finding, trip.Override(p.Policies))
		t.Rows = append(t.Rows, row{Key: fmt.Sprint(trip.Detector, trip.Action, trip.Time, trip.Span.Span), Notes: notes, Cells: []cell{
			subjectOf(trip), serviceCell(trip.Service), plain(patternOf(&trip.Finding)), actionCell(trip.Action), timeCell(fromNanos(trip.Time)),
		}})
	}
	q := p.Query
	p.Listed.finish(t, func(cursor string) string {
		return link("trips?", "service", q.Service, "detector", q.Detector, "action", q.Action, "within", q.Within, "search", q.Search, "after", cursor)
	})
	return t
}

func subjectOf(trip *guard.Trip) cell {
	switch {
	case trip.Session != nil:
		return liveSessionCell(trip.Session.ID, trip.Session.Scope)
	case trip.Detector == detect.SpendSurge:
		return cell{Text: trip.Service, Link: spendLink(trip.Service), Aside: "service"}
	case trip.Budget == nil:
		return cell{Text: trip.Tool, Aside: "tool"}
	case trip.Budget.Key == "":
		return cell{Text: trip.Budget.Name, Link: budgetLink(trip.Budget.Name, ""), Aside: "budget"}
	default:
		return cell{Text: names.Unescaped(trip.Budget.Key), Link: budgetLink(trip.Budget.Name, trip.Budget.Key), Aside: "in budget " + trip.Budget.Name}
	}
}
