package api

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"go.uber.org/zap"

	"github.com/otel-runguard/runguard/internal/names"
	"github.com/otel-runguard/runguard/internal/report"
	"github.com/otel-runguard/runguard/internal/spend"
)

// spendRange reads service, from and to. The range that comes with an error has the usual days.
func (a Admin) spendRange(p url.Values) (spend.Range, error) {
	today := spend.DayOf(a.Guard.Now().UnixNano())
	usual := spend.Range{Service: names.Clean(p.Get("service"), names.MaxName), From: today - spend.UsualDays + 1, To: today}
	to, err := readDay(p, "to", today)
	if err != nil {
		return usual, err
	}
	from, err := readDay(p, "from", to-spend.UsualDays+1)
	if err != nil {
		return usual, err
	}
	if from > to {
		return usual, errors.New("from must not be after to, which is today unless it is given")
	}
	// Days to come would only be empty bars.
	to = min(to, max(from, today))
	return spend.Range{Service: usual.Service, From: from, To: to}, nil
}

func readDay(p url.Values, name string, otherwise spend.Day) (spend.Day, error) {
	if p.Get(name) == "" {
		return otherwise, nil
	}
	day, err := time.Parse(time.DateOnly, p.Get(name))
	if err != nil || day.Year() < 1970 || day.Year() > 2200 {
		return 0, fmt.Errorf("%s must be a day such as 2026-03-01, not %q", name, p.Get(name))
	}
	return spend.DayOf(day.UnixNano()), nil
}

func (a Admin) parseSpend(r *http.Request) (*pageRequest, spend.Range, error) {
	request, err := parsePage(r.URL.RawQuery, []string{"day"}, "service", "from", "to")
	if err != nil {
		return nil, spend.Range{}, err
	}
	chosen, err := a.spendRange(request.Values)
	return request, chosen, err
}

type spendPage struct {
	Spend []report.SpendRow `json:"spend"`
	paging
}

// listSpend gives the newest day first.
func (a Admin) listSpend(orders *pager[*spend.Row]) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request, chosen, err := a.parseSpend(r)
		if err != nil {
			WriteError(w, http.StatusBadRequest, err.Error())
			return
		}
		rows, more := orders.page(request, func(yield func(position, *spend.Row) bool) {
			all := spend.Rows(a.Guard.SpendHistory(), chosen)
			for i := range all {
				if row := &all[i]; !yield(position{int64(row.Day), row.Service, names.Join([]string{row.Model, row.Agent})}, row) {
					return
				}
			}
		})
		writeJSON(w, http.StatusOK, spendPage{viewAll(rows, func(row **spend.Row) report.SpendRow { return report.NewSpendRow(*row) }), more})
	}
}

func (a Admin) spendCSV(w http.ResponseWriter, r *http.Request) {
	_, chosen, err := a.parseSpend(r)
	if err != nil {
		WriteError(w, http.StatusBadRequest, err.Error())
		return
	}
	w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="runguard-spend-%s-to-%s.csv"`, chosen.From, chosen.To))
	writeHead(w, http.StatusOK, "text/csv; charset=utf-8")
	// It fails only when the caller has gone.
	_ = report.WriteSpendCSV(w, spend.Rows(a.Guard.SpendHistory(), chosen))
}

func (a Admin) spendPage(w http.ResponseWriter, r *http.Request) {
	p := r.URL.Query()
	chosen, err := a.spendRange(p)
	page := report.LiveSpend{
		Live: a.live(chosen.Service), History: a.Guard.SpendHistory(), Surges: a.Guard.Surges(),
		Query: report.SpendQuery{Service: chosen.Service, From: p.Get("from"), To: p.Get("to")},
	}
	if err != nil {
		page.Problem, page.Query.From, page.Query.To = err.Error(), "", ""
	}
	page.Summary = spend.Summarise(page.History, chosen, page.Now.UnixNano())
	listed := newExcerpt(pageRows, decodePosition(p.Get("after")), func(s *spend.Share) position { return position{Value: int64(s.Cost), ID: s.Name} })
	for i := range page.Summary.Services {
		listed.add(&page.Summary.Services[i])
	}
	page.Listed = listed.list()
	a.writePage(w, http.StatusOK, page.Write)
}

type surgeView struct {
	Service string        `json:"service"`
	Pattern spend.Pattern `json:"pattern"`
	Began   time.Time     `json:"began"`
	Reason  string        `json:"reason"`
}

func (a Admin) acceptSurge(w http.ResponseWriter, r *http.Request) {
	const example = `{"service": "shop"}`
	var order struct {
		Service string `json:"service"`
	}
	err := readOrder(w, r, &order, example)
	if err == nil && order.Service == "" {
		err = errors.New("the body must name a service, as in " + example)
	}
	if err != nil {
		writeBodyError(w, err)
		return
	}
	surge, err := a.Guard.AcceptSurge(order.Service)
	if err != nil {
		WriteError(w, http.StatusNotFound, err.Error())
		return
	}
	a.logAction(r, "accept", zap.String("service", surge.Service))
	writeJSON(w, http.StatusOK, surgeView{surge.Service, surge.Pattern, utc(surge.Began), surge.Reason})
}
