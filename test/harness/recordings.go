package harness

import (
	"bytes"
	"iter"
	"os"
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
