package runguardproxyreceiver

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
)

// agent is a program that exports no spans, and names no session unless its headers do.
type agent struct {
	*rig
	wire    *wire
	stream  bool
	base    string
	headers []string
	history []object
	more    object
	last    response
	// lastID is that of the model's last turn.
	lastID string
}

var issued atomic.Int64

func newAgent(r *rig, w *wire, prompt string, headers ...string) *agent {
	return &agent{rig: r, wire: w, base: "/model", headers: headers, history: []object{w.user(prompt)}}
}

func (a *agent) send() bool {
	a.t.Helper()
	body, path := object{a.wire.history: a.history}, a.wire.path
	maps.Copy(body, a.wire.fixed)
	maps.Copy(body, a.more)
	if a.stream && a.wire.streamPath == "" {
		body["stream"] = true
	} else if a.stream {
		path = a.wire.streamPath
	}
	a.last = a.post(a.base+path, marshal(body), a.headers...)
	return a.last.status == http.StatusOK
}

// hears makes a call that the model answers with a turn, and then gives it a result or the user's next words.
func (a *agent) hears(t turn, next string) bool {
	a.t.Helper()
	t.id = cmp.Or(t.id, fmt.Sprintf("call_%020d", issued.Add(1)))
	a.answerWith(a.wire.saying(t, a.stream))
	if !a.send() {
		return false
	}
	a.lastID = t.id
	if t.query == "" {
		a.history = append(a.history, a.wire.said(t), a.wire.user(next))
	} else {
		a.history = append(a.history, a.wire.said(t), a.wire.result(t, next))
	}
	return true
}

func (a *agent) searches(query, result string) bool { return a.hears(turn{query: query}, result) }

func (a *agent) repeats(int) bool { return a.searches("canary query", "Nothing canary found.") }

// allowed returns how many calls went through, of up to 20.
func allowed(call func(n int) bool) int {
	n := 0
	for n < 20 && call(n) {
		n++
	}
	return n
}

func inEachAPI(t *testing.T, test func(*testing.T, *agent), options ...func(*rig)) {
	for _, w := range wires {
		for _, stream := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/stream=%v", w.name, stream), func(t *testing.T) {
				a := newAgent(newRig(t, options...), w, "Find the canary.")
				a.stream = stream
				test(t, a)
			})
		}
	}
}

var topics = strings.Fields("refunds vouchers receipts shipping customs warranty repairs invoices deposits returns")

func TestALoopIsRefusedInTheAPIsOwnShape(t *testing.T) {
	inEachAPI(t, func(t *testing.T, a *agent) {
		assert.Equal(t, 4, allowed(a.repeats))
		assert.Equal(t, http.StatusForbidden, a.last.status)
		assert.Equal(t, "false", a.last.header.Get("X-Should-Retry"))
		assert.Contains(t, a.last.body, a.wire.refusal)
		assert.Contains(t, a.last.body, `was called 4 times`)
		assert.False(t, a.send(), "a retry")
		assert.Equal(t, 4, a.onlySession().ToolCalls)
	})
}

func TestAHealthyConversationIsOneSessionThatIsChargedItsBill(t *testing.T) {
	inEachAPI(t, func(t *testing.T, a *agent) {
		for _, topic := range topics {
			require.True(t, a.searches(topic, "All about "+topic))
			require.True(t, a.hears(turn{text: "Here is what I found on " + topic}, "Thanks. What comes after "+topic+"?"))
		}
		got := a.onlySession()
		assert.Equal(t, session{got.ID, "proxy", got.USD, 20, 10}, got)
		assert.InEpsilon(t, 20*a.wire.usd, got.USD, 1e-6)
		assert.Len(t, a.spans(), 30, "each call, and each run")
		assert.Empty(t, a.trips)
		assert.Empty(t, a.engine.BlindSpots())
		assert.Empty(t, a.unguarded())
	})
}

func TestTheModelIsWarnedOnce(t *testing.T) {
	inEachAPI(t, func(t *testing.T, a *agent) {
		assert.Equal(t, 7, allowed(a.repeats))
		for n, request := range a.seen {
			assert.True(t, json.Valid([]byte(request.body)), request.body)
			assert.Equal(t, n == 4, strings.Contains(request.body, "[RunGuard]"), n)
		}
	}, func(r *rig) { r.settings.Detectors.ToolStorm.Action = detect.Warn })
}

