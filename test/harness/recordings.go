package harness

import (
	"bytes"
	"iter"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// Recording returns the requests of a file in testdata, such as traces/pydantic-ai/polling.jsonl.
func Recording(t testing.TB, name string) []ptrace.Traces {
	t.Helper()
	text, err := os.ReadFile(Path("testdata", name))
	require.NoError(t, err)
	return parseLines(t, text)
}

func parseLines(t testing.TB, text []byte) (requests []ptrace.Traces) {
	t.Helper()
	for line := range bytes.Lines(text) {
		request, err := (&ptrace.JSONUnmarshaler{}).UnmarshalTraces(line)
		require.NoError(t, err)
		requests = append(requests, request)
	}
	return requests
}

// Protobuf encodes a request.
func Protobuf(t testing.TB, request ptrace.Traces) []byte {
	t.Helper()
	body, err := (&ptrace.ProtoMarshaler{}).MarshalTraces(request)
	require.NoError(t, err)
	return body
}

// Spans yields every span with its resource.
func Spans(requests ...ptrace.Traces) iter.Seq2[pcommon.Resource, ptrace.Span] {
	return func(yield func(pcommon.Resource, ptrace.Span) bool) {
		for _, request := range requests {
			for _, group := range request.ResourceSpans().All() {
				for _, scoped := range group.ScopeSpans().All() {
					for _, span := range scoped.Spans().All() {
						if !yield(group.Resource(), span) {
							return
						}
					}
				}
			}
		}
	}
}

// ByTrace regroups a recording into its traces, in order of their first span. Each keeps its own requests apart.
func ByTrace(requests []ptrace.Traces) (traces [][]ptrace.Traces) {
	places := map[pcommon.TraceID]int{}
	for _, request := range requests {
		var ids []pcommon.TraceID
		for _, span := range Spans(request) {
			if !slices.Contains(ids, span.TraceID()) {
				ids = append(ids, span.TraceID())
			}
		}
		for _, id := range ids {
			if _, known := places[id]; !known {
				places[id], traces = len(traces), append(traces, nil)
			}
			part := ptrace.NewTraces()
			request.CopyTo(part)
			for _, group := range part.ResourceSpans().All() {
				for _, scoped := range group.ScopeSpans().All() {
					scoped.Spans().RemoveIf(func(span ptrace.Span) bool { return span.TraceID() != id })
				}
			}
			traces[places[id]] = append(traces[places[id]], part)
		}
	}
	return traces
}
