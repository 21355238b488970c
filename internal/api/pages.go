package api

import (
	"bytes"
	"io"
	"net/http"
	"net/url"

	"go.uber.org/zap"

	"github.com/otel-runguard/runguard/internal/blindspot"
	"github.com/otel-runguard/runguard/internal/query"
	"github.com/otel-runguard/runguard/internal/report"
)

// What a page has room for.
const (
	// pageRows is for a list that has further pages, and excerptRows for one that links to the whole.
	pageRows    = 50
	excerptRows = 20
)

func (a Admin) servePages(mux *http.ServeMux) {
	mux.HandleFunc("GET /{$}", a.overviewPage)
	mux.HandleFunc("GET /session", a.sessionPage)
	mux.HandleFunc("GET /trip", a.tripPage)
	mux.HandleFunc("GET /trips", a.tripsPage)
	mux.HandleFunc("GET /spend", a.spendPage)
	mux.HandleFunc("GET /spend.csv", a.spendCSV)
	mux.HandleFunc("GET /budgets", a.budgetsPage)
	mux.HandleFunc("GET /budgets.csv", a.budgetsCSV)
	mux.HandleFunc("GET /live.js", report.ServeLiveScript)
}

// live is for a page about one service, or with no name about all.
func (a Admin) live(service string) report.Live {
	return report.Live{
		Now: a.Guard.Now(), Started: a.Started, ForgotAt: a.Guard.ForgotAt(), Durable: a.Durable,
		Services: a.services(service), Policies: a.Guard.Policies(), TraceURL: a.TraceURL,
	}
}

// chosenService is empty for any. An alert may give the label that metrics have for all services past their limit.
func chosenService(p url.Values) string {
	if p.Get("service") == blindspot.OtherServices {
		return ""
	}
	return p.Get("service")
}

func (a Admin) sessionPage(w http.ResponseWriter, r *http.Request) {
	parameters := r.URL.Query()
	scope, id := parameters.Get("scope"), parameters.Get("id")
	if id == "" {
		// http.Redirect would make the address absolute, and so lose a proxy's path.
		w.Header().Set("Location", "./")
		w.WriteHeader(http.StatusSeeOther)
		return
	}
	evidence, known := a.Guard.Session(scope, id)
	page := report.LiveSession{Live: a.live(evidence.Service), Evidence: evidence, Known: known, History: a.latestTrips(a.ofSession(scope, id))}
	if page.Known {
		page.AtGate = a.Guard.Standing(page.Summary)
		page.Balances = a.Guard.BalancesOf(&page.AtGate)
		a.writePage(w, http.StatusOK, page.Write)
		return
	}
	page.ID, page.Scope, page.NeedsScope = id, scope, a.Guard.Scoped() && scope == ""
	namesakes, stored := newExcerpt(excerptRows, nil, byLastSpan), a.Guard.KeyOf("", id).ID
	for s := range a.Guard.Standings(func(s *query.Standing) bool { return s.ID == stored }) {
		namesakes.add(s)
	}
	page.Namesakes = namesakes.list()
	a.writePage(w, http.StatusNotFound, page.Write)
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
