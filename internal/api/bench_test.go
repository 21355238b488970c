package api

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/query"
	"github.com/otel-runguard/runguard/internal/spantest"
)

// fleet has a service for each 300 sessions and a customer for each 5. One session in 10 has looped,
// and each customer has also spent on the four days before.
func fleet(b *testing.B, sessions int) *rig {
	r := newRig(b, func(c *guard.Config) {
		c.Limits.MaxMemoryMiB, c.Limits.MaxSessions = 4096, 2*sessions
		c.Budgets = []budget.Config{
			{Name: "daily", By: []string{"customer.id"}, Period: budget.Day, LimitUSD: new(5.0)}, {Name: "total", Period: budget.Month},
		}
	})
	random := rand.New(rand.NewPCG(1, 2))
	play := func(i int, run spantest.Node) {
		r.app.Now = r.now
		r.play(run.In(fmt.Sprint("service-", i%(sessions/300))).With("customer.id", fmt.Sprint("Kunde Müller ", i%(sessions/5))))
	}
	for day := range 4 {
		for i := range sessions / 5 {
			play(i, spending(fmt.Sprint("day-", day, "-", i), random.Float64()))
		}
		r.wait(24 * time.Hour)
	}
	for i := range sessions {
		id := fmt.Sprint("session-", i)
		run := spantest.Agent("support", work(1+random.IntN(4), random)).Session(id)
		if i%10 == 9 {
			run = storm(id)
		}
		play(i, run)
	}
	r.gate.Guard.Remember(r.trips)
	r.gate.Answered = func(query.Decision) {}
	return r
}

// work is steps that each get somewhere.
func work(steps int, random *rand.Rand) spantest.Node {
	return spantest.Each(steps, func(int) spantest.Node {
		call := callTo(fmt.Sprint("model-", random.IntN(3)), random.ExpFloat64()/5)
		return spantest.Sequence(call, spantest.Tool("lookup", fmt.Sprintf(`{"order": %d}`, random.Int()), fmt.Sprint("shipped ", random.Int())))
	})
}

// BenchmarkRoutes runs the handlers, without a network, on a usual number of sessions and on ten times as many.
func BenchmarkRoutes(b *testing.B) {
	for _, sessions := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(sessions), func(b *testing.B) {
			r := fleet(b, sessions)
			for _, route := range []struct {
				name, target string
				handler      http.Handler
			}{
				{"verdict", "/v1/gate?session=session-0", r.gate.Handler()},
				{"verdict and hold", "/v1/gate?session=session-0&call=a&provider=openai&model=gpt-4o&input_bytes=4000", r.gate.Handler()},
				{"one session", "/v1/sessions/session-0", r.admin.Handler()},
				{"sessions", "/v1/sessions", r.admin.Handler()},
				{"trips", "/v1/trips", r.admin.Handler()},
				{"budgets", "/v1/budgets", r.admin.Handler()},
				{"spend", "/v1/spend", r.admin.Handler()},
				{"budgets as CSV", "/budgets.csv", r.admin.Handler()},
				{"front page", "/", r.admin.Handler()},
				{"service's page", "/?service=service-7", r.admin.Handler()},
				{"search", "/?search=muller+77", r.admin.Handler()},
				{"session's page", "/session?id=session-9", r.admin.Handler()},
				{"trips page", "/trips", r.admin.Handler()},
				{"spend page", "/spend", r.admin.Handler()},
				{"budget's page", "/budgets?name=daily", r.admin.Handler()},
				{"key's page", "/budgets?name=daily&key=Kunde+M%C3%BCller+9", r.admin.Handler()},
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
		})
	}
}

// BenchmarkPost posts new runs of a usual length and of ten times that.
func BenchmarkPost(b *testing.B) {
	for _, steps := range []int{10, 100} {
		b.Run(fmt.Sprint(steps, " steps"), func(b *testing.B) {
			r, random := newRig(b, func(c *guard.Config) { c.Detectors.Budget.SessionUSD = 1000 }), rand.New(rand.NewPCG(1, 2))
			handler := r.gate.Handler()
			for b.Loop() {
				b.StopTimer()
				id := fmt.Sprint(random.Int())
				r.app.Now = r.now.Add(-time.Hour)
				body, err := (&ptrace.ProtoMarshaler{}).MarshalTraces(r.app.Trace(spantest.Agent("support", work(steps, random)).Session(id)).Batch())
				require.NoError(b, err)
				request := httptest.NewRequest(http.MethodPost, "http://localhost/v1/gate?session="+id, bytes.NewReader(body))
				request.Header.Set("Content-Type", protobufType)
				recorder := httptest.NewRecorder()
				b.StartTimer()
				handler.ServeHTTP(recorder, request)
				require.Equal(b, http.StatusOK, recorder.Code)
			}
		})
	}
}
