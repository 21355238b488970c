package harness

import (
	"compress/gzip"
	"encoding/csv"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// Run is a recording in testdata/runs, with what its script did. The spans may show less.
type Run struct {
	// Name is such as langgraph/long_run.
	Name, Path, SessionID string
	// Detectors is empty for a healthy run. Patterns are those that a trip may name.
	Detectors, Patterns                              []string
	InputTokens, OutputTokens, ModelCalls, ToolCalls int64
	CostUSD                                          float64
}

// Runs returns the rows of testdata/runs/expected.tsv.
func Runs(t testing.TB) []Run {
	t.Helper()
	return RunsIn(t, "runs")
}

// RunsIn does the same for another folder of testdata.
func RunsIn(t testing.TB, folder string) (runs []Run) {
	t.Helper()
	file, err := os.Open(Path("testdata", folder, "expected.tsv"))
	require.NoError(t, err)
	defer file.Close()
	table := csv.NewReader(file)
	table.Comma = '\t'
	rows, err := table.ReadAll()
	require.NoError(t, err)
	number := func(text string) float64 {
		n, err := strconv.ParseFloat(text, 64)
		require.NoError(t, err)
		return n
	}
	for _, row := range rows[1:] {
		runs = append(runs, Run{
			Name: strings.TrimSuffix(row[0], ".jsonl.gz"), Path: Path("testdata", folder, row[0]), SessionID: row[1],
			Detectors:   slices.DeleteFunc(strings.Split(row[2], ","), func(d string) bool { return d == "none" }),
			Patterns:    strings.Split(row[3], "|"),
			InputTokens: int64(number(row[4])), OutputTokens: int64(number(row[5])),
			ModelCalls: int64(number(row[6])), ToolCalls: int64(number(row[7])), CostUSD: number(row[8]),
		})
	}
	return runs
}

// Requests returns the run's spans, one to a request.
func (r Run) Requests(t testing.TB) []ptrace.Traces {
	t.Helper()
	file, err := os.Open(r.Path)
	require.NoError(t, err)
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	require.NoError(t, err)
	text, err := io.ReadAll(unpacked)
	require.NoError(t, err)
	return parseLines(t, text)
}
