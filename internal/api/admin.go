package api

import (
	"net/http"

	"go.uber.org/zap"

	"github.com/otel-runguard/runguard/internal/guard"
)

// Admin shows sessions to operators, and resets, blocks and exempts them.
type Admin struct {
	Guard *guard.Guard
	// Logger is told of each action.
	Logger *zap.Logger
	// Hosts is the names besides localhost that a request on loopback may be addressed to.
	Hosts []string
	// AnyHost is for a listener whose TLS or authentication already defeats DNS rebinding.
	AnyHost bool
}

// Handler serves the admin routes.
func (a Admin) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/sessions", a.list)
	mux.HandleFunc("GET /v1/sessions/{id}", a.show)
	mux.Handle("POST /v1/sessions/{id}/reset", requireJSON(a.reset))
	mux.Handle("POST /v1/sessions/{id}/block", requireJSON(a.order("block", a.Guard.Block)))
	mux.Handle("POST /v1/sessions/{id}/exempt", requireJSON(a.order("exempt", a.Guard.Exempt)))
	return a.refuseOtherSites(mux)
}

// target returns the session that a request is about. ?id= replaces the path's
// id, because browsers and proxies rewrite a segment such as ".." however it is escaped.
func target(r *http.Request) (scope, id string) {
	parameters := r.URL.Query()
	if id = parameters.Get("id"); id == "" {
		id = r.PathValue("id")
	}
	return parameters.Get("scope"), id
}

func (a Admin) show(w http.ResponseWriter, r *http.Request) {
	evidence, known := a.Guard.Session(target(r))
	if !known {
		a.writeUnknown(w)
		return
	}
	writeJSON(w, http.StatusOK, newEvidenceView(&evidence))
}

func (a Admin) writeUnknown(w http.ResponseWriter) {
	message := "this collector knows no such session"
	if a.Guard.Scoped() {
		message += " in that scope, which ?scope= gives"
	}
	writeError(w, http.StatusNotFound, message)
}
