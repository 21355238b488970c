package api

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/otel-runguard/runguard/internal/breaker"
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
	pageLists = map[string]func(*query.Standing) bool{
		"":          query.Any,
		"open":      isOpen,
		"exempt":    func(s *query.Standing) bool { return s.Breaker.Exempt },
		"tripped":   trippedLately,
		"short":     func(s *query.Standing) bool { return s.Short != nil },
		"warned":    func(s *query.Standing) bool { return s.Breaker.Warning != nil },
		"half_open": func(s *query.Standing) bool { return s.State() == breaker.HalfOpen },
	}
)

func isOpen(s *query.Standing) bool { return s.State() == breaker.Open }

// trippedLately is listed because the cooldown is usually over by the time that someone follows an alert.
func trippedLately(s *query.Standing) bool { return s.LastTrip != nil && !isOpen(s) && s.Short == nil }

func (a Admin) overviewPage(w http.ResponseWriter, r *http.Request) {
	p := r.URL.Query()
	q := report.SessionQuery{Service: chosenService(p), Search: strings.TrimSpace(p.Get("search")), Only: p.Get("only"), Sort: p.Get("sort")}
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
	a.writePage(w, http.StatusOK, a.overview(q, decodePosition(p.Get("after"))).Write)
}

func (a Admin) overview(q report.SessionQuery, after *position) *report.LiveOverview {
	overview := &report.LiveOverview{Live: a.live(q.Service), Surges: a.Guard.Surges(), Budgets: a.Guard.Budgets(), Query: q}
	wanted, find := pageLists[q.Only], a.search(q.Search)
	listed := newExcerpt(pageRows, after, func(s *query.Standing) position { return find.first(s.ID, pageOrders[q.Sort](s)) })
	short, services := newExcerpt(excerptRows, nil, byTotalCost), map[string]bool{}
	exempt, tripped, open := newExcerpt(excerptRows, nil, byTotalCost), newExcerpt(excerptRows, nil, byLastTrip), openByService{}
	for s := range a.Guard.Standings(query.Any) {
		if s.Service != "" {
			services[s.Service] = true
		}
		if q.Service != "" && s.Service != q.Service {
			if isOpen(s) {
				overview.OpenElsewhere++
			}
			continue
		}
		overview.Sessions++
		overview.Spend.Add(s.Totals)
		if wanted(s) && find.in(s.ID) {
			listed.add(s)
		}
		if s.Breaker.Warning != nil {
			overview.Warned++
		}
		if trippedLately(s) {
			tripped.add(s)
		}
		if s.Breaker.Exempt {
			exempt.add(s)
		}
		if s.State() == breaker.HalfOpen {
			overview.HalfOpen++
		}
		switch {
		case isOpen(s):
			open.add(s)
		case s.Short != nil:
			short.add(s)
		}
	}
	overview.Listed, overview.Short, overview.Offered = listed.list(), short.list(), slices.Sorted(maps.Keys(services))
	if q.Service != "" {
		a.Guard.AddModels(overview.Listed.Items)
	}
	overview.Open, overview.Exempt, overview.Tripped = open.list(), exempt.list(), tripped.list()
	if q.Search == "" {
		overview.KeysByLevel = a.Guard.CountKeys()
	} else if after == nil {
		overview.Found = a.findOthers(find, services)
	}
	return overview
}

// openByService keeps one service's many open breakers from hiding another's.
type openByService map[string]*excerpt[query.Standing]

func (o openByService) add(s *query.Standing) {
	if o[s.Service] == nil {
		o[s.Service] = newExcerpt(shownOpen, nil, ownBreakersFirst)
	}
	o[s.Service].add(s)
}

// ownBreakersFirst keeps the many sessions that one spent key or a surge refuses from hiding a loop.
func ownBreakersFirst(s *query.Standing) position {
	at := byTotalCost(s)
	if s.Breaker.State != breaker.Open {
		at.Value -= math.MaxInt64
	}
	return at
}

func (o openByService) list() (all report.List[query.Standing]) {
	worstFirst := slices.SortedFunc(maps.Keys(o), func(a, b string) int { return cmp.Or(cmp.Compare(o[b].Total, o[a].Total), cmp.Compare(a, b)) })
	for i, service := range worstFirst {
		all.Total += o[service].Total
		if i < shownServices {
			all.Items = append(all.Items, o[service].list().Items...)
		}
	}
	return all
}
