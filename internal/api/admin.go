package api

import (
	"cmp"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/report"
	"github.com/otel-runguard/runguard/internal/spend"
	"github.com/otel-runguard/runguard/internal/tracelink"
)

// Admin shows operators the sessions, budgets and trips, and takes their orders.
type Admin struct {
	Guard *guard.Guard
	// Logger is told of each action.
	Logger *zap.Logger
	// Hosts is the public DNS names that a request may be addressed to.
	Hosts []string
	// AnyHost is for a listener whose TLS or authentication already defeats DNS rebinding.
	AnyHost bool
	// Token, if set, is what an action needs. While it is empty, every action is refused.
	Token *string
	// Started is when the collector did, and Durable whether its state outlasts it.
	Started  time.Time
	Durable  bool
	TraceURL tracelink.Template
}

// Handler serves the admin routes and the live page.
func (a Admin) Handler() http.Handler {
	mux := a.routes().mux()
	a.servePages(mux)
	return a.refuseOtherSites(a.requireToken(mux))
}

func (a Admin) routes() routes {
	return routes{
		"GET /v1/sessions":              a.list(&pager[position]{}),
		"GET /v1/budgets":               a.listBudgets(&pager[budget.ID]{}),
		"POST /v1/budgets/raise":        requireJSON(a.raise),
		"GET /v1/spend":                 a.listSpend(&pager[*spend.Row]{}),
		"POST /v1/surges/accept":        requireJSON(a.acceptSurge),
		"GET /v1/blind-spots":           a.listBlindSpots,
		"GET /v1/trips":                 a.listTrips(&pager[*report.KeptTrip]{}),
		"GET /v1/sessions/{id}":         a.show,
		"POST /v1/sessions/{id}/reset":  requireJSON(a.reset),
		"POST /v1/sessions/{id}/block":  requireJSON(a.block),
		"POST /v1/sessions/{id}/exempt": requireJSON(a.exempt),
	}
}

// target returns the session that a request is about. ?id= replaces a "-" in the
// path, because browsers and proxies rewrite a segment such as ".." however it is escaped.
func target(r *http.Request) (scope, id string) {
	parameters := r.URL.Query()
	id = r.PathValue("id")
	if id == "-" {
		id = cmp.Or(parameters.Get("id"), id)
	}
	return parameters.Get("scope"), id
}

func (a Admin) show(w http.ResponseWriter, r *http.Request) {
	evidence, known := a.Guard.Session(target(r))
	if !known {
		a.writeUnknown(w)
		return
	}
	writeJSON(w, http.StatusOK, newEvidenceView(&evidence, new(a.Guard.Standing(evidence.Summary)), a.Guard.Policies()))
}

func (a Admin) writeUnknown(w http.ResponseWriter) {
	message := "this collector knows no such session"
	if a.Guard.Scoped() {
		message += " in that scope, which ?scope= gives"
	}
	WriteError(w, http.StatusNotFound, message)
}
