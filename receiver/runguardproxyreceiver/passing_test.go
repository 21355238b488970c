package runguardproxyreceiver

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"golang.org/x/net/websocket"

	"github.com/otel-runguard/runguard/internal/hooks"
)

const (
	chatPath  = "/model/v1/chat/completions"
	hello     = `{ "model":"gpt-4o",  "x": 1.50, "messages":[{"role":"user","content":"caf\u00e9 canary"}]}`
	streaming = `{"model":"gpt-4o","stream":true,"messages":[{"role":"user","content":"Hello."}]}`
	named     = "X-RunGuard-Session: s"
)

var done = turn{id: "1", text: "Done, canary."}

func TestRepliesPassByteForByte(t *testing.T) {
	inEachAPI(t, func(t *testing.T, a *agent) {
		a.more = object{"stream_options": object{"include_usage": true}}
		a.hears(done, "")
		contentType, body := a.wire.reply(done, a.stream)
		assert.Equal(t, string(body), a.last.body)
		assert.Equal(t, contentType, a.last.header.Get("Content-Type"))
	})
}

func TestRequestsAndErrorsPassAsTheyAre(t *testing.T) {
	r := newRig(t)
	r.answerWith(failing(http.StatusTooManyRequests))
	for _, path := range []string{"/v1/chat/completions?a=1;b&key=%2f", "/v1//chat/completions/", "/model/arn%3Aaws%2Fx/converse"} {
		got := r.post("/user.id=ada/model"+path, hello, named, "X-RunGuard-Token: t", "OpenAI-Project: p")
		assert.Equal(t, http.StatusTooManyRequests, got.status)
		assert.Equal(t, "7", got.header.Get("Retry-After"))
		assert.JSONEq(t, `{"error": {"message": "Not now, canary."}}`, got.body)
		seen := r.lastSeen()
		assert.Equal(t, []string{path, hello}, []string{seen.RequestURI, seen.body})
		assert.Equal(t, http.Header{
			"Authorization": {"Bearer " + apiKey}, "Openai-Project": {"p"}, "Accept-Encoding": {"identity"},
			"Content-Length": {fmt.Sprint(len(hello))}, "User-Agent": {"Go-http-client/1.1"},
		}, seen.Header)
	}
}

func TestOnlyUpstreamsAreReached(t *testing.T) {
	r := newRig(t)
	r.answerWith(func(w http.ResponseWriter, request *http.Request) {
		http.Redirect(w, request, "/elsewhere", http.StatusTemporaryRedirect)
	})
	for _, path := range []string{"/", "/other/v1/messages", "/a=b", "/model/../x", "/model/%2e%2e%2fx"} {
		assert.Equal(t, http.StatusNotFound, r.post(path, hello).status, path)
	}
	got := r.post(chatPath, hello)
	assert.Equal(t, http.StatusTemporaryRedirect, got.status)
	assert.Equal(t, "/elsewhere", got.header.Get("Location"))
	assert.Len(t, r.seen, 1)
}

