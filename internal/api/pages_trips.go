package api

import (
	"cmp"
	"encoding/hex"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/names"
	"github.com/otel-runguard/runguard/internal/report"
)

const (
	// offeredServices bounds a filter's menu.
	offeredServices = 200
	// shortestTrace is the fewest digits that are taken for the start of a trace id. Fewer would match by chance.
	shortestTrace = 6
)

func (a Admin) tripPage(w http.ResponseWriter, r *http.Request) {
	page, id := report.LiveTrip{Live: a.live("")}, r.URL.Query().Get("id")
	for trip := range a.keptTrips() {
		if trip.ID() == id {
			page.Trip = new(*trip)
			break
		}
	}
	if page.Trip == nil {
		a.writePage(w, http.StatusNotFound, page.Write)
		return
	}
	page.Services = a.services(page.Trip.Service)
	if key := page.Trip.Session; key != nil {
		if evidence, known := a.Guard.Session(key.Scope, key.ID); known {
			page.Session = new(a.Guard.Standing(evidence.Summary))
			page.Balances = a.Guard.BalancesOf(page.Session)
		}
	} else if id := page.Trip.Budget; id != nil {
		if balance, kept := a.Guard.Balance(*id); kept {
			page.Balances = append(page.Balances, balance)
		}
	}
	a.writePage(w, http.StatusOK, page.Write)
}

// keptTrips yields each in the same variable.
func (a Admin) keptTrips() iter.Seq[*report.KeptTrip] {
	return func(yield func(*report.KeptTrip) bool) {
		var kept report.KeptTrip
		for number, trip := range a.Guard.History() {
			kept = report.KeptTrip{Trip: trip.Trip, Number: number, ReportedIn: trip.ReportedIn}
			if !yield(&kept) {
				return
			}
		}
	}
}

func newestTrip(t *report.KeptTrip) position {
	return position{t.Time, strconv.FormatUint(t.Span.Span, 16), t.ID()}
}

// latestTrips returns an excerpt of those that pass.
func (a Admin) latestTrips(passes func(*report.KeptTrip) bool) report.List[report.KeptTrip] {
	listed := newExcerpt(excerptRows, nil, newestTrip)
	for trip := range a.keptTrips() {
		if passes(trip) {
			listed.add(trip)
		}
	}
	return listed.list()
}

func (a Admin) ofSession(scope, id string) func(*report.KeptTrip) bool {
	hash := a.Guard.KeyOf(scope, id).Hash
	return func(t *report.KeptTrip) bool {
		return t.Session != nil && (t.Session.Hash == hash || t.ReportedIn.Hash == hash)
	}
}

// ofKey passes a budget key's own trips, and those of its sessions that are still held.
func (a Admin) ofKey(name, key string) func(*report.KeptTrip) bool {
	configured := a.Guard.Budgets().Named(name)
	return func(t *report.KeptTrip) bool {
		if t.Session == nil || configured == nil {
			return t.Budget != nil && t.Budget.Name == name && t.Budget.Key == key
		}
		return a.Guard.SpentUnder(t.Session, configured, key)
	}
}

func (a Admin) tripsPage(w http.ResponseWriter, r *http.Request) {
	p := r.URL.Query()
	q := report.TripQuery{
		Service: chosenService(p), Detector: p.Get("detector"), Action: p.Get("action"), Within: p.Get("within"), Search: strings.TrimSpace(p.Get("search")),
		From: p.Get("from"), To: p.Get("to"), Session: p.Get("session"), Scope: p.Get("scope"), Budget: p.Get("budget"), Key: p.Get("key"),
	}
	a.writePage(w, http.StatusOK, a.trips(q, decodePosition(p.Get("after"))).Write)
}

// readDays reads from and to, of which either may be missing.
func readDays(p url.Values) (has func(time.Time) bool, err error) {
	_, errFrom := readDay(p, "from", 0)
	_, errTo := readDay(p, "to", 0)
	from, to := p.Get("from"), p.Get("to")
	return func(t time.Time) bool {
		day := t.Format(time.DateOnly)
		return day >= from && (to == "" || day <= to)
	}, cmp.Or(errFrom, errTo)
}

// tripQueryFilter drops from the query what it cannot read, so that the page's form shows the filter in force.
func (a Admin) tripQueryFilter(q *report.TripQuery) func(*report.KeptTrip) bool {
	var since time.Time
	if within, err := time.ParseDuration(q.Within); err == nil {
		since = a.Guard.Now().Add(-within)
	} else {
		q.Within = ""
	}
	inDays, err := readDays(url.Values{"from": {q.From}, "to": {q.To}})
	if err != nil {
		q.From, q.To = "", ""
	}
	find, ofSession, ofKey := a.search(q.Search), a.ofSession(q.Scope, q.Session), a.ofKey(q.Budget, q.Key)
	lets := func(wanted, value string) bool { return wanted == "" || wanted == value }
	return func(t *report.KeptTrip) bool {
		ofService := lets(q.Service, t.Service) || q.Service == t.SessionService
		return ofService && lets(q.Detector, string(t.Detector)) && lets(q.Action, string(t.Action)) &&
			!utc(t.Time).Before(since) && (err != nil || inDays(utc(t.Time))) && find.inTrip(t) &&
			(q.Session == "" || ofSession(t)) && (q.Budget == "" || ofKey(t))
	}
}

func (a Admin) trips(q report.TripQuery, after *position) *report.LiveTrips {
	passes := a.tripQueryFilter(&q)
	page := &report.LiveTrips{Live: a.live(q.Service), Query: q, ByAction: map[detect.Action]int64{}}
	listed, services, detectors := newExcerpt(pageRows, after, newestTrip), map[string]bool{}, map[string]bool{}
	for trip := range a.keptTrips() {
		page.Kept++
		detectors[string(trip.Detector)] = true
		if len(services) < offeredServices {
			services[trip.Service] = true
		}
		if passes(trip) {
			page.ByAction[trip.Action]++
			listed.add(trip)
		}
	}
	page.Listed, page.Offered, page.Detectors = listed.list(), slices.Sorted(maps.Keys(services)), slices.Sorted(maps.Keys(detectors))
	return page
}

func (f search) inTrip(t *report.KeptTrip) bool {
	return f.in(t.Tool) || t.Session != nil && (f.in(t.Session.ID) || f.in(t.ReportedIn.ID)) ||
		t.Budget != nil && (f.in(names.Unescaped(t.Budget.Key)) || f.in(t.Budget.Name)) ||
		len(f.bare) >= shortestTrace && strings.HasPrefix(hex.EncodeToString(t.Span.Trace[:]), f.bare)
}
