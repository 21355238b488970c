package api

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/report"
	"github.com/otel-runguard/runguard/internal/session"
)

// What the front page has room for.
const (
	shownSpenders = 20
	shownTripped  = 20
	shownServices = 50
	// shownOpen is for each service, and shownOpenAlone for a service that has the page to itself.
	shownOpen      = 10
	shownOpenAlone = 200
)

type openBreakers struct {
	count int64
	ranking
}

func (a Admin) overviewPage(w http.ResponseWriter, r *http.Request) {
	parameters := r.URL.Query()
	only := filter{service: parameters.Get("service"), search: strings.TrimSpace(parameters.Get("search"))}
	overview := a.overview(only)
	if overview.Sessions == 0 && only.service != "" && only.search == "" {
		// An alert may name a sub-agent's service, or the label for all beyond the cap, and neither has sessions.
		overview = a.overview(filter{})
		overview.EmptyService = only.service
	}
	a.writePage(w, http.StatusOK, overview.Write)
}

func (a Admin) overview(only filter) *report.LiveOverview {
	overview := &report.LiveOverview{Service: only.service, Search: only.search}
	spenders, services, rows := ranking{order: byCost, limit: shownSpenders}, map[string]*openBreakers{}, shownOpen
	if only.service != "" {
		rows = shownOpenAlone
	}
	tripped := ranking{order: byLastTrip, limit: shownTripped}
	// Totals cannot overflow.
	var spend session.Totals
	for s := range a.sessions() {
		if !only.passes(s) {
			if only.search == "" && s.Breaker.State == breaker.Open {
				overview.OpenElsewhere++
			}
			continue
		}
		overview.Sessions++
		spend.Add(session.Totals{Cost: s.Spend})
		spenders.add(s)
		if s.LastTrip != nil && s.Breaker.State != breaker.Open {
			// By the time that someone follows an alert, the cooldown is usually over.
			tripped.add(s)
		}
		switch {
		case s.Breaker.Exempt:
			overview.Exempt++
		case s.Breaker.State == breaker.HalfOpen:
			overview.HalfOpen++
		case s.Breaker.State == breaker.Open:
			overview.Open++
			if services[s.Service] == nil {
				services[s.Service] = &openBreakers{ranking: ranking{order: byCost, limit: rows}}
			}
			services[s.Service].count++
			services[s.Service].add(s)
		}
	}
	overview.Spend, overview.Spenders, overview.Tripped = spend.Cost, spenders.first(), tripped.first()
	overview.Services = worstServices(services)
	overview.MoreServices = int64(len(services) - len(overview.Services))
	return overview
}

func worstServices(services map[string]*openBreakers) (worst []report.LiveService) {
	for name, open := range services {
		worst = append(worst, report.LiveService{Name: name, Open: open.count, Sessions: open.first()})
	}
	slices.SortFunc(worst, func(a, b report.LiveService) int {
		return cmp.Or(cmp.Compare(b.Open, a.Open), strings.Compare(a.Name, b.Name))
	})
	return worst[:min(len(worst), shownServices)]
}

func (a Admin) sessionPage(w http.ResponseWriter, r *http.Request) {
	scope, id := r.URL.Query().Get("scope"), r.URL.Query().Get("id")
	if id == "" {
		WriteError(w, http.StatusBadRequest, "?id= must name a session")
		return
	}
	var page report.LiveSession
	status := http.StatusOK
	if page.Evidence, page.Known = a.Guard.Session(scope, id); !page.Known {
		page.ID, page.Scope, status = id, scope, http.StatusNotFound
	}
	a.writePage(w, status, page.Write)
}

func (a Admin) writePage(w http.ResponseWriter, status int, write func(io.Writer) error) {
	var page bytes.Buffer
	if err := write(&page); err != nil {
		a.Logger.Error("RunGuard could not draw the live page; please report this bug", zap.Error(err))
		WriteError(w, http.StatusInternalServerError, "the page could not be drawn")
		return
	}
	writeHead(w, status, "text/html; charset=utf-8")
	_, _ = page.WriteTo(w)
}
