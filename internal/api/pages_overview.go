package api

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/query"
	"github.com/otel-runguard/runguard/internal/report"
)

const (
	// shownServices and shownOpen bound the open breakers on the front page: so many for each of so many services.
	shownServices, shownOpen = 20, 10
)

var (
	pageOrders = map[string]order{"": byTotalCost, "cost": byTotalCost, "last_span": byLastSpan, "id": byID}
	// pageLists is the values of ?only=.
	pageLists = map[string]func(*query.Summary) bool{
		"":        func(*query.Summary) bool { return true },
		"open":    isOpen,
		"exempt":  func(s *query.Summary) bool { return s.Breaker.Exempt },
		"tripped": trippedLately,
	}
)

func isOpen(s *query.Summary) bool { return s.Breaker.State == breaker.Open }

// trippedLately is listed because the cooldown is usually over by the time that someone follows an alert.
func trippedLately(s *query.Summary) bool { return s.LastTrip != nil && !isOpen(s) }

func (a Admin) overviewPage(w http.ResponseWriter, r *http.Request) {
	p := r.URL.Query()
	q := report.SessionQuery{Service: p.Get("service"), Search: strings.TrimSpace(p.Get("search")), Only: p.Get("only"), Sort: p.Get("sort")}
	// The page's title and headings show what it lists, so an unknown value can be dropped.
	if pageLists[q.Only] == nil {
		q.Only = ""
	}
	if pageOrders[q.Sort] == nil {
		q.Sort = ""
	}
	if q.Search != "" {
		// Whoever has an id may not know its service.
		q.Service = ""
	}
	after := decodePosition(p.Get("after"))
	overview := a.overview(q, after)
	if service := q.Service; overview.Sessions == 0 && service != "" {
		// An alert may name a sub-agent's service, or the label for all beyond the cap, and neither has sessions.
		q.Service = ""
		overview = a.overview(q, after)
		overview.EmptyService = service
	}
	a.writePage(w, http.StatusOK, overview.Write)
}

func (a Admin) overview(q report.SessionQuery, after *position) *report.LiveOverview {
	overview := &report.LiveOverview{Live: a.live(), Surges: a.Guard.Surges(), Query: q}
	overview.Services = a.services(q.Service)
	wanted, find := pageLists[q.Only], a.search(q.Search)
	listed := newExcerpt(pageRows, after, find.exactFirst(pageOrders[q.Sort]))
	exempt, tripped, open := newExcerpt(excerptRows, nil, byTotalCost), newExcerpt(excerptRows, nil, byLastTrip), openByService{}
	// Totals cannot overflow.
	var spend pricing.Totals
	for s := range a.sessions() {
		if q.Service != "" && s.Service != q.Service {
			if isOpen(s) {
				overview.OpenElsewhere++
			}
			continue
		}
		overview.Sessions++
		spend.Add(pricing.Totals{Cost: s.Totals.Cost})
		if wanted(s) && find.in(s.ID) {
			listed.add(s)
		}
		if s.Breaker.Warning != nil {
			overview.Warned++
		}
		if trippedLately(s) {
			tripped.add(s)
		}
		switch {
		case s.Breaker.Exempt:
			exempt.add(s)
		case s.Breaker.State == breaker.HalfOpen:
			overview.HalfOpen++
		case isOpen(s):
			open.add(s)
		}
	}
	overview.Spend, overview.Listed = spend.Cost, listed.list()
	overview.Open, overview.Exempt, overview.Tripped = open.list(), exempt.list(), tripped.list()
	return overview
}

func (f search) exactFirst(rest order) order {
	return func(s *query.Summary) position {
		p := rest(s)
		if f.is(s.ID) {
			p.Value = math.MaxInt64
		}
		return p
	}
}

// openByService keeps one service's many open breakers from hiding another's.
type openByService map[string]*excerpt[query.Summary]

func (o openByService) add(s *query.Summary) {
	if o[s.Service] == nil {
		o[s.Service] = newExcerpt(shownOpen, nil, byTotalCost)
	}
	o[s.Service].add(s)
}

func (o openByService) list() (all report.List[query.Summary]) {
	worstFirst := slices.SortedFunc(maps.Keys(o), func(a, b string) int { return cmp.Or(cmp.Compare(o[b].Total, o[a].Total), cmp.Compare(a, b)) })
	for i, service := range worstFirst {
		if all.Total += o[service].Total; i < shownServices {
			all.Items = append(all.Items, o[service].list().Items...)
		}
	}
	return all
}
