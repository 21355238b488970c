package genai

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

func ordinarySpan() ptrace.Span {
	return spanOf(attrs{
		"http.request.method": "GET", "http.route": "/orders/{id}", "http.response.status_code": 200, "url.path": "/orders/7",
		"url.scheme": "https", "server.address": "shop.example", "server.port": 443, "client.address": "192.0.2.1",
		"network.protocol.version": "1.1", "user_agent.original": "curl", "thread.id": 7, "enduser.id": "u1",
	})
}

func chatWithHistory(size int) ptrace.Span {
	var messages []any
	for range size / 500 {
		messages = append(messages, says("user", strings.Repeat("word ", 40)), says("assistant", strings.Repeat("word ", 40)))
	}
	span := chatAfter(append(messages,
		message("assistant", asks("1", attrs{"q": "x"})), message("tool", answers("1", "three orders found")))...)
	span.Attributes().PutInt("gen_ai.usage.input_tokens", int64(size/4))
	span.Attributes().PutInt("gen_ai.usage.output_tokens", 20)
	return span
}

func benchmark(b *testing.B, spans ...recordedSpan) {
	b.ReportAllocs()
	var fact Fact
	for i := 0; b.Loop(); i++ {
		if i == len(spans) {
			i = 0
		}
		readInto(testReader, spans[i].span, spans[i].scope, &fact)
	}
}

func BenchmarkRead(b *testing.B) {
	const arguments = `{"query": "open orders", "limit": 20}`
	rows := "[" + strings.Repeat(`{"id":1042,"status":"shipped"},`, 66) + "{}]"
	log := strings.Repeat("collected 41 items in 0.52s\n", 73)
	for name, span := range map[string]ptrace.Span{
		"ordinary":         ordinarySpan(),
		"tool/2KB_json":    toolSpan(arguments, rows),
		"tool/2KB_text":    toolSpan(arguments, log),
		"tool/2KB_failure": failing(toolSpan(arguments, log), ""),
		"quoted/2KB":       chatAfterResult(rows),
	} {
		b.Run(name, func(b *testing.B) { benchmark(b, recordedSpan{span: span}) })
	}
	pydantic := scopeOf("pydantic-ai", "2.33.0")
	b.Run("history/2KB_result", func(b *testing.B) { benchmark(b, recordedSpan{chatAfterResult(rows), pydantic}) })
	for _, kb := range []int{4, 400} {
		b.Run(fmt.Sprintf("history/%dKB", kb), func(b *testing.B) { benchmark(b, recordedSpan{chatWithHistory(kb << 10), pydantic}) })
	}
	for _, kb := range []int{4, 400} {
		span := chatWithHistory(kb << 10)
		span.Attributes().PutStr("gen_ai.output.messages", encode([]any{says("assistant", strings.Repeat("Three open orders were found. ", 10))}))
		b.Run(fmt.Sprintf("reply/%dKB", kb), func(b *testing.B) { benchmark(b, recordedSpan{span, pydantic}) })
	}
	for name, pattern := range map[string]string{
		"pydantic-ai": "traces/pydantic-ai/*", "no_content": "traces/pydantic-ai/*_no_content", "healthy": "*/*/healthy",
	} {
		b.Run("recorded/"+name, func(b *testing.B) { benchmark(b, recorded(b, pattern)...) })
	}
}

func TestHealthySpansDoNotAllocate(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector empties pools at random")
	}
	spans := append(recorded(t, "*/*/healthy"), recorded(t, "traces/pydantic-ai/conversation_linear")...)
	spans = append(spans, recordedSpan{span: ordinarySpan()}, recordedSpan{span: toolSpan(attrs{"q": []any{1, 2.5}}, attrs{"ok": true})})
	var fact Fact
	for _, s := range spans {
		allocations := testing.AllocsPerRun(50, func() { readInto(testReader, s.span, s.scope, &fact) })
		if len(fact.Quoted)+len(fact.Asked) == 0 {
			assert.Zero(t, allocations, s.span.Name())
		}
	}
}
