package genai

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

type recordedSpan struct {
	span  ptrace.Span
	scope Scope
}

// recorded loads the spans of the files under testdata that match a pattern.
func recorded(tb testing.TB, pattern string) (spans []recordedSpan) {
	tb.Helper()
	for _, file := range recordings(tb, pattern) {
		data, err := os.ReadFile(filepath.Join(testdata, file+".jsonl"))
		require.NoError(tb, err)
		for line := range bytes.Lines(data) {
			traces, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(line)
			require.NoError(tb, err)
			// A write to a read-only span panics.
			traces.MarkReadOnly()
			for _, resource := range traces.ResourceSpans().All() {
				for _, scope := range resource.ScopeSpans().All() {
					for _, span := range scope.Spans().All() {
						spans = append(spans, recordedSpan{span, testReader.Scope(scope.Scope()).WithVolatileKeys(volatileKeys)})
					}
				}
			}
		}
	}
	return spans
}

const testdata = "../../testdata/"

func recordings(tb testing.TB, pattern string) []string {
	tb.Helper()
	files, err := filepath.Glob(testdata + pattern + ".jsonl")
	require.NoError(tb, err)
	require.NotEmpty(tb, files, pattern)
	for i, file := range files {
		files[i] = strings.TrimSuffix(strings.TrimPrefix(filepath.ToSlash(file), testdata), ".jsonl")
	}
	return files
}

func factsOf(spans []recordedSpan) []Fact {
	facts := make([]Fact, len(spans))
	for i, s := range spans {
		readInto(testReader, s.span, s.scope, &facts[i])
	}
	return facts
}

// callsOf returns the calls on tool spans, or without any, those in messages.
func callsOf(facts []Fact) (calls []Tool) {
	var quoted []Tool
	for _, f := range facts {
		if f.Kind == ToolCall {
			calls = append(calls, f.Tool)
		}
		quoted = append(quoted, f.Quoted...)
	}
	if calls == nil {
		return quoted
	}
	return calls
}

// failuresOf lists each failure's fields, with one seen twice in a row listed once.
func failuresOf(facts []Fact) (failures []string) {
	for _, f := range facts {
		if f.Invalid != nil {
			failures = append(failures, strings.Join(f.Invalid.Fields, ","))
		}
	}
	return slices.Compact(failures)
}

// eachRecording runs a test on each matching file whose spans can show tool calls.
func eachRecording(t *testing.T, pattern string, test func(*testing.T, []Fact)) {
	for _, file := range recordings(t, pattern) {
		if !strings.HasPrefix(file, "traces/openai-otel/") {
			t.Run(file, func(t *testing.T) { test(t, factsOf(recorded(t, file))) })
		}
	}
}

func TestEveryLayoutNamesTheSameFields(t *testing.T) {
	eachRecording(t, "traces/*/cascade", func(t *testing.T, facts []Fact) {
		assert.Equal(t, []string{"metrics.latency_p99", "metrics.error_rate", "status", "service"}, failuresOf(facts))
	})
	eachRecording(t, "recorded/*/cascade", func(t *testing.T, facts []Fact) {
		want := []string{"amount", "nights", "traveller.staff_number", "approved"}
		// Pydantic AI makes the fields of a lone parameter the tool's own.
		if !strings.Contains(t.Name(), "pydantic-ai") {
			for i := range want {
				want[i] = "expense." + want[i]
			}
		}
		assert.Equal(t, want, failuresOf(facts))
	})
}

func TestOutputFailuresAreReadOnce(t *testing.T) {
	eachRecording(t, "recorded/*/cascade*_output", func(t *testing.T, facts []Fact) {
		assert.Len(t, failuresOf(facts), 4)
	})
	assert.Equal(t, []string{"metrics.latency_p99", "metrics.error_rate", "metrics.throughput"},
		failuresOf(factsOf(recorded(t, "traces/pydantic-ai/cascade_retries_exhausted"))))
}

