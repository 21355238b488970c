package api

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/spantest"
)

func TestEveryWayOfNamingASession(t *testing.T) {
	r := newRig(t)
	const id = "chat 7/é,a+b"
	looping, healthy := r.play(storm(id).Unfinished()).At(0), r.play(spending("healthy", 0.01)).At(0)
	escaped := strings.ReplaceAll(url.QueryEscape(id), "+", "%20")

	for name, request := range map[string][]string{
		"query":                        {"?session=" + escaped},
		"header":                       {"", "x-runguard-session: " + id},
		"baggage":                      {"", "baggage: runguard.session.id=" + escaped},
		"baggage among others":         {"", "baggage: user=1, session.id = " + escaped + ";ttl=5 ,b=2"},
		"second baggage line":          {"", "baggage: user=1", "baggage: gen_ai.conversation.id=" + escaped},
		"baggage beside a bad member":  {"", "baggage: =,%,big=" + strings.Repeat("x", 9000) + ",session.id=" + escaped},
		"baggage with + for a space":   {"", "baggage: session.id=" + url.QueryEscape(id)},
		"traceparent":                  {"", traceparent(looping)},
		"beside a bad parameter":       {"?a=%zz&session=" + escaped},
		"beside a bad traceparent":     {"?session=" + escaped, "traceparent: 00-xyz"},
		"beside a healthy session":     {"?session=healthy", "X-RunGuard-Session: " + id},
		"beside a healthy trace":       {"?session=" + escaped, traceparent(healthy)},
		"a sub-agent with its own id":  {"?session=generated", traceparent(looping)},
		"with a scope that is not set": {"?scope=eu&session=" + escaped},
	} {
		answer := r.ask(request[0], request[1:]...)
		assert.Equal(t, []any{http.StatusForbidden, id}, []any{answer.status, answer.body["session_id"]}, name)
	}

	for name, request := range map[string][]string{
		"nothing":              {""},
		"an empty id":          {"?session=", "X-RunGuard-Session: ", "baggage: session.id="},
		"another baggage key":  {"", "baggage: user.id=" + escaped},
		"a part of the id":     {"?session=chat"},
		"an unknown trace":     {"", "traceparent: 00-" + strings.Repeat("ab", 16) + "-00000000000000ab-01"},
		"a trace id of zeroes": {"", "traceparent: 00-" + strings.Repeat("00", 16) + "-00000000000000ab-01"},
	} {
		answer := r.ask(request[0], request[1:]...)
		assert.Equal(t, []any{http.StatusOK, "unknown_session"}, []any{answer.status, answer.body["decision"]}, name)
	}
	assert.Subset(t, r.ask("", traceparent(healthy)).body, map[string]any{"decision": "allow", "session_id": "healthy"})
}

func TestBaggageFollowsSessionKeys(t *testing.T) {
	r := newRig(t, func(c *guard.Config) { c.Session.Keys = []string{"ticket"} })
	r.play(spending("", 6).With("ticket", "T-1"))
	assert.Equal(t, http.StatusForbidden, r.ask("", "baggage: ticket=T-1").status)
	assert.Equal(t, http.StatusOK, r.ask("", "baggage: session.id=T-1").status)
}

func TestASessionWithoutAnIDIsNamedByItsTrace(t *testing.T) {
	r := newRig(t)
	span := r.play(storm("").Unfinished()).At(0)
	assert.Equal(t, http.StatusForbidden, r.ask("", traceparent(span)).status)
	assert.Equal(t, http.StatusForbidden, r.ask("?session="+span.TraceID().String()).status)
}

func TestTheNextItemOfABatchJobIsNotRefusedForItsNeighbour(t *testing.T) {
	r := newRig(t)
	job := r.play(spantest.Span("nightly job", storm("item 1")).Unfinished()).At(0)
	assert.Equal(t, http.StatusForbidden, r.ask("?session=item+1", traceparent(job)).status)
	assert.Equal(t, http.StatusOK, r.ask("?session=item+2", traceparent(job)).status)
}

func TestIDsThatStateShortensAreStillFound(t *testing.T) {
	r := newRig(t)
	for _, id := range []string{strings.Repeat("é", 500), "caf\xe9"} {
		r.play(storm(id))
		refused := r.ask("?session=" + url.QueryEscape(id))
		assert.Equal(t, http.StatusForbidden, refused.status)
		assert.Equal(t, http.StatusOK, r.ask("?session="+url.QueryEscape(id+"x")).status)
		assert.Equal(t, http.StatusOK, r.act(url.PathEscape(refused.body["session_id"].(string))+"/reset", "").status)
		assert.Equal(t, http.StatusOK, r.ask("?session="+url.QueryEscape(id)).status)
	}
}

func TestScopeKeepsEqualIDsApart(t *testing.T) {
	r := newRig(t, scopedBy("env", "tenant"))
	r.app.Resource = map[string]any{"env": "prod", "tenant": "b"}
	other := r.play(spending("42", 0.01))
	r.app.Resource["tenant"] = "a"
	looping := r.play(storm("42").Unfinished())

	assert.Subset(t, r.ask("?session=42&scope=prod/a").body, map[string]any{"decision": "refuse", "scope": "prod/a"})
	assert.Equal(t, "refuse", r.ask("?session=42", "X-RunGuard-Scope: prod/a").body["decision"])
	assert.Equal(t, "refuse", r.ask("", traceparent(looping.At(0))).body["decision"], "a trace knows its scope")
	assert.Equal(t, "refuse", r.post("?session=42", looping).body["decision"], "so do posted spans")
	assert.Equal(t, "allow", r.post("?session=42", other).body["decision"])
	assert.Equal(t, "allow", r.ask("?session=42&scope=prod/b").body["decision"])
	assert.Equal(t, "unknown_session", r.ask("?session=42").body["decision"])
}

func TestAScopeIsFoundEscapedOrNot(t *testing.T) {
	for _, c := range []struct{ keys, env, tenant, plain string }{
		{"tenant", "", "Müller & Söhne", "Müller & Söhne"},
		{"tenant", "", "eu/west", "eu/west"},
		{"tenant", "", "100%", "100%25"},
		{"tenant", "", strings.Repeat("é", 200), strings.Repeat("é", 200)},
		{"env tenant", "pre prod", "a/b", "pre prod/a/b"},
		{"env tenant", "prod", "", "prod/"},
		{"env tenant", "", "a", "/a"},
	} {
		r := newRig(t, scopedBy(strings.Fields(c.keys)...))
		r.app.Resource = map[string]any{"env": c.env, "tenant": c.tenant}
		r.play(storm("s"))
		refused := r.ask("?session=s", "X-RunGuard-Scope: "+c.plain)
		assert.Equal(t, http.StatusForbidden, refused.status, c.plain)
		for _, scope := range []string{c.plain, refused.body["scope"].(string)} {
			assert.Equal(t, http.StatusOK, r.get("/v1/sessions/s?scope="+url.QueryEscape(scope)).status, scope)
			assert.Equal(t, http.StatusOK, r.act("s/reset?scope="+url.QueryEscape(scope), "").status, scope)
		}
	}
}
