package report

import (
	"html/template"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/pricing"
)

var (
	overviewPage = livePage("live.html")
	sessionPage  = livePage("live_session.html")
)

func livePage(name string) func() *template.Template {
	return sync.OnceValue(func() *template.Template {
		return template.Must(page(name)().ParseFS(templates, "templates/live_parts.html"))
	})
}

// LiveOverview is the admin listener's front page.
type LiveOverview struct {
	// Service and Search are what the sessions were filtered by.
	Service, Search string
	// EmptyService was asked for but has no session, so all are shown.
	EmptyService string
	// OpenElsewhere counts the open breakers of services other than Service.
	OpenElsewhere int64

	Sessions, Open, HalfOpen, Exempt int64
	Spend                            pricing.Nanos
	// Services have open breakers, and MoreServices more did not fit.
	Services     []LiveService
	MoreServices int64
	// Tripped is the sessions that tripped last, of those whose breakers are not open.
	Tripped  []guard.Summary
	Spenders []guard.Summary
}

// LiveService is a service with Open open breakers, of which Sessions is the first few.
type LiveService struct {
	Name     string
	Open     int64
	Sessions []guard.Summary
}

// More is how many open breakers are not shown.
func (s LiveService) More() int64 { return s.Open - int64(len(s.Sessions)) }

// Write writes the page.
func (o *LiveOverview) Write(w io.Writer) error { return overviewPage().ExecuteTemplate(w, "base", o) }

// LiveSession is the page of one session. If it is not Known, only ID and Scope are set.
type LiveSession struct {
	guard.Evidence
	Known bool
}

// Write writes the page.
func (s *LiveSession) Write(w io.Writer) error {
	return sessionPage().ExecuteTemplate(w, "base", struct {
		*LiveSession
		Chart     chart
		TripCards []liveTrip
		CallRows  []liveCall
	}{s, s.chart(), s.trips(), s.calls()})
}

// ServeLiveScript serves the script that refreshes the pages and works their buttons.
func ServeLiveScript(w http.ResponseWriter, r *http.Request) {
	http.ServeFileFS(w, r, templates, "templates/live.js")
}

type liveTrip struct {
	detect.Finding
	At     time.Time
	Blocks bool
}

type liveCall struct {
	*detect.Call
	At time.Time
	// ArgumentsNumber and OutcomeNumber are equal where the values were, and zero if none was recorded.
	ArgumentsNumber, OutcomeNumber int
	IsEvidence                     bool
}

func (s *LiveSession) chart() chart {
	points := make([]costPoint, len(s.RecentTurns))
	for i, turn := range s.RecentTurns {
		points[i] = costPoint{Cost: turn.Cost, Count: int(turn.Count)}
	}
	return costChart("turn", points)
}

// trips is newest first.
func (s *LiveSession) trips() (trips []liveTrip) {
	for _, trip := range slices.Backward(s.Trips) {
		trips = append(trips, liveTrip{trip.Finding, time.Unix(0, trip.At), trip.Blocks})
	}
	return trips
}

func (s *LiveSession) calls() (calls []liveCall) {
	evidence := map[detect.SpanRef]bool{}
	for _, trip := range s.Trips {
		for _, span := range trip.Finding.Evidence {
			evidence[span] = true
		}
	}
	arguments, outcomes := numbering{}, numbering{}
	for i := range s.Calls {
		call := &s.Calls[i]
		calls = append(calls, liveCall{
			Call: call, At: time.Unix(0, call.End), IsEvidence: evidence[call.Span],
			ArgumentsNumber: arguments.of(call.Arguments), OutcomeNumber: outcomes.of(call.Outcome),
		})
	}
	return calls
}

// numbering shows which digests are equal without showing them, since a short value can be guessed from its digest.
type numbering map[genai.Digest]int

func (n numbering) of(digest genai.Digest) int {
	if digest != 0 && n[digest] == 0 {
		n[digest] = len(n) + 1
	}
	return n[digest]
}
