package runguardproxyreceiver

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/query"
)

const dearPath, inSession = "/model/v1/chat/completions", "X-RunGuard-Session: s"

// dearCall is estimated at $3, and so two do not fit in a session's $5.
var dearCall = marshal(object{"model": "gpt-4o", "max_tokens": 1, "messages": []object{{"role": "user", "content": strings.Repeat("the ", 1200)}}})

func dearTokens(r *rig) {
	r.settings.Pricing.Models = map[string]pricing.Rates{"gpt-4o": {Input: 2500, Output: 1}}
}

// isFree asks for nearly all of the session's budget.
func (r *rig) isFree() bool {
	r.settle()
	defer r.engine.Holds().Drop(1)
	plan := ledger.Plan{ID: 1, Model: "gpt-4o", InputBytes: 7900, MaxOutput: 1, MayShrink: true}
	answer, _ := r.engine.Admit(query.Query{SessionIDs: []string{"s"}}, &query.Call{Plan: plan})
	return answer.Short == nil
}

func TestACallThatWaitsTooLongMayBeRetried(t *testing.T) {
	var asked atomic.Int64
	r := newRig(t, dearTokens, func(r *rig) {
		r.aroundGate = func(gate http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
				if request.URL.Query().Has("call") {
					asked.Add(1)
					r.wait(10 * time.Second)
				}
				gate.ServeHTTP(w, request)
			})
		}
	})
	r.answerWith(func(w http.ResponseWriter, _ *http.Request) {
		second := r.post(dearPath, dearCall, inSession)
		assert.Equal(t, []any{http.StatusTooManyRequests, "1"}, []any{second.status, second.header.Get("Retry-After")})
		assert.Contains(t, second.body, "must wait for others under way")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	r.post(dearPath, dearCall, inSession)
	assert.EqualValues(t, 1+3, asked.Load())
	assert.True(t, r.isFree(), "after the provider's error")
}

func TestACancelledStreamFreesItsHold(t *testing.T) {
	r := newRig(t, dearTokens)
	r.answerWith(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, `data: {"choices":[{"delta":{"content":"Well"}}]}`+"\n\n")
		w.(http.Flusher).Flush()
		<-request.Context().Done()
	})
	ctx, hangUp := context.WithCancel(t.Context())
	stream, err := r.client.Do(r.request(http.MethodPost, dearPath, strings.NewReader(`{"stream":true,`+dearCall[1:]), inSession).WithContext(ctx))
	require.NoError(t, err)
	hangUp()
	stream.Body.Close()
	assert.True(t, r.isFree())
}

func TestAVerdictThatIsLostLeavesNoHold(t *testing.T) {
	for _, failClosed := range []bool{false, true} {
		r := newRig(t, dearTokens, func(r *rig) {
			r.config.FailClosed = failClosed
			r.aroundGate = func(gate http.Handler) http.Handler {
				return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
					w.WriteHeader(http.StatusBadGateway)
					_, _ = io.WriteString(w, "no verdict")
					gate.ServeHTTP(w, request)
				})
			}
		})
		r.answerWith(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) })
		assert.Equal(t, failClosed, r.post(dearPath, dearCall, inSession).status == http.StatusServiceUnavailable)
		assert.True(t, r.isFree(), "fail_closed: %v", failClosed)
	}
}

func TestOneSessionsDearCallsRefuseNoOtherSession(t *testing.T) {
	r := newRig(t)
	// Each has a film or a book to read, which its size does not show.
	r.answerWith(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"model":"gpt-4o","choices":[],"usage":{"prompt_tokens":2400000,"completion_tokens":10}}`)
	})
	for _, id := range []string{"a", "b", "c", "d"} {
		answer := r.post(dearPath, `{"model":"gpt-4o","messages":[{"role":"user","content":"Sum it up."}]}`, "X-RunGuard-Session: "+id)
		assert.Equal(t, http.StatusOK, answer.status, answer.body)
		r.settle()
	}
}
