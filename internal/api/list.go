package api

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/query"
)

var (
	orders         = map[string]order{"cost": byCost, "last_seen": byLastSeen, "id": byID}
	sessionSorts   = []string{"cost", "last_seen", "id"}
	sessionFilters = []string{"service", "scope", "breaker_state", "search"}
)

// filter passes every session when it is empty.
type filter struct {
	service, scope string
	state          breaker.State
	// search is a part of the id.
	search string
}

func (f *filter) passesNames(s *query.Standing) bool {
	return (f.service == "" || s.Service == f.service) && (f.scope == "" || s.Scope == f.scope) && strings.Contains(s.ID, f.search)
}

func (f *filter) passes(s *query.Standing) bool {
	return f.passesNames(s) && (f.state == "" || s.State() == f.state)
}

type sessionPage struct {
	Sessions []sessionView `json:"sessions"`
	paging
}

func (a Admin) list(kept *pager[position]) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		p, err := parsePage(r.URL.RawQuery, sessionSorts, sessionFilters...)
		if err != nil {
			WriteError(w, http.StatusBadRequest, err.Error())
			return
		}
		f := filter{p.Get("service"), p.Get("scope"), breaker.State(p.Get("breaker_state")), p.Get("search")}
		if !slices.Contains([]breaker.State{"", breaker.Closed, breaker.Open, breaker.HalfOpen}, f.state) {
			WriteError(w, http.StatusBadRequest, fmt.Sprintf("breaker_state must be closed, open or half_open, not %q", f.state))
			return
		}
		names, more := kept.page(p, func(yield func(position, position) bool) {
			for s := range a.Guard.Standings(f.passesNames) {
				if at := orders[p.sort](s); f.passes(s) && !yield(at, at) {
					return
				}
			}
		})
		page := sessionPage{[]sessionView{}, more}
		for _, name := range names {
			evidence, known := a.Guard.Session(name.Scope, name.ID)
			if !known {
				continue
			}
			if s := a.Guard.Standing(evidence.Summary); f.passes(&s) {
				page.Sessions = append(page.Sessions, newSessionView(&s))
			}
		}
		writeJSON(w, http.StatusOK, page)
	}
}
