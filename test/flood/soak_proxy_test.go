//go:build soak && linux

package flood

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/test/harness"
)

const proxyConfig = `
receivers:
  runguard_proxy:
    endpoint: "${env:PROXY}"
    gate: {endpoint: "http://${env:GATE}"}
    upstreams: {model: {endpoint: %q}}
service: {pipelines: {traces: {receivers: [otlp, runguard_proxy]}}}
`

// proxyLoad is a scripted provider and its callers, who tell it by a header how to answer.
type proxyLoad struct {
	config            string
	answered, refused atomic.Int64
}

func newProxyLoad(t *testing.T) *proxyLoad {
	load := &proxyLoad{}
	provider := httptest.NewServer(http.HandlerFunc(load.answer))
	t.Cleanup(provider.Close)
	load.config = fmt.Sprintf(proxyConfig, provider.URL)
	return load
}

func (l *proxyLoad) answer(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	start := fmt.Sprintf(`{"id":"chatcmpl-%d","model":"gpt-4o",`, l.answered.Add(1))
	const usage = `"usage":{"prompt_tokens":1000,"completion_tokens":10}}`
	switch script := r.Header.Get("Script"); script {
	case "plain":
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, start+`"choices":[{"finish_reason":"stop","message":{"role":"assistant","content":"Done."}}],`+usage)
	case "busy":
		http.Error(w, `{"error":{"message":"Slow down."}}`, http.StatusTooManyRequests)
	default:
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, "data: "+start+`"choices":[{"delta":{"content":"Done."}}]}`+"\n\n")
		w.(http.Flusher).Flush()
		if script == "hang up" {
			<-r.Context().Done()
			return
		}
		_, _ = io.WriteString(w, "data: "+start+`"choices":[],`+usage+"\n\ndata: [DONE]\n\n")
	}
}

// call makes one call of a conversation. Each has 20 calls and grows to 200 KB, and every third repeats a failing tool.
func (l *proxyLoad) call(t *testing.T, c *harness.Collector, round int) {
	conversation, turn := round/20, round%20
	script := []string{"plain", "stream", "plain", "stream", "busy", "stream", "hang up"}[round%7]
	body := bytes.NewBufferString(fmt.Sprintf(`{"model":"gpt-4o","stream":%v,"messages":[{"role":"user","content":"Task %d"}`, script != "plain", conversation))
	for step := range turn {
		name := string(rune('g' + step))
		result := strings.Repeat(name+"word ", 1700)
		if conversation%3 == 0 {
			name, result = "missing", "Error: no such file"
		}
		fmt.Fprintf(body, `,{"role":"assistant","tool_calls":[{"id":"call_%d_%d","type":"function","function":{"name":"read","arguments":"{\"path\":\"%s\"}"}}]}`+
			`,{"role":"tool","tool_call_id":"call_%[1]d_%[2]d","content":%[4]q}`, conversation, step, name, result)
	}
	body.WriteString("]}")
	request, err := http.NewRequest(http.MethodPost, "http://"+c.Proxy+"/service.name="+proxiedService+"/model/v1/chat/completions", body)
	require.NoError(t, err)
	request.Header = http.Header{"Content-Type": {"application/json"}, "Script": {script}}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()

	switch {
	case response.StatusCode == http.StatusForbidden:
		l.refused.Add(1)
		assert.Zero(t, conversation%3, "a healthy conversation was refused")
	case script == "busy":
		assert.Equal(t, http.StatusTooManyRequests, response.StatusCode)
	case script == "hang up":
		first, _ := bufio.NewReader(response.Body).ReadString('\n')
		assert.Contains(t, first, "Done.")
	default:
		reply, _ := io.ReadAll(response.Body)
		assert.Regexp(t, `(}}|\[DONE\]\n\n)$`, string(reply))
	}
}