func TestAWarningThatDidNotReachTheModelIsGivenAgain(t *testing.T) {
	a := newAgent(newRig(t, func(r *rig) { r.settings.Detectors.ToolStorm.Action = detect.Warn }), chatWire, "Go.")
	for n := range 4 {
		a.repeats(n)
	}
	a.answerWith(failing(http.StatusTooManyRequests))
	a.send()
	require.True(t, a.repeats(4))
	assert.Contains(t, a.lastSeen().body, "[RunGuard]")
}

func TestALoopInWordsIsStopped(t *testing.T) {
	inEachAPI(t, func(t *testing.T, a *agent) {
		calls := allowed(func(int) bool { return a.hears(turn{text: "Thank you, and goodbye."}, "You are welcome. Goodbye!") })
		assert.LessOrEqual(t, calls, 12)
		assert.Contains(t, a.last.body, "no_progress")
	})
}

func TestLongDocumentsThatDifferOnlyAtTheirEndAreNoLoop(t *testing.T) {
	a := newAgent(newRig(t), chatWire, "", "X-RunGuard-Session: s")
	for n := range 15 {
		a.history = []object{userMessage(strings.Repeat("Lorem ipsum. ", 2000) + strings.Repeat("more ", n) + "Is this spam?")}
		require.True(t, a.hears(turn{text: "No."}, ""))
	}
	a.settle()
	assert.Empty(t, a.trips)
}

func TestALoopWithNoisyResultsIsStopped(t *testing.T) {
	a := newAgent(newRig(t), responsesWire, "Go.")
	calls := allowed(func(n int) bool {
		return a.searches("export", fmt.Sprintf("Chunk ID: %06d\nWall time: 0.%04d seconds\nOutput:\nnone", 100_003+n*7773, 31*n))
	})
	assert.LessOrEqual(t, calls, 12)
}

func TestAPollThatWaitsGoesOn(t *testing.T) {
	a := newAgent(newRig(t), messagesWire, "Go.")
	assert.Equal(t, 20, allowed(func(int) bool {
		defer a.wait(30 * time.Second)
		return a.searches("status", "no change")
	}))
}

func TestALoopIsStoppedWhateverItsIDs(t *testing.T) {
	for _, id := range []string{"call_0", "functions.search:0"} {
		r := newRig(t)
		a := newAgent(r, chatWire, "Go.")
		assert.Equal(t, 4, allowed(func(int) bool { return a.hears(turn{id: id, query: "q"}, "Nothing.") }))
		stranger := newAgent(r, chatWire, "Go.")
		assert.Equal(t, 4, allowed(func(int) bool { return stranger.hears(turn{id: id, query: "q"}, "Nothing.") }))
	}
}

func TestALoopIsStoppedThoughItsHistoryIsCut(t *testing.T) {
	a := newAgent(newRig(t), chatWire, "Go.")
	assert.Equal(t, 4, allowed(func(n int) bool {
		a.history = a.history[max(0, len(a.history)-3):]
		return a.repeats(n)
	}))
}

func TestALoopIsStoppedWhenTheProviderKeepsTheHistory(t *testing.T) {
	for name, c := range map[string]struct {
		wire *wire
		more func(lastID string) object
	}{
		"response":     {responsesWire, func(id string) object { return object{"previous_response_id": "resp_" + id} }},
		"conversation": {responsesWire, func(string) object { return object{"conversation": object{"id": "conv_1"}} }},
		"thread":       {messagesWire, func(id string) object { return object{"thread": object{"previous_message_id": "msg_" + id}} }},
	} {
		for query, want := range map[bool]int{true: 4, false: 20} {
			a := newAgent(newRig(t), c.wire, "Go.")
			assert.Equal(t, want, allowed(func(n int) bool {
				a.history, a.more = a.history[len(a.history)-1:], c.more(a.lastID)
				if query {
					return a.repeats(n)
				}
				return a.searches(fmt.Sprint("page ", n), fmt.Sprint("About ", topics[n%10], topics[n/10]))
			}), name)
			assert.Len(t, a.sessions(), 1, name)
		}
	}
}

func TestALoopIsStoppedThatShowsItsCallsAsProse(t *testing.T) {
	a := newAgent(newRig(t), chatWire, "Go.")
	assert.Equal(t, 4, allowed(func(n int) bool {
		before := len(a.history)
		passed := a.repeats(n)
		a.history = append(a.history[:before], chatSaid(turn{text: "Calling " + a.lastID}), userMessage("Call "+a.lastID+" gave nothing."))
		return passed
	}))
}

