package api

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/otel-runguard/runguard/internal/query"
	"github.com/otel-runguard/runguard/test/harness"
)

const intakeRoom = 1 << 20

func padded(size int) string { return "{}" + strings.Repeat(" ", size) }

func TestStalledPostsMakeWayForOthers(t *testing.T) {
	r := newRig(t)
	r.gate.PostedBytes = intakeRoom
	gate, read := r.gate.Handler(), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		request.Body = &stalling{request.Body, intakeRoom, read}
		gate.ServeHTTP(w, request)
	}))
	defer server.Close()
	post := func(size int) int {
		return r.do(gate, http.MethodPost, "/v1/gate", padded(size), "Content-Type: "+jsonType).status
	}
	assert.Equal(t, http.StatusOK, post(3*intakeRoom), "alone")

	stalled, err := net.Dial("tcp", server.Listener.Addr().String())
	require.NoError(t, err)
	defer stalled.Close()
	fmt.Fprintf(stalled, "POST /v1/gate HTTP/1.1\r\nHost: gate\r\nContent-Length: %d\r\n\r\n%s", 2*intakeRoom, padded(intakeRoom-2))
	<-read
	assert.Equal(t, http.StatusOK, post(2*usualPost))
	answer, err := http.ReadResponse(bufio.NewReader(stalled), nil)
	require.NoError(t, err)
	defer answer.Body.Close()
	assert.Equal(t, http.StatusServiceUnavailable, answer.StatusCode)
}

// stalling closes a channel when it is asked for more than the bytes that were sent.
type stalling struct {
	io.ReadCloser
	left int
	read chan struct{}
}

func (s *stalling) Read(into []byte) (int, error) {
	if s.left == 0 {
		close(s.read)
	}
	n, err := s.ReadCloser.Read(into)
	s.left -= n
	return n, err
}

func TestPostsThatAreBeingJudgedKeepTheirRoomAndUsualOnesPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, judged := newRig(t), make(chan struct{})
		r.gate.PostedBytes, r.gate.Answered = intakeRoom, func(query.Decision) {}
		r.gate.Observe = func(_ context.Context, traces ptrace.Traces) {
			if traces.SpanCount() > 0 {
				<-judged
			}
		}
		gate := r.gate.Handler()
		post := func(body string) int {
			return r.do(gate, http.MethodPost, "/v1/gate", body, "Content-Type: "+jsonType).status
		}
		// These are few bytes, and fill the room only once they are decoded.
		go post(jsonSpans(strings.Repeat("{},", 25_000) + "{}"))
		synctest.Wait()
		assert.Equal(t, []int{http.StatusServiceUnavailable, http.StatusOK}, []int{post(padded(2 * usualPost)), post(padded(1000))})
		close(judged)
		synctest.Wait()
		assert.Equal(t, http.StatusOK, post(padded(2*usualPost)))
	})
}

func jsonSpans(spans string) string {
	return `{"resourceSpans": [{"scopeSpans": [{"spans": [` + spans + `]}]}]}`
}

// inFields wraps a protobuf message in fields of these numbers, outermost first.
func inFields(message string, numbers ...protowire.Number) string {
	for _, number := range slices.Backward(numbers) {
		message = string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), message))
	}
	return message
}

func TestAPostOfTooManyThingsIsRefusedBeforeItIsDecoded(t *testing.T) {
	flood := func(n int, path ...protowire.Number) string {
		last := len(path) - 1
		return inFields(strings.Repeat(inFields("", path[last]), n), path[:last]...)
	}
	r := newRig(t)
	for name, post := range map[string]struct{ contentType, body string }{
		"spans":                   {protobufType, flood(maxPostedSpans+1, 1, 2, 2)},
		"spans in the old field":  {protobufType, flood(maxPostedSpans+1, 1, 1000, 2)},
		"resources":               {protobufType, flood(maxPostedItems+1, 1)},
		"an entity's keys":        {protobufType, flood(maxPostedItems, 1, 1, 3, 3)},
		"events":                  {protobufType, flood(maxPostedItems, 1, 2, 2, 11)},
		"a link's array's values": {protobufType, flood(maxPostedItems, 1, 2, 2, 13, 4, 2, 5, 1)},
		"JSON spans":              {jsonType, jsonSpans(strings.Repeat("null,", maxPostedSpans) + "{}")},
		"JSON links":              {jsonType, jsonSpans(`{"links": [` + strings.Repeat("{},", maxPostedItems) + `{}]}`)},
	} {
		answer := r.do(r.gate.Handler(), http.MethodPost, "/v1/gate", post.body, "Content-Type: "+post.contentType)
		assert.Equal(t, http.StatusRequestEntityTooLarge, answer.status, name)
		assert.Contains(t, answer.message(), "at most 50000 spans", name)
	}
	deep := jsonSpans(`{"attributes": [{"value": ` + strings.Repeat(`{"arrayValue": {"values": [`, 10_000))
	assert.Contains(t, r.do(r.gate.Handler(), http.MethodPost, "/v1/gate", deep, "Content-Type: "+jsonType).message(), "nested too deep")
	assert.Empty(t, r.decisions)
}

func TestBothFormatsOfARealExportCountAlike(t *testing.T) {
	for _, export := range harness.Recording(t, "traces/pydantic-ai/storm_in_one_run.jsonl") {
		text, err := (&ptrace.JSONMarshaler{}).MarshalTraces(export)
		require.NoError(t, err)
		var ofJSON, ofProtobuf census
		require.NoError(t, ofJSON.countJSON(text))
		require.NoError(t, ofProtobuf.countProtobuf(harness.Protobuf(t, export)))
		assert.Equal(t, export.SpanCount(), ofProtobuf.spans)
		assert.Equal(t, ofProtobuf, ofJSON)
	}
}

func TestAProxysCallerIsJudgedWhateverItsPath(t *testing.T) {
	r := newRig(t)
	r.play(storm("s"))
	for _, path := range []string{"//v1/messages", "/v1//chat/completions", "/../hooks/claude-code"} {
		recorder := httptest.NewRecorder()
		r.gate.Handler().ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, "/v1/gate"+path+"?session=s", nil))
		assert.Equal(t, http.StatusForbidden, recorder.Code, path)
	}
}
