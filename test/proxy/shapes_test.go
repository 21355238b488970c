package proxy

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
)

// format is one API's texts. A step takes a tool call's id, its arguments as an object and as a string, and its result.
type format struct {
	name, path, opening, step string
	// reply is the whole of one. The others are a stream's.
	reply, streamStart, word, streamEnd string
}

const (
	claudeMessage = `{"id":"msg_1","type":"message","role":"assistant","model":"claude-sonnet-4-5","usage":{"input_tokens":1000,"output_tokens":10},`
	geminiReply   = `{"responseId":"1","modelVersion":"gemini-2.5-pro","usageMetadata":{"promptTokenCount":1000,"candidatesTokenCount":10},` +
		`"candidates":[{"content":{"role":"model","parts":[{"text":"word "}]}`
	response = `{"id":"resp_1","model":"gpt-4o","status":"completed","usage":{"input_tokens":1000,"output_tokens":10},` +
		`"output":[{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Found it."}]}]}`
)

func event(data string) string { return "data: " + data + "\n\n" }

var chat = &format{
	name: "chat", path: chatPath, opening: `{"model":"gpt-4o","messages":[{"role":"user","content":"Find the bug."}`,
	step: `,{"role":"assistant","content":null,"tool_calls":[{"id":%[1]q,"type":"function","function":{"name":"read","arguments":%[3]s}}]}` +
		`,{"role":"tool","tool_call_id":%[1]q,"content":%[4]s}`,
	reply: chatReply, word: word, streamEnd: streamEnd,
}

var formats = []*format{chat, {
	name: "responses", path: "/v1/responses", opening: `{"model":"gpt-4o","input":[{"role":"user","content":"Find the bug."}`,
	step:  `,{"type":"function_call","call_id":%[1]q,"name":"read","arguments":%[3]s},{"type":"function_call_output","call_id":%[1]q,"output":%[4]s}`,
	reply: response, streamEnd: event(`{"type":"response.completed","response":` + response + `}`),
	word: event(`{"type":"response.output_text.delta","item_id":"msg_1","output_index":0,"content_index":0,"delta":"word ","sequence_number":7}`),
}, {
	name: "messages", path: "/v1/messages", opening: `{"model":"claude-sonnet-4-5","messages":[{"role":"user","content":"Find the bug."}`,
	step: `,{"role":"assistant","content":[{"type":"tool_use","id":%[1]q,"name":"read","input":%[2]s}]}` +
		`,{"role":"user","content":[{"type":"tool_result","tool_use_id":%[1]q,"content":[{"type":"text","text":%[4]s}]}]}`,
	reply:       claudeMessage + `"stop_reason":"end_turn","content":[{"type":"text","text":"Found it."}]}`,
	streamStart: event(`{"type":"message_start","message":` + claudeMessage + `"content":[]}}`),
	word:        event(`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"word "}}`),
	streamEnd:   event(`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":10}}`) + event(`{"type":"message_stop"}`),
}, {
	name: "gemini", path: "/v1beta/models/gemini-2.5-pro:generateContent", opening: `{"contents":[{"role":"user","parts":[{"text":"Find the bug."}]}`,
	step: `,{"role":"model","parts":[{"functionCall":{"id":%[1]q,"name":"read","args":%[2]s}}]}` +
		`,{"role":"user","parts":[{"functionResponse":{"id":%[1]q,"name":"read","response":{"output":%[4]s}}}]}`,
	reply: geminiReply + `,"finishReason":"STOP"}]}`, word: event(geminiReply + `}]}`), streamEnd: event(geminiReply + `,"finishReason":"STOP"}]}`),
}, {
	name: "converse", path: "/model/anthropic.claude-sonnet-4-5-20250929-v1:0/converse", opening: `{"messages":[{"role":"user","content":[{"text":"Find the bug."}]}`,
	step: `,{"role":"assistant","content":[{"toolUse":{"toolUseId":%[1]q,"name":"read","input":%[2]s}}]}` +
		`,{"role":"user","content":[{"toolResult":{"toolUseId":%[1]q,"content":[{"text":%[4]s}]}}]}`,
	reply: `{"output":{"message":{"role":"assistant","content":[{"text":"Found it."}]}},"stopReason":"end_turn","usage":{"inputTokens":1000,"outputTokens":10}}`,
}}

func quoted(text string) string {
	value, _ := json.Marshal(text)
	return string(value)
}

// These give a tool's result of about 2 KB, as a JSON string.
func sourceCode(name string) string {
	return quoted(strings.Repeat("\tif err := store.Put(ctx, \""+name+"\", value); err != nil {\n\t\treturn err\n\t}\n", 22))
}