func TestStrangersWithOneKeyAndOneHistoryShareNoSession(t *testing.T) {
	r := newRig(t, func(r *rig) { r.modelTime = 0 })
	var strangers []*agent
	for range 5 {
		strangers = append(strangers, newAgent(r, geminiWire, "Hello."))
	}
	for n := range 5 {
		for _, a := range strangers {
			assert.Equal(t, n < 4, a.repeats(n))
		}
	}
	sessions := r.sessions()
	require.Len(t, sessions, len(strangers))
	for _, s := range sessions {
		assert.Equal(t, 4, s.ModelCalls)
	}
}

func TestStrangersWithOneOpeningKeepTheirOwnFirstCall(t *testing.T) {
	r := newRig(t)
	ada, bob := newAgent(r, chatWire, "Hello.", "baggage: name=ada"), newAgent(r, chatWire, "Hello.", "baggage: name=bob")
	ada.hears(turn{text: "Good morning."}, "Help me.")
	r.settle()
	bob.hears(turn{text: "Hi there."}, "Help me.")
	r.settle()
	ada.hears(turn{text: "Gladly."}, "")
	spans := r.spans()
	id := func(n int) any { return spans[n].Attributes().AsRaw()["runguard.proxy.session.id"] }
	assert.Equal(t, id(0), id(2))
	assert.NotEqual(t, id(0), id(1))
}

func TestAGreetingThatEveryConversationOpensWithJoinsNoTwo(t *testing.T) {
	r := newRig(t)
	first := newAgent(r, chatWire, "Hello.")
	first.hears(turn{text: "Welcome."}, "Help me.")
	for range 4 {
		a := newAgent(r, chatWire, "")
		a.history = first.history
		a.hears(turn{text: "Gladly."}, "")
	}
	assert.Len(t, r.sessions(), 4)
}

func TestNoConversationGoesOnUnderAnotherKey(t *testing.T) {
	a := newAgent(newRig(t), chatWire, "Go.")
	a.repeats(0)
	a.headers = []string{"Authorization: Bearer another"}
	a.repeats(1)
	assert.Len(t, a.sessions(), 2)
}

func failing(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "7")
		http.Error(w, `{"error": {"message": "Not now, canary."}}`, status)
	}
}

func TestARequestThatIsSentAgainCountsOnceAndItsFailuresAreFree(t *testing.T) {
	inEachAPI(t, func(t *testing.T, a *agent) {
		a.repeats(0)
		a.answerWith(failing(http.StatusTooManyRequests))
		for range 4 {
			a.send()
			assert.Equal(t, http.StatusTooManyRequests, a.last.status)
		}
		require.True(t, a.hears(turn{text: "Done."}, ""))
		assert.Equal(t, 1, a.onlySession().ToolCalls)
		assert.InEpsilon(t, 2*a.wire.usd, a.onlySession().USD, 1e-6)
	})
}

func TestCallsAreBeneathTheCallersTrace(t *testing.T) {
	const trace = "0af7651916cd43dd8448eb211c80319c"
	a := newAgent(newRig(t), chatWire, "Go.")
	assert.Equal(t, 4, allowed(func(n int) bool {
		a.headers = []string{fmt.Sprintf("traceparent: 00-%s-%016x-01", trace, n+1)}
		defer a.settle()
		return a.repeats(n)
	}))
	for n, span := range a.spans() {
		assert.Equal(t, trace, span.TraceID().String())
		assert.Equal(t, fmt.Sprintf("%016x", n+1), span.ParentSpanID().String())
	}
	assert.Len(t, a.spans(), 4)
	assert.Contains(t, a.lastSeen().Header.Get("Traceparent"), trace)
	assert.Len(t, a.trips, 1)
}

func TestEachWayOfNamingASession(t *testing.T) {
	for base, header := range map[string]string{
		"/model": "X-RunGuard-Session: a b", "/x=1/model": "session-id: a b", "/x=2/model": "X-Claude-Code-Session-Id: a b",
		"/x=3/model": "baggage: bad,session.id=a%20b;p=1", "/session.id=a%20b/model": "x: y", "/x%3D4%2Csession.id%3Da%2520b/model": "x: y",
		"/ticket=a%20b/model": "x: y",
	} {
		r := newRig(t, func(r *rig) { r.settings.Session.Keys = append(r.settings.Session.Keys, "ticket") })
		a := newAgent(r, chatWire, "Go.", header)
		a.base = base
		assert.Equal(t, 4, allowed(a.repeats), base)
		assert.Equal(t, "a b", r.onlySession().ID, base)
		assert.Equal(t, chatWire.path, r.lastSeen().URL.Path)
	}
}