func TestAnUpstreamThatIsDownIsNamedAndFree(t *testing.T) {
	r := newRig(t)
	r.answerWith(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	got := r.post("/model/v1/messages", hello, named)
	assert.Equal(t, http.StatusBadGateway, got.status)
	assert.Contains(t, got.body, `"type":"api_error"`)
	assert.Contains(t, got.body, "no answer from model")
	assert.Zero(t, r.onlySession().USD)
}

func TestAChatStreamIsAskedForItsUsageWhichIsHidden(t *testing.T) {
	for options, want := range map[string]string{
		``:                       `{"include_usage":true}`,
		`"stream_options":null,`: `{"include_usage":true}`,
		`"stream_options": {"include_usage": false, "x": 1},`: `{"x":1,"include_usage":true}`,
	} {
		r := newRig(t)
		r.answerWith(chatWire.saying(done, true))
		got := r.post(chatPath, "{"+options+streaming[1:])
		assert.JSONEq(t, `{"stream_options":`+want+","+streaming[1:], r.lastSeen().body)
		_, whole := chatWire.reply(done, true)
		events := chatWire.events(done)
		usage := fmt.Sprintf("event: any\r\ndata: %s\r\n\r\n", marshal(events[len(events)-1]))
		assert.Equal(t, strings.Replace(string(whole), usage, "", 1), got.body)
		assert.InEpsilon(t, chatWire.usd, r.onlySession().USD, 1e-6)
	}
}

func compress(encoding string, body []byte) []byte {
	var packed bytes.Buffer
	var w io.WriteCloser
	switch encoding {
	case "gzip":
		w = gzip.NewWriter(&packed)
	case "deflate":
		w = zlib.NewWriter(&packed)
	default:
		w, _ = zstd.NewWriter(&packed)
	}
	_, _ = w.Write(body)
	w.Close()
	return packed.Bytes()
}

func TestCompressedBodiesAreRead(t *testing.T) {
	for encoding := range decoders {
		for _, stream := range []bool{false, true} {
			r := newRig(t)
			contentType, body := messagesWire.reply(done, stream)
			r.answerWith(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", contentType)
				w.Header().Set("Content-Encoding", encoding)
				_, _ = w.Write(compress(encoding, body))
			})
			request := string(compress(encoding, []byte(hello)))
			got := r.post("/model/v1/messages", request, "Content-Encoding: "+encoding, "Accept-Encoding: br, "+encoding+";q=0.9")
			assert.Equal(t, request, r.lastSeen().body)
			assert.Equal(t, encoding+";q=0.9", r.lastSeen().Header.Get("Accept-Encoding"))
			text, _ := decode(got.body, encodingOf(got.header), &buffer{of: &buffers{largest: 1 << 20, most: 1 << 20}})
			assert.Equal(t, string(body), text)
			assert.InEpsilon(t, messagesWire.usd, r.onlySession().USD, 1e-6)
			assert.Empty(t, r.unguarded())
		}
	}
}

// openStream starts a stream whose provider sends the first events, and the others once the channel closes.
// hungUp closes if the provider's call is cancelled.
func (r *rig) openStream(w *wire, first int) (body io.ReadCloser, goOn, hungUp chan struct{}) {
	goOn, hungUp = make(chan struct{}), make(chan struct{})
	r.answerWith(func(out http.ResponseWriter, request *http.Request) {
		out.Header().Set("Content-Type", "text/event-stream")
		for n, event := range w.events(turn{id: "1", text: strings.Repeat("word ", 8_000)}) {
			if n == first {
				select {
				case <-goOn:
				case <-request.Context().Done():
					close(hungUp)
					return
				}
			}
			fmt.Fprintf(out, "data: %s\n\n", marshal(event))
			out.(http.Flusher).Flush()
		}
	})
	request := marshal(object{"model": w.fixed["model"], "stream": true, w.history: []object{userMessage(strings.Repeat("word ", 80_000))}})
	response, err := r.client.Do(r.request(http.MethodPost, "/model"+w.path, strings.NewReader(request), named))
	require.NoError(r.t, err)
	lines := bufio.NewReader(response.Body)
	for range 2 * first {
		_, err = lines.ReadString('\n')
		require.NoError(r.t, err)
	}
	return response.Body, goOn, hungUp
}

func TestAnOpenStreamHoldsNoBodyAndIsChargedAnEstimateIfItsCallerHangsUp(t *testing.T) {
	// The request is about 100,000 tokens, and the words so far 10,000. Anthropic has told its input by then.
	for _, c := range []struct {
		wire   *wire
		events int
		usd    float64
	}{{chatWire, 1, 0.35}, {responsesWire, 2, 0.35}, {messagesWire, 3, 0.0192 + 0.15}} {
		r := newRig(t)
		body, _, hungUp := r.openStream(c.wire, c.events)
		assert.Less(t, r.proxy.buffers.used.Load(), int64(100_000))
		body.Close()
		<-hungUp
		assert.InEpsilon(t, c.usd, r.onlySession().USD, 0.01, c.wire.name)
	}
}

