// Package flood gives RunGuard more, and worse, input than it can keep.
package flood

import (
	"encoding/binary"
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// flood is one kind of input. Item i of it is one span.
type flood struct {
	name string
	// full is the size that the soak sends, and small the one that the quick tests do.
	full, small int
	perRequest  int
	// shows is a label value that RunGuard's metrics must have after it, if any.
	shows string
	// shape changes span i, which starts as a model call in a trace and session of its own.
	shape func(s span, i int)
}

type span struct {
	ptrace.Span
	resource pcommon.Map
}

func (s span) set(key, value string) { s.Attributes().PutStr(key, value) }

func (s span) inOneTrace(parent int) {
	s.SetTraceID(pcommon.TraceID{1})
	s.SetParentSpanID(spanID(parent))
	s.set("session.id", "one")
}

func (s span) asTool(name, arguments, result string) {
	s.set("gen_ai.operation.name", "execute_tool")
	s.set("gen_ai.tool.name", name)
	s.set("gen_ai.tool.call.arguments", arguments)
	s.set("gen_ai.tool.call.result", result)
}

// everywhere puts a text in each place that RunGuard parses or keeps.
func (s span) everywhere(i int, text string) {
	switch i % 4 {
	case 0:
		s.set("gen_ai.input.messages", text)
	case 1:
		s.asTool("tool", text, text)
		s.Status().SetCode(ptrace.StatusCodeError)
	case 2:
		s.set("session.id", text+strconv.Itoa(i))
		s.set("gen_ai.request.model", text)
	default:
		s.asTool(text, "{}", "ok")
		s.resource.PutStr("service.name", text)
	}
}

func spanID(i int) (id pcommon.SpanID) {
	binary.BigEndian.PutUint64(id[:], uint64(i)+1)
	return id
}

var (
	huge  = strings.Repeat("lorem ipsum 1234", 1<<20)
	deep  = strings.Repeat(`[{"a":`, 50_000) + "1" + strings.Repeat("}]", 50_000)
	start = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
)

var floods = []flood{
	{"distinct sessions", 5_000_000, 30_000, 1000, "max_sessions", func(span, int) {}},
	{"spans in one trace", 1_000_000, 120_000, 1000, "trace_size", func(s span, i int) {
		s.inOneTrace(-2)
		if i%2 == 1 {
			s.asTool("read", strconv.Itoa(i), "ok")
		}
	}},
	{"turns in one session", 100_000, 30_000, 1000, "max_traces", func(s span, _ int) { s.set("session.id", "one") }},
	{"a parent chain, deepest first", 100_000, 90_000, 1000, "trace_size", func(s span, i int) {
		s.inOneTrace(i + 1)
		s.set("gen_ai.operation.name", "invoke_agent")
	}},
	{"a parent chain, root first", 100_000, 30_000, 1000, "trace_size", func(s span, i int) {
		s.inOneTrace(i - 1)
		s.set("gen_ai.operation.name", "invoke_agent")
	}},
	{"sessions in one trace", 1_000_000, 30_000, 1000, "trace_size", func(s span, i int) {
		s.inOneTrace(-2 - i)
		s.set("session.id", strconv.Itoa(i))
	}},
	{"spans that are their own ancestors", 1_000_000, 30_000, 1000, "invalid", func(s span, i int) {
		size := 1 + i/60%5
		first := i - i%size
		s.inOneTrace(first + (i+1)%size)
	}},
	{"empty ids", 1_000_000, 30_000, 1000, "invalid", func(s span, i int) {
		switch i % 3 {
		case 0:
			s.SetTraceID(pcommon.TraceID{})
		case 1:
			s.SetSpanID(pcommon.SpanID{})
		default:
			s.set("session.id", "")
		}
	}},
	{"16 MB attributes", 400, 16, 1, "text_bytes", func(s span, i int) { s.everywhere(i, huge) }},
	{"JSON nested 100,000 deep", 10_000, 400, 4, "text_bytes", func(s span, i int) { s.everywhere(i, deep) }},
	{"invalid UTF-8", 1_000_000, 120_000, 1000, "max_sessions", func(s span, i int) { s.everywhere(i, "\xff\xc0[\"\xed\xa0\x80"+strconv.Itoa(i)) }},
	{"times that are zero, reversed or years off", 1_000_000, 180_000, 1000, "invalid", func(s span, i int) {
		const decade = pcommon.Timestamp(10 * 365 * 24 * time.Hour)
		now := s.StartTimestamp()
		times := [...]pcommon.Timestamp{0, 1, now, now - decade, now + decade, math.MaxInt64, math.MaxUint64}
		s.SetStartTimestamp(times[i%len(times)])
		s.SetEndTimestamp(times[i/len(times)%len(times)])
		s.set("session.id", strconv.Itoa(i/100))
		if i%3 == 0 {
			s.asTool("read", strconv.Itoa(i), "Error: "+strconv.Itoa(i%2))
		}
	}},
	{"distinct tools and services", 1_000_000, 90_000, 1000, "max_memory_mib", func(s span, i int) {
		s.asTool(fmt.Sprint("tool", i), "{}", "ok")
		s.resource.PutStr("service.name", fmt.Sprint("service", i/10))
	}},
	{"a large resource for each span", 1_000_000, 30_000, 500, "max_spans", func(s span, i int) {
		s.SetTraceID(traceID(i / 50))
		s.resource.PutStr("process.command_line", strconv.Itoa(i)+huge[:7000])
	}},
	{"a trip for each span", 1_000_000, 30_000, 1000, "budget", func(s span, _ int) { s.Attributes().PutDouble("gen_ai.usage.cost", 6) }},
}

func traceID(i int) (id pcommon.TraceID) {
	binary.BigEndian.PutUint64(id[8:], uint64(i)+1)
	return id
}

// requests yields items from to to of the flood.
func (f flood) requests(from, to int) iter.Seq[ptrace.Traces] {
	return func(yield func(ptrace.Traces) bool) {
		for ; from < to; from += f.perRequest {
			request := ptrace.NewTraces()
			for i := from; i < min(to, from+f.perRequest); i++ {
				f.shape(modelCall(request, i), i)
			}
			if !yield(request) {
				return
			}
		}
	}
}

func modelCall(request ptrace.Traces, i int) span {
	group := request.ResourceSpans().AppendEmpty()
	s := span{group.ScopeSpans().AppendEmpty().Spans().AppendEmpty(), group.Resource().Attributes()}
	s.resource.PutStr("service.name", "flood")
	s.SetTraceID(traceID(i))
	s.SetSpanID(spanID(i))
	s.SetStartTimestamp(pcommon.NewTimestampFromTime(start.Add(time.Duration(i) * time.Millisecond)))
	s.SetEndTimestamp(s.StartTimestamp() + 1000)
	s.set("gen_ai.operation.name", "chat")
	s.set("gen_ai.request.model", "gpt-4o-mini")
	s.set("session.id", fmt.Sprint("session-", i))
	s.Attributes().PutInt("gen_ai.usage.input_tokens", 10)
	return s
}
