package api

import (
	"net/http"
	"strings"
	"time"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/names"
	"github.com/otel-runguard/runguard/internal/query"
	"github.com/otel-runguard/runguard/internal/report"
)

func (a Admin) budgetsPage(w http.ResponseWriter, r *http.Request) {
	p, all := r.URL.Query(), a.Guard.Budgets()
	chosen := all.Named(p.Get("name"))
	if p.Get("name") == "" && len(all) == 1 {
		chosen = all[0]
	}
	at, err := time.Parse(time.RFC3339, p.Get("period"))
	if err != nil {
		at = a.Guard.Now() // The page names the period that it shows.
	}
	switch {
	case chosen == nil && p.Get("name") != "":
		a.writePage(w, http.StatusNotFound, a.allBudgets(p.Get("name")).Write)
	case chosen == nil:
		a.writePage(w, http.StatusOK, a.allBudgets("").Write)
	case len(chosen.By) == 0:
		a.writePage(w, http.StatusOK, a.oneKey(chosen, "", at).Write)
	case p.Has("key"):
		a.writePage(w, http.StatusOK, a.oneKey(chosen, chosen.Spell(p.Get("key")), at).Write)
	default:
		q := report.KeyQuery{Search: strings.TrimSpace(p.Get("search")), ByShare: p.Get("sort") == "used"}
		if level := budget.Level(p.Get("level")); level == budget.Near || level == budget.Spent {
			q.Level = level
		}
		page := a.oneBudget(chosen, chosen.WindowAt(at.UnixNano()), q, decodePosition(p.Get("after")))
		a.writePage(w, http.StatusOK, page.Write)
	}
}

func (a Admin) allBudgets(unknown string) *report.LiveBudgets {
	page := &report.LiveBudgets{Live: a.live(""), Budgets: a.Guard.Budgets(), Current: map[string]report.PeriodSum{}, Unknown: unknown}
	for b := range a.Guard.Balances() {
		if b.Has(page.Now.UnixNano()) {
			page.Current[b.Name] = page.Current[b.Name].With(&b)
		}
	}
	return page
}

func spent(b *budget.Balance) int64 { return int64(b.Totals.Cost) }

// used is in millionths of the limit.
func used(b *budget.Balance) int64 {
	if b.Limit == 0 {
		return -1
	}
	return int64(min(1e6*b.Totals.Cost.USD()/b.Limit.USD(), 1e18))
}

func (f search) keysBy(value func(*budget.Balance) int64) func(*budget.Balance) position {
	return func(b *budget.Balance) position {
		return f.first(names.Unescaped(b.Key), position{value(b), b.Key, b.Name})
	}
}

func (a Admin) oneBudget(chosen *budget.Budget, period budget.Window, q report.KeyQuery, after *position) *report.LiveBudget {
	page := &report.LiveBudget{Live: a.live(""), Budget: chosen, Periods: map[budget.Window]report.PeriodSum{}, Period: period, KeyQuery: q}
	find, value := a.search(q.Search), spent
	if q.ByShare {
		value = used
	}
	listed := newExcerpt(pageRows, after, find.keysBy(value))
	for b := range a.Guard.Balances() {
		if b.Budget != chosen {
			continue
		}
		page.Periods[b.Window] = page.Periods[b.Window].With(&b)
		if b.Window == period && (q.Level == "" || b.Level == q.Level) && find.in(names.Unescaped(b.Key)) {
			listed.add(&b)
		}
	}
	page.Listed = listed.list()
	return page
}

func (a Admin) oneKey(chosen *budget.Budget, key string, period time.Time) *report.LiveKey {
	page := &report.LiveKey{Live: a.live(""), Observing: a.Guard.Observing()}
	page.Current = chosen.Balance(&budget.Record{ID: chosen.At(key, page.Now.UnixNano())})
	for b := range a.Guard.Balances() {
		if b.ID == page.Current.ID {
			page.Current = b
		} else if b.Budget == chosen && b.Key == key {
			page.Others = append(page.Others, b)
		}
	}
	id := chosen.At(key, period.UnixNano())
	page.Chosen, _ = a.Guard.Balance(id)
	page.Chosen.ID, page.Models = id, a.Guard.ModelsOfKey(id)
	costliest := newExcerpt(excerptRows, nil, byTotalCost)
	for s := range a.Guard.Standings(func(s *query.Standing) bool { return s.SpentUnder(chosen, key) }) {
		costliest.add(s)
		if s.Decision == query.Refuse && (s.Spent == nil || s.Spent.ID != page.Current.ID || s.Breaker.State == breaker.Open) {
			page.RefusedOtherwise++
			if s.Spent != nil && s.Spent.ID != page.Current.ID {
				page.RefusedBy = &s.Spent.ID
			}
		}
	}
	page.Sessions, page.Trips = costliest.list(), a.latestTrips(a.ofKey(chosen.Name, key))
	a.Guard.AddModels(page.Sessions.Items)
	return page
}

// budgetsCSV takes the filters of /v1/budgets, but searches as the page does and gives every period unless one is asked for.
// from and to are the days on which periods start, in their budget's time zone.
func (a Admin) budgetsCSV(w http.ResponseWriter, r *http.Request) {
	request, err := parsePage(r.URL.RawQuery, []string{"spent"}, "name", "key", "search", "period", "from", "to")
	var passes func(*budget.Balance) bool
	var inDays func(time.Time) bool
	if err == nil {
		inDays, err = readDays(request.Values)
	}
	if err == nil {
		if request.Get("period") == "" {
			request.Set("period", "all")
		}
		request.Del("search")
		passes, err = a.balanceFilter(request)
	}
	if err != nil {
		WriteError(w, http.StatusBadRequest, err.Error())
		return
	}
	var balances []budget.Balance
	find := a.search(r.URL.Query().Get("search"))
	for b := range a.Guard.Balances() {
		if passes(&b) && inDays(utc(b.Start).In(b.Budget.Zone())) && find.in(names.Unescaped(b.Key)) {
			balances = append(balances, b)
		}
	}
	w.Header().Set("Content-Disposition", `attachment; filename="runguard-spend.csv"`)
	writeHead(w, http.StatusOK, "text/csv; charset=utf-8")
	// It fails only when the caller has gone.
	_ = report.WriteBalancesCSV(w, balances)
}