func TestAStreamThatTheProviderEndsHalfwayIsChargedWhatItHadWritten(t *testing.T) {
	r := newRig(t)
	r.answerWith(func(out http.ResponseWriter, _ *http.Request) {
		out.Header().Set("Content-Type", "text/event-stream")
		for _, event := range messagesWire.events(turn{id: "1", text: strings.Repeat("word ", 8_000)})[:3] {
			fmt.Fprintf(out, "data: %s\n\n", marshal(event))
		}
	})
	r.post("/model"+messagesWire.path, `{"stream":true,`+hello[1:])
	assert.InEpsilon(t, 0.0192+0.15, r.onlySession().USD, 0.01)
}

func TestAStreamIsReadWhateverItsContentType(t *testing.T) {
	for _, label := range [][]string{nil, {"text/plain"}, {"application/json"}} {
		for _, w := range []*wire{chatWire, responsesWire} {
			// A provider may also answer such a request whole.
			for _, stream := range []bool{true, false} {
				r := newRig(t)
				_, body := w.reply(done, stream)
				r.answerWith(func(out http.ResponseWriter, _ *http.Request) {
					out.Header()["Content-Type"] = label
					_, _ = out.Write(body)
				})
				request := object{"model": "gpt-4o", "stream": true, "stream_options": object{"include_usage": true}, w.history: []object{userMessage("Hi.")}}
				assert.Equal(t, string(body), r.post("/model"+w.path, marshal(request)).body)
				assert.InEpsilon(t, w.usd, r.onlySession().USD, 1e-6, "%s as %v", w.name, label)
			}
		}
	}
}

func TestACallerThatHangsUpOnceTheReplyIsWholeHasNotFailed(t *testing.T) {
	r := newRig(t)
	body, _, hungUp := r.openStream(chatWire, 2)
	body.Close()
	<-hungUp
	assert.Equal(t, ptrace.StatusCodeUnset, r.spans()[0].Status().Code())
	assert.InEpsilon(t, 0.35, r.onlySession().USD, 0.01)
}

func TestACallerThatHangsUpBeforeAnyReplyIsChargedItsInput(t *testing.T) {
	r := newRig(t)
	ctx, hangUp := context.WithCancel(t.Context())
	r.answerWith(func(_ http.ResponseWriter, request *http.Request) {
		hangUp()
		<-request.Context().Done()
	})
	body := marshal(object{"model": "gpt-4o", "messages": []object{userMessage(strings.Repeat("word ", 80_000))}})
	_, err := r.client.Do(r.request(http.MethodPost, chatPath, strings.NewReader(body)).WithContext(ctx)) //nolint:bodyclose // It fails.
	require.Error(t, err)
	assert.InEpsilon(t, 0.25, r.onlySession().USD, 0.01)
}

func TestAShutdownLetsAStreamFinishAndTakesCallsMeanwhile(t *testing.T) {
	r := newRig(t)
	body, goOn, _ := r.openStream(chatWire, 1)
	stopped := make(chan error)
	go func() { stopped <- r.proxy.Shutdown(t.Context()) }()
	r.answerWith(chatWire.saying(turn{id: "2", text: "Hi."}, false))
	assert.Equal(t, http.StatusOK, r.post(chatPath, hello, named).status)
	close(goOn)
	rest, err := io.ReadAll(body)
	require.NoError(t, err)
	assert.Contains(t, string(rest), "finish_reason")
	require.NoError(t, <-stopped)
	assert.Equal(t, 2, r.exported.SpanCount())
}

func TestAStreamThatOutlastsTheDrainIsCutAndCharged(t *testing.T) {
	r := newRig(t, func(r *rig) { r.config.DrainTimeout = time.Millisecond })
	body, _, hungUp := r.openStream(chatWire, 1)
	defer body.Close()
	require.NoError(t, r.proxy.Shutdown(t.Context()))
	<-hungUp
	assert.Positive(t, r.onlySession().USD)
}

