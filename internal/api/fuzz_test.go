package api

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/spantest"
)

func FuzzNoHeaderHidesARefusal(f *testing.F) {
	f.Add("a=%zz;b", "session.id=a+b;p,=,%", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", "%/ /")
	r := newRig(f)
	r.play(storm("s"))
	f.Fuzz(func(t *testing.T, query, baggage, parent, scope string) {
		request := httptest.NewRequest(http.MethodGet, "/v1/gate", nil)
		request.URL.RawQuery = query
		request.Header = http.Header{"Baggage": {baggage + ",session.id=s"}, "Traceparent": {parent}, "X-Runguard-Scope": {scope}}
		recorder := httptest.NewRecorder()
		r.gate.Handler().ServeHTTP(recorder, request)
		require.Equal(t, http.StatusForbidden, recorder.Code)
	})
}

func FuzzAnySessionInAnyScopeCanBeRefusedAndReset(f *testing.F) {
	f.Add("s", "prod", "a")
	f.Add("\xff\r\n🙂", "50%/é", strings.Repeat("%", 300))
	f.Fuzz(func(t *testing.T, id, env, tenant string) {
		r := newRig(t, scopedBy("env", "tenant"))
		r.app.Resource = map[string]any{"env": env, "tenant": tenant}
		refused := r.post("", r.app.Trace(spending(id, 6)))
		require.Equal(t, http.StatusForbidden, refused.status)
		scope, _ := refused.body["scope"].(string)
		named := url.Values{"scope": {scope}, "session": {refused.body["session_id"].(string)}}

		header := r.ask("?" + named.Encode()).header.Get(refusalHeader)
		require.Regexp(t, `^[ -~]+$`, header)
		require.True(t, json.Valid([]byte(header)))
		named["id"] = named["session"]
		require.Equal(t, http.StatusOK, r.act("-/reset?"+named.Encode(), "").status)
		require.Equal(t, "allow", r.ask("?" + named.Encode()).body["decision"])
	})
}

func FuzzPostedBodies(f *testing.F) {
	spans := spantest.NewApp("shop", epoch).Trace(spending("s", 6)).Batch()
	for isJSON, marshaler := range map[bool]ptrace.Marshaler{true: &ptrace.JSONMarshaler{}, false: &ptrace.ProtoMarshaler{}} {
		body, err := marshaler.MarshalTraces(spans)
		require.NoError(f, err)
		f.Add(string(body), isJSON)
	}
	f.Fuzz(func(t *testing.T, body string, isJSON bool) {
		r, contentType := newRig(t), map[bool]string{true: jsonType, false: protobufType}[isJSON]
		answer := r.do(r.gate.Handler(), http.MethodPost, "/v1/gate", body, "Content-Type: "+contentType)
		require.NotNil(t, answer.body)
		require.NotNil(t, r.get("/v1/sessions").body)
		require.Equal(t, http.StatusOK, r.get("/").status)
	})
}

func FuzzListings(f *testing.F) {
	f.Add("sort=id&limit=5&breaker_state=open&cursor=" + cursor{"id", position{1, "a", "b"}}.String())
	f.Fuzz(func(t *testing.T, query string) {
		if l, err := parsePage(query, sessionSorts, sessionFilters...); err == nil {
			require.Contains(t, orders, l.sort)
			require.True(t, l.limit >= 1 && l.limit <= maxPageSize)
		}
	})
}

func FuzzOrders(f *testing.F) {
	admin := newRig(f).admin
	f.Add(anHour)
	f.Add(`{"duration": "2562047h47m16.854775807s"}`)
	f.Fuzz(func(t *testing.T, body string) {
		var order timedOrder
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(body))
		if duration, ok := admin.readTimed(httptest.NewRecorder(), request, &order, &order); ok {
			require.True(t, json.Valid([]byte(body)))
			require.True(t, duration >= time.Second && duration <= 366*24*time.Hour)
		}
	})
}
