package api

import (
	"encoding/hex"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/names"
	"github.com/otel-runguard/runguard/internal/report"
)

// offeredServices bounds the filter's menu.
const offeredServices = 200

func (a Admin) tripsPage(w http.ResponseWriter, r *http.Request) {
	p := r.URL.Query()
	q := report.TripQuery{
		Service: p.Get("service"), Detector: p.Get("detector"), Action: p.Get("action"), Within: p.Get("within"), Search: strings.TrimSpace(p.Get("search")),
	}
	after := decodePosition(p.Get("after"))
	page := a.trips(q, after)
	if service := q.Service; service != "" && page.Kept > 0 && !slices.Contains(page.Services, service) {
		// An alert may name the label for all services beyond the cap.
		q.Service = ""
		page = a.trips(q, after)
		page.EmptyService = service
	}
	a.writePage(w, http.StatusOK, page.Write)
}

func (a Admin) trips(q report.TripQuery, after *position) *report.LiveTrips {
	live := a.live()
	var since time.Time
	if within, err := time.ParseDuration(q.Within); err == nil {
		since = live.Now.Add(-within)
	} else {
		q.Within = ""
	}
	page := &report.LiveTrips{Live: live, Query: q, ByAction: map[detect.Action]int64{}}
	listed := newExcerpt(pageRows, after, func(t *guard.Trip) position {
		return position{t.Time, strconv.FormatUint(t.Span.Span, 16), string(t.Detector) + string(t.Action) + t.Reason}
	})
	find, services, detectors := a.search(q.Search), map[string]bool{}, map[string]bool{}
	lets := func(wanted, value string) bool { return wanted == "" || wanted == value }
	for _, trip := range a.Guard.History() {
		page.Kept++
		if detectors[string(trip.Detector)] = true; len(services) < offeredServices || trip.Service == q.Service {
			services[trip.Service] = true
		}
		if lets(q.Service, trip.Service) && lets(q.Detector, string(trip.Detector)) && lets(q.Action, string(trip.Action)) &&
			!utc(trip.Time).Before(since) && find.inTrip(&trip) {
			page.ByAction[trip.Action]++
			listed.add(&trip)
		}
	}
	page.Listed, page.Services, page.Detectors = listed.list(), slices.Sorted(maps.Keys(services)), slices.Sorted(maps.Keys(detectors))
	return page
}

func (f search) inTrip(t *guard.Trip) bool {
	return f.in(t.Tool) || t.Session != nil && f.in(t.Session.ID) || t.Budget != nil && f.in(names.Unescaped(t.Budget.Key)) ||
		f.folded == hex.EncodeToString(t.Span.Trace[:])
}
