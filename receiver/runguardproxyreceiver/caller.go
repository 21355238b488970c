package runguardproxyreceiver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/net/http/httpguts"

	"github.com/otel-runguard/runguard/internal/names"
)

const (
	tokenMember    = "token"
	apiKeyMember   = "runguard.api_key"
	userMember     = "user.id"
	defaultService = "proxy"
	// maxMembers is the least that the baggage standard has a platform pass on.
	maxMembers = 64
)

// sessionHeaders are the gate's, and Codex's.
var sessionHeaders = slices.Concat(names.SessionHeaders, []string{"Session-Id"})

// sessionMembers are the default session.keys. The engine finds any other on the resource.
var sessionMembers = []string{"runguard.session.id", "session.id", "gen_ai.conversation.id"}

// caller is all that a request says about who makes it. It holds no key.
type caller struct {
	// sessions has every id that it names, best first.
	sessions []string
	scope    string
	// baggage has each key once, and always a service.
	baggage []member
	parent  trace.SpanContext
	// client is for the pipeline. It leaves out the headers.
	client client.Info
}

type member struct{ key, value string }

func readCaller(r *http.Request, to *address) *caller {
	info := client.FromContext(r.Context())
	c := &caller{scope: r.Header.Get(names.ScopeHeader), client: client.Info{Addr: info.Addr, Auth: info.Auth}}
	c.parent = trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), propagation.HeaderCarrier(r.Header)))
	for _, name := range sessionHeaders {
		c.addSession(r.Header.Get(name))
	}
	c.add(apiKeyMember, digestOfKey(r))
	c.add(userMember, subject(info.Auth))
	for _, list := range append([]string{to.baggage}, r.Header.Values("Baggage")...) {
		for key, value := range baggageMembers(list) {
			c.addGiven(key, value)
		}
	}
	c.add(names.ServiceKey, defaultService)
	return c
}

func (c *caller) addGiven(key, value string) {
	switch {
	case slices.Contains(sessionMembers, key):
		c.addSession(value)
	case key == tokenMember || key == apiKeyMember || len(key) > names.MaxName || !httpguts.ValidHeaderFieldName(key):
	case len(c.baggage) < maxMembers || key == names.ServiceKey:
		c.add(key, value)
	}
}

func (c *caller) addSession(id string) {
	if id != "" && len(c.sessions) < maxMembers {
		c.sessions = append(c.sessions, names.Clean(id, names.MaxID))
	}
}

// add keeps a key's first value.
func (c *caller) add(key, value string) {
	if value != "" && c.get(key) == "" {
		c.baggage = append(c.baggage, member{key, names.Clean(value, names.MaxID)})
	}
}

func (c *caller) get(key string) string {
	for _, m := range c.baggage {
		if m.key == key {
			return m.value
		}
	}
	return ""
}

// baggageMembers reads each member alone, so that a malformed one hides no other.
func baggageMembers(list string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for item := range strings.SplitSeq(list, ",") {
			item, _, _ = strings.Cut(item, ";")
			key, escaped, _ := strings.Cut(item, "=")
			value, err := url.PathUnescape(strings.TrimSpace(escaped))
			if err == nil && !yield(strings.TrimSpace(key), value) {
				return
			}
		}
	}
}

func subject(auth client.AuthData) string {
	if auth == nil {
		return ""
	}
	// As the oidc and basicauth extensions name it.
	subject, _ := auth.GetAttribute("subject").(string)
	username, _ := auth.GetAttribute("username").(string)
	return cmp.Or(subject, username)
}

const signedPrefix = "AWS4-"

// digestOfKey returns the first 16 hex digits of the API key's SHA-256, or nothing without a key.
func digestOfKey(r *http.Request) string {
	authorization := r.Header.Get("Authorization")
	key := authorization[strings.IndexByte(authorization, ' ')+1:]
	if strings.HasPrefix(authorization, signedPrefix) {
		// All but the access key's id changes with each request.
		key, _, _ = strings.Cut(strings.TrimPrefix(key, "Credential="), "/")
	}
	key = cmp.Or(r.Header.Get("X-Api-Key"), r.Header.Get("Api-Key"), r.Header.Get("X-Goog-Api-Key"), key, r.URL.Query().Get("key"))
	if key == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:8])
}
