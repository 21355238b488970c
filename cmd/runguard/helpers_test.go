package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	st "github.com/otel-runguard/runguard/internal/spantest"
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

type outcome struct {
	status         status
	stdout, stderr string
}

func runReplay(stdin string, arguments ...string) outcome {
	var stdout, stderr strings.Builder
	code := run(append([]string{"replay"}, arguments...), strings.NewReader(stdin), &stdout, &stderr)
	return outcome{code, stdout.String(), stderr.String()}
}

type output struct {
	Summary struct {
		Cost     float64 `json:"cost_usd"`
		Unjudged float64 `json:"unjudged_usd"`
	}
	Sessions []struct {
		ID           string
		InputTokens  int     `json:"input_tokens"`
		OutputTokens int     `json:"output_tokens"`
		ModelCalls   int     `json:"model_calls"`
		Cost         float64 `json:"cost_usd"`
	}
	Trips []struct {
		Detector, Pattern, Action, Tool, Override string
		SessionID                                 string `json:"session_id"`
		Threshold                                 float64
	}
}

func replayJSON(t *testing.T, stdin string, arguments ...string) (found output) {
	t.Helper()
	got := runReplay(stdin, append(arguments, "--format", "json")...)
	require.Equal(t, statusOK, got.status, got.stderr)
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &found))
	return found
}

func jsonLines(t *testing.T, requests ...ptrace.Traces) string {
	t.Helper()
	var text []byte
	for _, request := range requests {
		line, err := (&ptrace.JSONMarshaler{}).MarshalTraces(request)
		require.NoError(t, err)
		text = append(append(text, line...), '\n')
	}
	return string(text)
}

// looping is a session of the service shop that repeats a call, at a cent a round.
func looping(t *testing.T, rounds int) string {
	t.Helper()
	return jsonLines(t, st.NewApp("shop", start).Trace(
		st.Agent("agent", st.Times(rounds, st.Chat(100, 10).Quoting("search", "{}", "nothing").AsksForTool().Costing(0.01), st.Tool("search", `{"q": "private"}`, "private"))).Session("s1"),
	)...)
}

// inFolderWith moves the test to a new folder that has these files.
func inFolderWith(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	}
}
