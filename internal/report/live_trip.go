package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/query"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

var tripPage = livePage("live_trip.html")

// KeptTrip is one of the history's.
type KeptTrip struct {
	guard.Trip
	Number uint64
	// ReportedIn is as in a query.Trip.
	ReportedIn *tracetree.Key
}

// ID is the same on every collector, for as long as the trip is kept.
func (t *KeptTrip) ID() string { return fmt.Sprintf("%016x", t.Number) }

func (t *KeptTrip) link() string { return link("trip?", "id", t.ID()) }

// LiveTrip is the page of one trip, which outlasts its session.
type LiveTrip struct {
	Live
	// Trip is nil if it is not kept, and Session if that is no longer held.
	Trip    *KeptTrip
	Session *query.Standing
	// Balances are those of the trip's key, or of its session's keys.
	Balances []budget.Balance
}

// Write writes the page.
func (p *LiveTrip) Write(w io.Writer) error {
	view := &liveView{Live: p.Live, Tab: "trips", Title: "Trip - RunGuard", Heading: "Trip"}
	trip := p.Trip
	if trip == nil {
		view.Own = [][]cell{{plain("This collector has no such trip. " + tripsKept), {Text: "All trips", Link: "trips"}}}
		return tripPage(w, view)
	}
	view.Heading = patternOf(&trip.Finding) + " in " + cmp.Or(subjectOf(&trip.Trip).Text, trip.Service)
	view.Title = view.Heading + " - RunGuard"
	head := actionCell(trip.Action)
	head.Text = "At " + when(fromNanos(trip.Time)) + " UTC."
	view.Own = [][]cell{append([]cell{head}, p.findingNotes(&trip.Finding, trip.Override(p.Policies))...), p.surroundings()}
	view.Tables = []*table{keyTable("Budget keys", p.Balances)}
	return tripPage(w, view)
}

// surroundings leads to the trip's session and service, and says how the session stands now.
func (p *LiveTrip) surroundings() (lines []cell) {
	trip := p.Trip
	if key := trip.Session; key != nil {
		name := liveSessionCell(key.ID, key.Scope)
		name.Lead = "Session"
		lines = append([]cell{name}, p.sessionNow()...)
	} else if trip.Budget != nil {
		name := keyCell(*trip.Budget)
		name.Lead = "Key"
		lines = []cell{name}
	}
	return append(lines, serviceLinks(trip.Service)...)
}

func (p *LiveTrip) sessionNow() []cell {
	if p.Session == nil {
		return []cell{plain("This collector no longer holds it.")}
	}
	others := slices.DeleteFunc(causeNotes(p.Session), func(c cell) bool { return c.Text == p.Trip.Reason })
	return append([]cell{p.verdict(p.Session)}, others...)
}

// serviceLinks leads to the three pages of a service.
func serviceLinks(service string) []cell {
	if service == "" {
		return nil
	}
	name := serviceCell(service)
	name.Lead = "Sessions of"
	return []cell{
		name, {Lead: "Trips of", Text: service, Link: TripQuery{Service: service}.link("")},
		{Lead: "Spend by model and agent of", Text: service, Link: spendLink(service)},
	}
}