func jsonRecords(name string) string {
	return quoted("[" + strings.Repeat(`{"sku": "`+name+`", "name": "Mug", "tags": ["red", "sale"], "price": 7.5}, `, 22) + "{}]")
}

func escapedJapanese(name string) string {
	return strconv.QuoteToASCII(strings.Repeat(name+"の返金は三十日以内に限ります。\n", 20))
}

var stepsMade int

// steps returns tool calls and their results, each unlike any before.
func (f *format) steps(count int, result func(name string) string) string {
	var text strings.Builder
	for range count {
		stepsMade++
		arguments := `{"path":"` + letters(stepsMade) + `.go"}`
		fmt.Fprintf(&text, f.step, fmt.Sprintf("call_%024d", stepsMade), arguments, quoted(arguments), result(letters(stepsMade)))
	}
	return text.String()
}

// load is what a row of a benchmark sends, and what the provider answers.
type load struct {
	*format
	// body gives each request in turn.
	body func() string
	// words is zero for a reply that is no stream.
	words int
}

// after has each request add a new step to the same history. members come after the messages.
func (f *format) after(history, members string) *load {
	return &load{format: f, body: func() string { return f.opening + history + f.steps(1, sourceCode) + "]" + members + "}" }}
}

func (f *format) streaming(history string, words int) *load {
	l := f.after(history, `,"stream":true`)
	l.words = words
	return l
}

// answering is a provider that answers at once, as the load of the moment says.
func answering(t testing.TB, current *atomic.Pointer[load]) *httptest.Server {
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		l := current.Load()
		if l.words == 0 {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, l.reply)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, l.streamStart)
		for range l.words {
			_, _ = io.WriteString(w, l.word)
			w.(http.Flusher).Flush()
		}
		_, _ = io.WriteString(w, l.streamEnd)
	}))
	t.Cleanup(provider.Close)
	return provider
}

// shape is a kind of load, and its usual size.
type shape struct {
	name  string
	usual int
	load  func(size int) *load
}

func shapes() []shape {
	all := []shape{
		{"messages-in-japanese", 200, func(n int) *load { return chat.after(chat.steps(n/2, escapedJapanese), "") }},
		{"KB-of-image", 400, func(n int) *load {
			image := `{"type":"image_url","image_url":{"url":"data:image/png;base64,` + strings.Repeat("iVBORw0KGg", n*100) + `"}}`
			return chat.after(`,{"role":"user","content":[`+image+`]}`, "")
		}},
		{"tool-definitions", 30, func(n int) *load {
			const field = `"path":{"type":"string","description":"Where the file is, from the project's root."},`
			tool := `{"type":"function","function":{"name":"read","parameters":{"type":"object","properties":{` + strings.Repeat(field, 8) + `"all":{}}}}}`
			return chat.after("", `,"tools":[`+strings.Repeat(tool+",", n-1)+tool+"]")
		}},
		{"KB-of-new-result", 40, func(n int) *load {
			result := func(name string) string { return `"` + strings.Repeat(strings.Trim(sourceCode(name), `"`), n/2) + `"` }
			return &load{format: chat, body: func() string { return chat.opening + chat.steps(1, result) + "]}" }}
		}},
	}
	for _, f := range formats {
		all = append(all, shape{"messages-of-json/" + f.name, 200, func(n int) *load { return f.after(f.steps(n/2, jsonRecords), "") }})
		if f.word != "" {
			all = append(all, shape{"chunks/" + f.name, 500, func(n int) *load { return f.streaming("", n) }})
		}
	}
	return all
}

// BenchmarkShapes times each shape at its usual size and at ten times that.
func BenchmarkShapes(b *testing.B) {
	var current atomic.Pointer[load]
	provider := answering(b, &current)
	c := start(b, "collector-config.yaml", "", provider, noBudget)
	ways := []way{{"direct", provider.URL, 0}, {"runguard", "http://" + c.Proxy + "/model", c.Pid}}
	for _, s := range shapes() {
		for _, scale := range []int{1, 10} {
			b.Run(fmt.Sprintf("%d-%s", s.usual*scale, s.name), func(b *testing.B) {
				current.Store(s.load(s.usual * scale))
				compare(b, ways, current.Load(), 10/scale+1)
			})
		}
	}
	// The history stays short, so that only the session grows.
	current.Store(chat.after("", ""))
	for _, calls := range []int{30, 300} {
		b.Run(fmt.Sprintf("%d-calls-in-a-session", calls), func(b *testing.B) {
			ways[1].url = fmt.Sprintf("http://%s/session.id=%d/model", c.Proxy, calls)
			compare(b, ways, current.Load(), calls/rounds)
		})
	}
	assert.NotRegexp(b, `unguarded_calls\{.*\} [1-9]`, c.Scrape())
}