func TestRepeatedCallsHaveOneKey(t *testing.T) {
	for pattern, want := range map[string]struct {
		calls  int
		failed bool
	}{
		"*/*/storm":                   {5, true},
		"recorded/*/mcp_storm":        {5, true},
		"recorded/*/storm_in_one_run": {5, false},
		"recorded/*/mcp":              {3, false},
	} {
		eachRecording(t, pattern, func(t *testing.T, facts []Fact) {
			calls := callsOf(facts)
			require.Len(t, calls, want.calls)
			assert.NotZero(t, calls[0].Arguments)
			assert.NotZero(t, calls[0].Outcome)
			assert.Equal(t, want.failed, calls[0].Failed)
			for _, call := range calls {
				call.ID = calls[0].ID
				assert.Equal(t, calls[0], call)
			}
		})
	}
}

func TestPollsDifferOnlyInOutcome(t *testing.T) {
	eachRecording(t, "traces/*/polling", func(t *testing.T, facts []Fact) {
		calls, outcomes := callsOf(facts), map[Digest]bool{}
		require.NotEmpty(t, calls)
		for _, call := range calls {
			assert.Equal(t, calls[0].Arguments, call.Arguments)
			outcomes[call.Outcome] = true
		}
		assert.Len(t, outcomes, len(calls))
	})
}

func TestCallsWithoutContentHaveNoArguments(t *testing.T) {
	eachRecording(t, "*/*/*_no_content", func(t *testing.T, facts []Fact) {
		for _, call := range callsOf(facts) {
			assert.Zero(t, call.Arguments)
		}
	})
}

func TestHealthyConversations(t *testing.T) {
	eachRecording(t, "*/*/healthy", func(t *testing.T, facts []Fact) {
		prompts, asked := map[Digest]bool{}, 0
		for _, f := range facts {
			assert.False(t, f.Failed || f.Tool.Failed || f.Remote || f.Invalid != nil)
			if f.Kind == ModelCall {
				assert.Contains(t, f.Model, "gpt-4o")
				assert.Positive(t, f.Usage.Input)
				prompts[f.Prompt] = true
			}
			if f.AskedForTools {
				asked++
			}
		}
		delete(prompts, 0)
		assert.Len(t, prompts, 3)
		assert.Equal(t, 3, asked)
		assert.Len(t, callsOf(facts), 3)
	})
}

func TestOnlyAgentsAreRuns(t *testing.T) {
	for pattern, want := range map[string]int{"recorded/*/recursion": 5, "recorded/*/handoffs": 5, "recorded/*/fanout": 5, "traces/[lmv]*/recursion": 6} {
		eachRecording(t, pattern, func(t *testing.T, facts []Fact) {
			runs := slices.DeleteFunc(facts, func(f Fact) bool { return f.Kind != Run })
			assert.Len(t, runs, want)
			for _, run := range runs {
				assert.NotEmpty(t, run.Agent)
			}
		})
	}
}

func TestLangGraphReportsDepthBeforeRunsEnd(t *testing.T) {
	for _, file := range []string{"traces/langchain-openinference/recursion", "recorded/langgraph/recursion"} {
		calls := slices.DeleteFunc(factsOf(recorded(t, file)), func(f Fact) bool { return f.Kind != ModelCall })
		for i, call := range calls[:5] {
			assert.Equal(t, i+1, call.Depth, file)
		}
	}
}

func TestRecordingsAreWellFormedAndNeedNoScope(t *testing.T) {
	for _, file := range recordings(t, "*/*/*") {
		for _, s := range recorded(t, file) {
			var scoped, unscoped Fact
			readInto(testReader, s.span, s.scope, &scoped)
			readInto(testReader, s.span, testReader.Scope(pcommon.NewInstrumentationScope()).WithVolatileKeys(volatileKeys), &unscoped)
			require.False(t, scoped.Malformed, file)
			if scoped.Kind == ModelCall || scoped.Kind == ToolCall {
				require.Equal(t,
					[]any{scoped.Kind, scoped.Session, scoped.Usage, scoped.Tool, scoped.Prompt},
					[]any{unscoped.Kind, unscoped.Session, unscoped.Usage, unscoped.Tool, unscoped.Prompt}, file)
			}
		}
	}
}
