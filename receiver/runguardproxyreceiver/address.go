package runguardproxyreceiver

import (
	"context"
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"

	"go.opentelemetry.io/collector/config/confighttp"

	"github.com/otel-runguard/runguard/internal/provider"
)

const tokenHeader = "X-Runguard-Token"

// address is a request's path taken apart: /[BAGGAGE/]UPSTREAM/PATH.
type address struct {
	// baggage and path are still escaped.
	baggage, upstream, path string
	route                   provider.Route
	// authorization is the provider's header, which the proxy's own authenticator never sees.
	authorization []string
}

type addressKey struct{}

func addressOf(r *http.Request) *address { return r.Context().Value(addressKey{}).(*address) }

// readAddress comes before the Collector's handlers, and shows them the proxy's token in place of the provider's key.
func readAddress(auth *confighttp.AuthConfig, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		to := parseAddress(r.URL.EscapedPath())
		to.route, to.authorization = provider.RouteOf(r.Method, to.path), r.Header["Authorization"]
		delete(r.Header, "Authorization")
		if token := to.token(r.Header); auth != nil && token != "" {
			r.Header.Set("Authorization", credentials(auth, token))
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), addressKey{}, to)))
	})
}

func parseAddress(path string) *address {
	to := &address{}
	first, rest := nextSegment(path)
	// Some programs escape all of a base URL's path.
	if !strings.Contains(first, "=") && strings.Contains(strings.ToUpper(first), "%3D") {
		first, _ = url.PathUnescape(first)
	}
	if strings.Contains(first, "=") {
		to.baggage = first
		first, rest = nextSegment(rest)
	}
	to.upstream, to.path = first, rest
	return to
}

func nextSegment(path string) (segment, rest string) {
	path = strings.TrimPrefix(path, "/")
	if end := strings.IndexByte(path, '/'); end >= 0 {
		return path[:end], path[end:]
	}
	return path, ""
}

func (a *address) token(header http.Header) string {
	for key, value := range baggageMembers(a.baggage) {
		if key == tokenMember {
			return value
		}
	}
	return header.Get(tokenHeader)
}

// credentials takes the token for a user and password if the authenticator wants those.
func credentials(auth *confighttp.AuthConfig, token string) string {
	if auth.Config.AuthenticatorID.Type().String() == "basicauth" {
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(token))
	}
	return "Bearer " + token
}