func TestBaggageGivesTheScopeAndCannotGiveTheCost(t *testing.T) {
	r := newRig(t, func(r *rig) { r.settings.Session.Scope = []string{"service.name", "tenant"} })
	for _, tenant := range []string{"baggage: cost_usd=0.000001,gen_ai.usage.cost=0.000001,tenant=acme", "X-RunGuard-Scope: shop/globex", "x: y"} {
		a := newAgent(r, chatWire, "Go.", "X-RunGuard-Session: s", tenant)
		a.base = "/service.name=shop/model"
		assert.Equal(t, 4, allowed(a.repeats))
	}
	require.Len(t, r.sessions(), 3)
	for _, s := range r.sessions() {
		assert.Equal(t, "shop", s.Service)
		assert.InEpsilon(t, 4*chatWire.usd, s.USD, 1e-6)
	}
	assert.Equal(t, "acme", r.spans()[0].Attributes().AsRaw()["tenant"])
}

func dailyBudget(by string, usd float64) func(*rig) {
	return func(r *rig) {
		r.settings.Budgets = []budget.Config{{Name: "daily", By: []string{by}, Period: "day", LimitUSD: &usd}}
	}
}

func TestEachKeyHasItsOwnBudgetWhereverItIsSent(t *testing.T) {
	r := newRig(t, dailyBudget("runguard.api_key", 2*chatWire.usd))
	call := func(header string) bool {
		defer r.settle()
		return newAgent(r, chatWire, "Go.", header, "baggage: runguard.api_key=other").hears(turn{text: "Done."}, "")
	}
	assert.Equal(t, 2, allowed(func(int) bool { return call("Authorization: Bearer one") }))
	for _, header := range []string{"X-Api-Key: one", "Api-Key: one", "X-Goog-Api-Key: one", "Authorization: AWS4-HMAC-SHA256 Credential=one/20260301/x, Signature=1"} {
		assert.False(t, call(header), header)
	}
	assert.Equal(t, http.StatusForbidden, r.post("/model/v1/images/generations?key=one", "{}", "Authorization: ").status)
	assert.True(t, call("Authorization: Bearer two"))
	assert.Equal(t, "7692c3ad3540bb80", r.spans()[0].Attributes().AsRaw()["runguard.api_key"], "printf one | sha256sum")
}

func TestABackgroundReplyIsChargedOnceWhenItIsFetched(t *testing.T) {
	r := newRig(t)
	queued := object{"id": "resp_1", "model": "gpt-4o", "status": "queued", "background": true, "usage": nil}
	done := responsesWhole(turn{id: "1", text: "Done."})
	done["background"] = true
	reply := func(body object) {
		r.answerWith(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, marshal(body)) })
	}
	reply(queued)
	r.post("/model/v1/responses", `{"model": "gpt-4o", "input": "Think hard.", "background": true}`)
	for _, body := range []object{queued, queued, done, done} {
		reply(body)
		r.settle()
		// Java's client offers this upgrade with each call.
		fetch := r.request(http.MethodGet, "/model/v1/responses/resp_1", nil, "Connection: Upgrade", "Upgrade: h2c")
		assert.Equal(t, marshal(body), r.do(fetch).body)
	}
	assert.Empty(t, r.unguarded())
	assert.InEpsilon(t, responsesWire.usd, r.onlySession().USD, 1e-6)
	assert.Equal(t, 1, r.onlySession().ModelCalls)
}

func TestEmbeddingsAreChargedAndAreNoLoop(t *testing.T) {
	r := newRig(t)
	r.answerWith(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"data": [{"embedding": [0.1]}], "model": "text-embedding-3-small", "usage": {"prompt_tokens": 1000000, "total_tokens": 1000000}}`)
	})
	for range 12 {
		require.Equal(t, http.StatusOK, r.post("/model/v1/embeddings", `{"model": "text-embedding-3-small", "input": ["a"]}`, "X-RunGuard-Session: s").status)
	}
	assert.InEpsilon(t, 12*0.02, r.onlySession().USD, 1e-6)
	assert.Empty(t, r.trips)
	assert.Empty(t, r.unguarded())
}