func TestACallGoesThroughAndIsChargedWithoutAVerdict(t *testing.T) {
	for name, gate := range map[string]http.HandlerFunc{
		"down":   func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"slow":   func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body); <-r.Context().Done() },
		"not it": failing(http.StatusForbidden),
	} {
		for _, closed := range []bool{false, true} {
			r := newRig(t, func(r *rig) {
				r.config.Gate.Timeout, r.config.FailClosed = 20*time.Millisecond, closed
				r.aroundGate = func(http.Handler) http.Handler { return gate }
			})
			r.answerWith(chatWire.saying(done, false))
			status := r.post(chatPath, hello).status
			if closed {
				assert.Equal(t, http.StatusServiceUnavailable, status, name)
				continue
			}
			assert.Equal(t, http.StatusOK, status, name)
			assert.Equal(t, map[gap]int64{noVerdict: 1}, r.unguarded(), name)
			assert.InEpsilon(t, chatWire.usd, r.onlySession().USD, 1e-6, name)
			assert.Equal(t, 1, r.logs.FilterMessageSnippet("no verdicts").Len(), name)
		}
	}
}

func TestACallGoesThroughWhenOurCodePanics(t *testing.T) {
	// The clock of conversations is read once before the call, and once at its reply's end.
	for faultAt := range 2 {
		for _, stream := range []bool{false, true} {
			r, reads := newRig(t), 0
			r.proxy.conversations = hooks.NewReader(func() time.Time {
				if reads++; reads > faultAt {
					panic("canary")
				}
				return r.now()
			})
			r.answerWith(messagesWire.saying(done, stream))
			_, body := messagesWire.reply(done, stream)
			assert.Equal(t, string(body), r.post("/model/v1/messages", hello).body)
			assert.Equal(t, hello, r.lastSeen().body) //nolint:testifylint // The bytes must be the same.
			assert.Equal(t, map[gap]int64{panicked: 1}, r.unguarded())
			assert.NotContains(t, fmt.Sprint(r.logs.All()), "canary")
		}
	}
}

func TestABodyThatIsNotReadPassesWholeAndARefusalStillHolds(t *testing.T) {
	large := marshal(object{"model": "gpt-4o", "messages": []object{userMessage(strings.Repeat("word ", 60_000))}})
	for _, c := range []struct {
		gap           gap
		body          string
		largest, most int
	}{
		{tooLarge, large, 200_000, 1 << 20}, {buffersFull, large, 1 << 20, 200_000},
		{unreadRequest, "not JSON", 1 << 20, 1 << 20}, {unreadRequest, large[:100], 1 << 20, 1 << 20}, {unreadRequest, "", 1 << 20, 1 << 20},
	} {
		r := newRig(t)
		r.proxy.buffers = &buffers{largest: c.largest, most: c.most}
		r.answerWith(chatWire.saying(done, false))
		// The second does not say how long it is.
		for _, body := range []io.Reader{strings.NewReader(c.body), io.MultiReader(strings.NewReader(c.body))} {
			assert.Equal(t, http.StatusOK, r.do(r.request(http.MethodPost, chatPath, body, named)).status)
			assert.Equal(t, c.body, r.lastSeen().body)
		}
		assert.Equal(t, map[gap]int64{c.gap: 2}, r.unguarded())
		assert.InEpsilon(t, 2*chatWire.usd, r.onlySession().USD, 1e-6, "its reply is still read")
		r.block("s")
		assert.Equal(t, http.StatusForbidden, r.post(chatPath, c.body, named).status)
	}
}

func TestAReplyThatIsNotReadPassesWhole(t *testing.T) {
	long := turn{id: "1", text: strings.Repeat("word ", 20_000)}
	for _, stream := range []bool{false, true} {
		r := newRig(t)
		r.proxy.buffers = &buffers{largest: 50_000, most: 1 << 20}
		r.answerWith(chatWire.saying(long, stream))
		_, body := chatWire.reply(long, stream)
		assert.Equal(t, string(body), r.post(chatPath, streaming).body)
		assert.Equal(t, map[gap]int64{tooLarge: 1}, r.unguarded())
		assert.Positive(t, r.onlySession().USD)
	}
}

