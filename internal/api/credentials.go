package api

import (
	"cmp"
	"crypto/subtle"
	"net/http"
	"strings"
)

// Challenge makes a browser ask for a password.
const Challenge = `Basic realm="RunGuard"`

// TokenAsBearer goes before the gate's authenticator, for callers that cannot send it an Authorization header:
// in a proxy that one is the model provider's, and LiteLLM sends a guardrail's key as X-Api-Key.
func TokenAsBearer(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := cmp.Or(r.Header.Get("X-RunGuard-Token"), r.Header.Get("X-Api-Key"))
		if token != "" && r.Header.Get("Authorization") == "" {
			r.Header.Set("Authorization", "Bearer "+token)
		}
		next.ServeHTTP(w, r)
	})
}

// requireToken goes by the method, so that no action can be added without it.
func (a Admin) requireToken(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case a.Token == nil || r.Method == http.MethodGet || r.Method == http.MethodHead:
			next.ServeHTTP(w, r)
		case *a.Token == "":
			WriteError(w, http.StatusForbidden, "actions are off while admin_token is empty: start the collector with RUNGUARD_ADMIN_TOKEN set")
		case subtle.ConstantTimeCompare([]byte(offeredToken(r)), []byte(*a.Token)) == 1:
			next.ServeHTTP(w, r)
		default:
			w.Header().Set("WWW-Authenticate", Challenge)
			WriteError(w, http.StatusUnauthorized, "an action needs the collector's RUNGUARD_ADMIN_TOKEN, as a bearer token or as the password of any user")
		}
	})
}

func offeredToken(r *http.Request) string {
	if _, password, given := r.BasicAuth(); given {
		return password
	}
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}
