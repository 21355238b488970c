package api

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/guard"
)

const (
	defaultPageSize = 100
	maxPageSize     = 1000
)

var (
	orders         = map[string]order{"cost": byCost, "last_seen": byLastSeen, "id": byID}
	listParameters = []string{"service", "scope", "breaker_state", "search", "sort", "limit", "cursor"}
)

// filter passes every session when it is empty.
type filter struct {
	service, scope string
	state          breaker.State
	// search is a part of the id.
	search string
}

func (f *filter) passes(s *guard.Summary) bool {
	return (f.service == "" || s.Service == f.service) && (f.scope == "" || s.Scope == f.scope) &&
		(f.state == "" || s.Breaker.State == f.state) && strings.Contains(s.ID, f.search)
}

// cursor is where a page ended. Unlike an offset, it costs the same on every page and survives sessions expiring.
type cursor struct {
	Sort string `json:"o"`
	position
}

type listing struct {
	filter
	sort  string
	limit int
	after *position
}

type sessionPage struct {
	Sessions []sessionView `json:"sessions"`
	// Total counts the sessions that pass the filter, on all pages.
	Total      int    `json:"total"`
	NextCursor string `json:"next_cursor,omitempty"`
}

func (a Admin) list(w http.ResponseWriter, r *http.Request) {
	l, err := parseListing(r.URL.RawQuery)
	if err != nil {
		WriteError(w, http.StatusBadRequest, err.Error())
		return
	}
	var page sessionPage
	// One more than a page shows whether another follows.
	ranked := ranking{order: orders[l.sort], limit: l.limit + 1}
	for s := range a.sessions() {
		if l.passes(s) {
			page.Total++
			if l.after == nil || ranked.order(s).compare(*l.after) > 0 {
				ranked.add(s)
			}
		}
	}
	sessions := ranked.first()
	if len(sessions) > l.limit {
		sessions = sessions[:l.limit]
		page.NextCursor = cursor{l.sort, ranked.order(&sessions[l.limit-1])}.String()
	}
	page.Sessions = viewAll(sessions, newSessionView)
	writeJSON(w, http.StatusOK, page)
}

// sessions yields each session in the same variable, so that a pass over all of them allocates nothing for each.
func (a Admin) sessions() iter.Seq[*guard.Summary] {
	return func(yield func(*guard.Summary) bool) {
		var s guard.Summary
		for s = range a.Guard.Sessions() {
			if !yield(&s) {
				return
			}
		}
	}
}

// parseListing refuses what it does not know, or a script that misspelt a filter would act on every session.
func parseListing(query string) (*listing, error) {
	p, err := url.ParseQuery(query)
	if err != nil {
		return nil, fmt.Errorf("the query cannot be read: %w", err)
	}
	for name, values := range p {
		if !slices.Contains(listParameters, name) {
			return nil, fmt.Errorf("%q is not one of the parameters %s", name, strings.Join(listParameters, ", "))
		}
		if len(values) > 1 {
			return nil, fmt.Errorf("%s may be given only once", name)
		}
	}
	l := &listing{
		filter: filter{p.Get("service"), p.Get("scope"), breaker.State(p.Get("breaker_state")), p.Get("search")},
		sort:   cmp.Or(p.Get("sort"), "cost"),
		limit:  defaultPageSize,
	}
	if !slices.Contains([]breaker.State{"", breaker.Closed, breaker.Open, breaker.HalfOpen}, l.state) {
		return nil, fmt.Errorf("breaker_state must be closed, open or half_open, not %q", l.state)
	}
	if orders[l.sort] == nil {
		return nil, fmt.Errorf("sort must be cost, last_seen or id, not %q", l.sort)
	}
	if text := p.Get("limit"); text != "" {
		if l.limit, err = strconv.Atoi(text); err != nil || l.limit < 1 || l.limit > maxPageSize {
			return nil, fmt.Errorf("limit must be between 1 and %d, not %q", maxPageSize, text)
		}
	}
	if text := p.Get("cursor"); text != "" {
		var c cursor
		decoded, err := base64.RawURLEncoding.DecodeString(text)
		if err != nil || json.Unmarshal(decoded, &c) != nil || c.Sort != l.sort {
			return nil, errors.New("cursor must be the next_cursor of a page with the same sort")
		}
		l.after = &c.position
	}
	return l, nil
}

func (c cursor) String() string {
	// Strings and integers always encode.
	encoded, _ := json.Marshal(c)
	return base64.RawURLEncoding.EncodeToString(encoded)
}
