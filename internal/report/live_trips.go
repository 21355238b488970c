package report

import (
	"io"
	"slices"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/guard"
)

var tripsPage = livePage("live_trips.html")

// TripQuery is the parameters of the page of trips.
type TripQuery struct {
	Service, Detector, Action, Search string
	// Within is empty, or a duration such as 24h.
	Within string
	// From and To are days in UTC.
	From, To string
	// Session and Scope, and Budget and Key, must match exactly.
	Session, Scope, Budget, Key string
}

func (q TripQuery) link(cursor string) string {
	return link("trips?", "service", q.Service, "detector", q.Detector, "action", q.Action, "within", q.Within, "from", q.From, "to", q.To,
		"search", q.Search, "session", q.Session, "scope", q.Scope, "budget", q.Budget, "key", q.Key, "after", cursor)
}

const tripsKept = "RunGuard keeps the last 10,000 trips, for up to 7 days."

// LiveTrips is the page of the history.
type LiveTrips struct {
	Live
	Query TripQuery
	// Kept counts the whole history, which has the Offered services and these Detectors.
	Kept               int64
	Offered, Detectors []string
	// ByAction counts the trips that pass the query.
	ByAction map[detect.Action]int64
	Listed   List[KeptTrip]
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
		p.figure("Blocks", detect.Block), p.figure("Warnings", detect.Warn), p.figure("Alerts", detect.Alert),
	}}
	if q.Session != "" {
		view.Heading += " of " + liveSessionCell(q.Session, q.Scope).String()
	} else if q.Budget != "" {
		view.Heading += " of " + keyCell(budget.ID{Name: q.Budget, Key: q.Key}).String()
	}
	view.Own = struct {
		TripQuery
		Choices []choice
	}{q, []choice{
		choose("service", "Service", q.Service, p.Offered...), choose("detector", "Detector", q.Detector, p.Detectors...),
		choose("action", "Action", q.Action, string(detect.Block), string(detect.Warn), string(detect.Alert)),
		choose("within", "Within", q.Within, "1h", "12h", "24h", "72h"),
	}}
	return tripsPage(w, view)
}

func (p *LiveTrips) figure(name string, action detect.Action) figure {
	q := p.Query
	q.Action = string(action)
	return countOf(name, p.ByAction[action], q.link(""))
}

func (p *LiveTrips) table() *table {
	t := p.tripTable("Newest first", p.Listed.Items)
	t.Intro, t.Empty = tripsKept, "No trips are kept."
	if p.Kept > 0 {
		t.Empty = "No trip matches, of the " + count(p.Kept) + " kept."
	}
	p.Listed.finish(t, p.Query.link)
	return t
}

func (l Live) tripExcerpt(title string, trips List[KeptTrip], whole TripQuery) *table {
	return trips.excerpt(l.tripTable(title, trips.Items), whole.link(""))
}

func (l Live) tripTable(title string, trips []KeptTrip) *table {
	t := &table{ID: "trips", Title: title, Columns: []column{
		columnOf("Session, key or tool", idColumn), columnOf("Service", nameColumn), columnOf("Trip", nameColumn), columnOf("Action", nameColumn),
		columnOf("Time (UTC)", timeColumn),
	}}
	for i := range trips {
		trip := &trips[i]
		t.Rows = append(t.Rows, row{Key: trip.ID(), Notes: l.findingNotes(&trip.Finding, trip.Override(l.Policies)), Cells: []cell{
			subjectOf(&trip.Trip), serviceCell(trip.Service), {Text: patternOf(&trip.Finding), Link: trip.link()}, actionCell(trip.Action),
			timeCell(fromNanos(trip.Time)),
		}})
	}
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
	default:
		return keyCell(*trip.Budget)
	}
}
