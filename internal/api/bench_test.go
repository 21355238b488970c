package api

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/query"
)

// BenchmarkRoutes runs the handlers, without a network, on a full table of sessions.
func BenchmarkRoutes(b *testing.B) {
	r := newRig(b)
	for i := range 100_000 {
		r.play(spending(fmt.Sprint("session-", i), float64(1+i%510)/100))
	}
	r.gate.Answered = func(query.Decision) {}
	for _, route := range []struct {
		name, target string
		handler      http.Handler
	}{
		{"verdict", "/v1/gate?session=session-99000", r.gate.Handler()},
		{"verdict and hold", "/v1/gate?session=session-99000&call=a&provider=openai&model=gpt-4o&input_bytes=4000", r.gate.Handler()},
		{"listing", "/v1/sessions", r.admin.Handler()},
		{"live page", "/", r.admin.Handler()},
	} {
		b.Run(route.name, func(b *testing.B) {
			request := httptest.NewRequest(http.MethodGet, "http://localhost"+route.target, nil)
			for b.Loop() {
				recorder := httptest.NewRecorder()
				route.handler.ServeHTTP(recorder, request)
				require.Equal(b, http.StatusOK, recorder.Code)
				r.gate.Guard.Holds().Drop(uint64(genai.DigestCallID("a")))
			}
		})
	}
}