func TestOtherPathsAndWebSocketsPassAsABlindSpot(t *testing.T) {
	r := newRig(t)
	r.answerWith(chatWire.saying(done, false))
	assert.Equal(t, http.StatusOK, r.do(r.request(http.MethodGet, "/model/v1/models", nil)).status)
	assert.Equal(t, http.StatusOK, r.post("/model/v1/messages/count_tokens", hello).status)
	assert.Empty(t, r.engine.BlindSpots())
	assert.Equal(t, http.StatusOK, r.post("/model/v1/images/generations", hello).status)

	r.answerWith(websocket.Handler(func(c *websocket.Conn) { _, _ = io.Copy(c, c) }).ServeHTTP)
	address := "ws" + strings.TrimPrefix(r.url, "http") + "/service.name=voice,session.id=s/model/v1/realtime"
	socket, err := websocket.Dial(address, "", r.url)
	require.NoError(t, err)
	// It is left open, and must not hold up the shutdown.
	var echo string
	require.NoError(t, websocket.Message.Send(socket, "hello"))
	require.NoError(t, websocket.Message.Receive(socket, &echo))
	assert.Equal(t, "hello", echo)

	assert.Equal(t, map[gap]int64{unknownPath: 1, webSocket: 1}, r.unguarded())
	spots := r.engine.BlindSpots()
	require.Len(t, spots, 2)
	assert.Equal(t, "voice", spots[1].Service)
	assert.Contains(t, spots[1].Fix, "The proxy")
	assert.Empty(t, r.spans())

	r.block("s")
	assert.Equal(t, http.StatusForbidden, r.post("/model/v1/images/generations", hello, named).status)
	_, err = websocket.Dial(address, "", r.url)
	require.Error(t, err)
}

func TestACallThatAClientGuardsIsOnlyForwarded(t *testing.T) {
	r := newRig(t)
	r.block("s")
	r.answerWith(chatWire.saying(done, true))
	assert.Equal(t, http.StatusOK, r.post(chatPath, streaming, named, "X-RunGuard-Guarded: 1").status)
	assert.JSONEq(t, streaming, r.lastSeen().body)
	assert.Empty(t, r.lastSeen().Header.Get(guardedHeader))
	assert.Empty(t, r.spans())
	assert.Empty(t, r.unguarded())
}

func TestASignedRequestThatIsTurnedDownIsExplained(t *testing.T) {
	r := newRig(t)
	r.answerWith(failing(http.StatusForbidden))
	r.post("/model"+conversePath, hello, "Authorization: AWS4-HMAC-SHA256 Credential=one/x")
	assert.Equal(t, 1, r.logs.FilterMessageSnippet("signed for its host").Len())
}

// Mistral and Databricks have turned down stream_options.
func TestAProviderThatTurnsDownWhatWeAddGetsTheRequestAsItCame(t *testing.T) {
	r := newRig(t)
	r.answerWith(func(w http.ResponseWriter, request *http.Request) {
		if r.lastSeen().body != streaming {
			w.WriteHeader(http.StatusUnprocessableEntity)
			return
		}
		chatWire.saying(done, true)(w, request)
	})
	assert.Equal(t, http.StatusOK, r.post(chatPath, streaming).status)
	assert.Equal(t, 1, r.onlySession().ModelCalls)
	assert.Positive(t, r.onlySession().USD)

	r.answerWith(failing(http.StatusBadRequest))
	for body, sent := range map[string]int{streaming: 2, hello: 1} {
		r.seen = nil
		assert.Equal(t, http.StatusBadRequest, r.post(chatPath, body).status)
		assert.Len(t, r.seen, sent)
	}
}
