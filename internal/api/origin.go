package api

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"
)

// contentPolicy runs no script but the live page's own, and lets no page frame its buttons.
const contentPolicy = "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; img-src data:; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// refuseOtherSites keeps a page that the operator happens to visit from using their browser against the listener.
func (a Admin) refuseOtherSites(next http.Handler) http.Handler {
	protection := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		if err := protection.Check(r); err != nil {
			WriteError(w, http.StatusForbidden, err.Error())
		} else if !a.expectsHost(r) {
			WriteError(w, http.StatusForbidden, fmt.Sprintf(
				"the admin listener does not answer to %q: list that origin in admin.cors.allowed_origins, or set admin.auth or admin.tls", r.Host))
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// expectsHost stops DNS rebinding, in which another site points its own name at the listener,
// and its page then counts as being of the same origin. Only a name in the public DNS can be used so.
func (a Admin) expectsHost(r *http.Request) bool {
	host := strings.TrimSuffix(strings.ToLower((&url.URL{Host: r.Host}).Hostname()), ".")
	return a.AnyHost || !isPublicName(host) || slices.ContainsFunc(a.Hosts, func(name string) bool { return strings.EqualFold(name, host) })
}

// isPublicName is false for addresses, bare names, and names such as collector.monitoring.svc.
func isPublicName(host string) bool {
	if net.ParseIP(host) != nil || !strings.Contains(host, ".") {
		return false
	}
	// A suffix that a company hands out, such as duckdns.org, is not ICANN's but has several labels.
	suffix, icann := publicsuffix.PublicSuffix(host)
	return icann || strings.Contains(suffix, ".")
}

// requireJSON holds in browsers that send no Sec-Fetch-Site: a form cannot send this type, and a script must ask first.
func requireJSON(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if mediaType(r) != jsonType {
			WriteError(w, http.StatusUnsupportedMediaType, "Content-Type must be "+jsonType)
			return
		}
		next(w, r)
	}
}
