package runguardproxyreceiver

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/otel-runguard/runguard/internal/provider"
)

// answer is an error that the proxy gives in the provider's stead.
type answer struct {
	status        int
	code, message string
}

func (a *answer) write(w http.ResponseWriter, api *provider.API) {
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("X-Content-Type-Options", "nosniff")
	if a.status == http.StatusForbidden {
		header.Set("X-Should-Retry", "false")
	}
	if a.status == http.StatusTooManyRequests {
		header.Set("Retry-After", "1")
	}
	body := api.Failure(header, a.status, a.code, a.message)
	w.WriteHeader(a.status)
	// It fails only when the caller has gone.
	_ = json.NewEncoder(w).Encode(body)
}

// noSuchUpstream does not repeat the path, which may hold a token.
func (p *proxy) noSuchUpstream() *answer {
	known := strings.Join(slices.Sorted(maps.Keys(p.upstreams)), ", ")
	return &answer{http.StatusNotFound, "runguard_no_such_upstream", "A path of RunGuard's proxy starts with one of its upstreams, and stays beneath that: " + known + "."}
}

// turnAway answers for the Collector's authenticator, whose own words might quote the token.
func turnAway(w http.ResponseWriter, r *http.Request, message string, status int) {
	if status == http.StatusUnauthorized {
		message = "RunGuard's proxy needs a valid token, in the header X-RunGuard-Token or as /token=TOKEN/ at the start of the path."
	}
	(&answer{status, "runguard_not_accepted", message}).write(w, addressOf(r).route.API)
}
