//go:build integration

package integration

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	st "github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/test/harness"
)

var replayMegabytes = flag.Int("replay-megabytes", 200, "how much input the test of replay's memory is given")

func TestReplayReadsWhatTheFileExporterWrites(t *testing.T) {
	t.Parallel()
	const recording = "traces/pydantic-ai/storm_outer_loop.jsonl"
	expected, err := replayCommand(t, "--format", "json", harness.Path("testdata", recording)).Output()
	require.NoError(t, err)
	require.Contains(t, string(expected), "tool_storm")

	for _, settings := range []string{
		"format: json", "format: proto", "compression: zstd", "format: proto, compression: zstd", "rotation: {max_megabytes: 1}",
	} {
		t.Run(settings, func(t *testing.T) {
			// The file also has the collector's own trip spans, which must change nothing.
			collector := harness.StartCollector(t, "exporters: {file: {"+settings+"}}")
			collector.Send(harness.Recording(t, recording)...)
			require.NoError(t, collector.Stop())
			got, err := replayCommand(t, "--format", "json", filepath.Dir(collector.Output)).CombinedOutput()
			require.NoError(t, err, "%s", got)
			assert.JSONEq(t, string(expected), string(got))
		})
	}
}

func TestReplayDrawsProgressOnATerminal(t *testing.T) {
	t.Parallel()
	command := exec.Command(harness.Require(t, "script", "apt-get install bsdutils"), "-qec", "bin/runguard replay testdata/traces", os.DevNull)
	command.Dir = harness.Path()
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Regexp(t, `(?s)Replaying +\d+% .*\r +\rReplayed \d+ sessions`, string(output), "the bar is drawn, and wiped before the tables")
}

// replayLoads gives the i'th trace of each kind of input. Small spans are the most work for their size.
var replayLoads = map[string]func(i int) st.Node{
	"a session for each call": func(i int) st.Node {
		return st.Agent("agent", st.Chat(100, 10)).Session(fmt.Sprint(i))
	},
	"every session trips": func(i int) st.Node {
		return st.Agent("agent", st.Times(5, st.Chat(100, 10), st.Tool("search", "{}", "same"))).Session(fmt.Sprint(i))
	},
	"one endless session": func(i int) st.Node {
		return st.Agent("agent", st.Chat(100, 10), st.Tool("page", fmt.Sprintf(`{"n": %d}`, i), "rows")).Session("only")
	},
	"sessions of many turns": func(i int) st.Node {
		return st.Agent("agent", st.Chat(100, 10), st.Each(3, func(call int) st.Node {
			return st.Tool("page", fmt.Sprintf(`{"n": %d, "call": %d}`, i, call), "rows")
		})).Session(fmt.Sprint(i / 12))
	},
	"long prompts": func(i int) st.Node {
		return st.Agent("agent", st.Chat(100, 10).Prompt(strings.Repeat("word ", 20_000))).Session(fmt.Sprint(i / 10))
	},
}

// replayWriteLoad returns how many model calls it wrote. Traces start a millisecond apart, so that little expires.
func replayWriteLoad(t *testing.T, path string, trace func(i int) st.Node) (calls int) {
	t.Helper()
	file, err := os.Create(path)
	require.NoError(t, err)
	w, app := bufio.NewWriter(file), st.NewApp("shop", replayStart)
	for i, size := 0, 0; size < *replayMegabytes*1e6; i++ {
		app.Now = replayStart.Add(time.Duration(i) * time.Millisecond)
		line, err := (&ptrace.JSONMarshaler{}).MarshalTraces(app.Trace(trace(i)).Batch())
		require.NoError(t, err)
		fmt.Fprintf(w, "%s\n", line)
		size, calls = size+len(line), calls+bytes.Count(line, []byte("gen_ai.request.model"))
	}
	require.NoError(t, errors.Join(w.Flush(), file.Close()))
	return calls
}

// replayMeasure stands between the test and the command, because Linux starts a child's peak memory at its parent's.
const replayMeasure = `
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print("measured", used.ru_maxrss * (1 if sys.platform == "darwin" else 1024), used.ru_utime + used.ru_stime)
`

func TestReplayMemoryStaysUnder300MB(t *testing.T) {
	for name, trace := range replayLoads {
		t.Run(name, func(t *testing.T) {
			folder := t.TempDir()
			calls := replayWriteLoad(t, filepath.Join(folder, "load.jsonl"), trace)
			replay := replayCommand(t, "load.jsonl", "--top", "1", "--html", "page.html")
			command := exec.Command(harness.Require(t, "python3", "apt-get install python3"), append([]string{"-c", replayMeasure}, replay.Args...)...)
			command.Dir = folder
			output, err := command.CombinedOutput()
			require.NoError(t, err, "%s", output)
			assert.Contains(t, string(output), ": "+humanize.Comma(int64(calls))+" model calls")

			var peak, seconds float64
			_, figures, _ := strings.Cut(string(output), "measured ")
			_, err = fmt.Sscan(figures, &peak, &seconds)
			require.NoError(t, err)
			t.Logf("%d MB, %d model calls: %.0f MB at most, %.0f s of CPU", *replayMegabytes, calls, peak/1e6, seconds)
			assert.Less(t, peak, 300e6)
		})
	}
}
