package api

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// refuseOtherSites keeps a page that the operator happens to visit from using their browser against the listener.
func (a Admin) refuseOtherSites(next http.Handler) http.Handler {
	protection := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
		if err := protection.Check(r); err != nil {
			writeError(w, http.StatusForbidden, err.Error())
		} else if !a.expectsHost(r) {
			writeError(w, http.StatusForbidden, fmt.Sprintf(
				"the admin listener does not answer to %q on loopback: use localhost, or list the origin in admin.cors.allowed_origins", r.Host))
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// expectsHost stops DNS rebinding, in which another site points its own name at
// loopback, and its page then counts as being of the same origin.
func (a Admin) expectsHost(r *http.Request) bool {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if a.AnyHost || local == nil || !local.IP.IsLoopback() {
		return true
	}
	host := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	return host == "localhost" || strings.HasSuffix(host, ".localhost") || net.ParseIP(host) != nil ||
		slices.ContainsFunc(a.Hosts, func(name string) bool { return strings.EqualFold(name, host) })
}

// requireJSON holds in browsers that send no Sec-Fetch-Site: a form cannot send this type, and a script must ask first.
func requireJSON(next http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if mediaType(r) != jsonType {
			writeError(w, http.StatusUnsupportedMediaType, "Content-Type must be "+jsonType)
			return
		}
		next(w, r)
	})
}
