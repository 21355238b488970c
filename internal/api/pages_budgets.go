package api

import (
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/names"
	"github.com/otel-runguard/runguard/internal/report"
)

func (a Admin) budgetsPage(w http.ResponseWriter, r *http.Request) {
	p, all := r.URL.Query(), a.Guard.Budgets()
	chosen := all.Named(p.Get("name"))
	if p.Get("name") == "" && len(all) == 1 {
		chosen = all[0]
	}
	switch {
	case chosen == nil && p.Get("name") != "":
		a.writePage(w, http.StatusNotFound, a.allBudgets(p.Get("name")).Write)
	case chosen == nil:
		a.writePage(w, http.StatusOK, a.allBudgets("").Write)
	case len(chosen.By) == 0:
		a.writePage(w, http.StatusOK, a.oneKey(chosen, "").Write)
	case p.Get("key") != "":
		a.writePage(w, http.StatusOK, a.oneKey(chosen, chosen.Spell(p.Get("key"))).Write)
	default:
		at, err := time.Parse(time.RFC3339, p.Get("period"))
		if err != nil {
			at = a.Guard.Now() // The page names the period that it shows.
		}
		page := a.oneBudget(chosen, chosen.WindowAt(at.UnixNano()), strings.TrimSpace(p.Get("search")), decodePosition(p.Get("after")))
		a.writePage(w, http.StatusOK, page.Write)
	}
}

func (a Admin) allBudgets(unknown string) *report.LiveBudgets {
	page := &report.LiveBudgets{Live: a.live(), Budgets: a.Guard.Budgets(), Current: map[string]report.PeriodSum{}, Unknown: unknown}
	for b := range a.Guard.Balances() {
		if b.Has(page.Now.UnixNano()) {
			page.Current[b.Name] = page.Current[b.Name].With(&b)
		}
	}
	return page
}

func (a Admin) oneBudget(chosen *budget.Budget, period budget.Window, typed string, after *position) *report.LiveBudget {
	page := &report.LiveBudget{Live: a.live(), Budget: chosen, Periods: map[budget.Window]report.PeriodSum{}, Period: period, Search: typed}
	find := search{fold(typed), names.Unescaped(chosen.Spell(typed))}
	listed := newExcerpt(pageRows, after, func(b *budget.Balance) position {
		if find.is(names.Unescaped(b.Key)) {
			return position{Value: math.MaxInt64, ID: b.Key}
		}
		return position{Value: int64(b.Totals.Cost), ID: b.Key}
	})
	for b := range a.Guard.Balances() {
		if b.Budget != chosen {
			continue
		}
		page.Periods[b.Window] = page.Periods[b.Window].With(&b)
		if b.Window == period && find.in(names.Unescaped(b.Key)) {
			listed.add(&b)
		}
	}
	page.Listed = listed.list()
	return page
}

func (a Admin) oneKey(chosen *budget.Budget, key string) *report.LiveKey {
	page := &report.LiveKey{Live: a.live(), Observing: a.Guard.Observing()}
	page.Current = chosen.Balance(&budget.Record{ID: chosen.At(key, page.Now.UnixNano())})
	for b := range a.Guard.Balances() {
		if b.ID == page.Current.ID {
			page.Current = b
		} else if b.Budget == chosen && b.Key == key {
			page.Others = append(page.Others, b)
		}
	}
	return page
}

// budgetsCSV takes the filters of /v1/budgets, but gives every period unless one is asked for.
func (a Admin) budgetsCSV(w http.ResponseWriter, r *http.Request) {
	request, err := parsePage(r.URL.RawQuery, []string{"spent"}, "name", "key", "search", "period")
	var passes func(*budget.Balance) bool
	if err == nil {
		if request.Get("period") == "" {
			request.Set("period", "all")
		}
		passes, err = a.balanceFilter(request)
	}
	if err != nil {
		WriteError(w, http.StatusBadRequest, err.Error())
		return
	}
	var balances []budget.Balance
	for b := range a.Guard.Balances() {
		if passes(&b) {
			balances = append(balances, b)
		}
	}
	w.Header().Set("Content-Disposition", `attachment; filename="runguard-spend.csv"`)
	writeHead(w, http.StatusOK, "text/csv; charset=utf-8")
	// It fails only when the caller has gone.
	_ = report.WriteBalancesCSV(w, balances)
}
