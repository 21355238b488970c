package api

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnotherSitesPageCannotAct(t *testing.T) {
	r := newRig(t)
	r.play(storm("s"))
	for _, action := range []string{"reset", "block", "exempt"} {
		for _, header := range []string{
			"Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site",
			"Origin: https://other.example", "Origin: http://localhost:3000", "Origin: null",
		} {
			assert.Equal(t, http.StatusForbidden, r.act("s/"+action, anHour, header).status, header)
		}
		for _, formType := range []string{"", "text/plain", "text/plain; application/json", "application/x-www-form-urlencoded", "multipart/form-data"} {
			answer := r.do(r.admin.Handler(), http.MethodPost, "/v1/sessions/s/"+action, anHour, "Content-Type: "+formType)
			assert.Equal(t, http.StatusUnsupportedMediaType, answer.status, formType)
		}
	}
	assert.Equal(t, "tool_storm", r.ask("?session=s").body["detector"])
	assert.Zero(t, r.logs.Len())

	assert.Equal(t, http.StatusOK, r.act("s/reset", "", "Sec-Fetch-Site: same-origin", "Origin: http://localhost").status)
	assert.Equal(t, http.StatusOK, r.get("/", "Sec-Fetch-Site: cross-site").status, "an alert may link to the page")
}

func TestANameThatAnotherSiteCouldRebindIsRefused(t *testing.T) {
	r := newRig(t)
	r.play(spending("s", 0.01))
	r.admin.Hosts = []string{"RunGuard.example.com"}
	for host, expected := range map[string]bool{
		"localhost:4391": true, "runguard.localhost": true, "127.0.0.1:4391": true, "[::1]:4391": true, "10.1.2.3": true,
		"collector:4391": true, "app": true, "collector.monitoring:4391": true, "collector.monitoring.svc.cluster.local": true,
		"collector.internal": true, "runguard.example.com:8443": true,
		"example.com:4391": false, "EXAMPLE.COM.": false, "localhost.example.com": false, "127.0.0.1.example.org": false,
		"example.co.uk": false, "example.github.io": false,
	} {
		want := map[bool]int{true: http.StatusOK, false: http.StatusForbidden}[expected]
		for _, target := range []string{"/", "/v1/sessions", "/v1/sessions/s"} {
			assert.Equal(t, want, r.get(target, "Host: "+host).status, host)
		}
		assert.Equal(t, want, r.act("s/reset", "", "Host: "+host, "Sec-Fetch-Site: same-origin").status, host)
	}
	assert.Contains(t, r.get("/", "Host: example.com").message(), "admin.cors.allowed_origins")
	r.admin.AnyHost = true
	assert.Equal(t, http.StatusOK, r.get("/", "Host: example.com").status)
}
