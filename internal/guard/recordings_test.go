package guard

import (
	"bytes"
	"encoding/csv"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
)

type recording struct {
	name, path, sessionID string
	detectors, patterns   []string
	totals                pricing.Totals
}

func recordings(t testing.TB) (all []recording) {
	for _, folder := range []string{"traces", "recorded"} {
		folder = filepath.Join("..", "..", "testdata", folder)
		text, err := os.ReadFile(filepath.Join(folder, "expected.tsv"))
		require.NoError(t, err)
		reader := csv.NewReader(bytes.NewReader(text))
		reader.Comma = '\t'
		rows, err := reader.ReadAll()
		require.NoError(t, err)
		number := func(text string) int64 {
			n, err := strconv.ParseInt(text, 10, 64)
			require.NoError(t, err)
			return n
		}
		for _, row := range rows[1:] {
			all = append(all, recording{
				name: row[0], path: filepath.Join(folder, row[0]), sessionID: row[1],
				detectors: slices.DeleteFunc(strings.Split(row[2], ","), func(d string) bool { return d == "none" }),
				patterns:  strings.Split(row[3], "|"),
				totals:    pricing.Totals{InputTokens: number(row[4]), OutputTokens: number(row[5]), ModelCalls: number(row[6])},
			})
		}
	}
	return all
}

func (r recording) requests(t testing.TB) (requests []ptrace.Traces) {
	text, err := os.ReadFile(r.path)
	require.NoError(t, err)
	for line := range bytes.Lines(text) {
		request, err := (&ptrace.JSONUnmarshaler{}).UnmarshalTraces(line)
		require.NoError(t, err)
		requests = append(requests, request)
	}
	return requests
}

func joined(requests []ptrace.Traces) ptrace.Traces {
	all := ptrace.NewTraces()
	for _, request := range requests {
		for _, group := range request.ResourceSpans().All() {
			group.CopyTo(all.ResourceSpans().AppendEmpty())
		}
	}
	return all
}

func shuffled[T any](rng *rand.Rand, items []T) []T {
	items = slices.Clone(items)
	rng.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

func totalsOf(g *Guard) (sum pricing.Totals) {
	for s := range g.Sessions() {
		sum.Add(s.Totals)
	}
	return sum
}

func (r recording) assertTotals(t *testing.T, got pricing.Totals) {
	got.Cost, got.Guessed, got.CachedTokens, got.ToolCalls = 0, 0, 0, 0
	assert.Equal(t, r.totals, got)
}

func (r recording) assertTrips(t *testing.T, trips []Trip) {
	var detectors, kinds []string
	for _, trip := range trips {
		assert.Contains(t, r.patterns, trip.Pattern, trip.Reason)
		kind := string(trip.Detector)
		if trip.Detector == detect.Recursion {
			kind += trip.Pattern
		}
		assert.NotContains(t, kinds, kind, "tripped twice: %s", trip.Reason)
		kinds = append(kinds, kind)
		if !slices.Contains(detectors, string(trip.Detector)) {
			detectors = append(detectors, string(trip.Detector))
		}
	}
	assert.ElementsMatch(t, r.detectors, detectors)
}

func TestRecordings(t *testing.T) {
	for _, r := range recordings(t) {
		t.Run(r.name, func(t *testing.T) {
			requests := r.requests(t)
			var inThrees, twice []ptrace.Traces
			for chunk := range slices.Chunk(requests, 3) {
				inThrees = append(inThrees, joined(chunk))
			}
			for _, request := range requests {
				twice = append(twice, request, request)
			}
			for name, batches := range map[string][]ptrace.Traces{
				"streamed": requests, "resent": twice, "batched": inThrees,
				"shuffled": {joined(shuffled(rand.New(rand.NewPCG(1, 2)), requests))},
			} {
				t.Run(name, func(t *testing.T) {
					w := newWorld(t, nil)
					trips := w.observe(batches...)
					r.assertTrips(t, trips)
					r.assertTotals(t, totalsOf(w.guard))
					if r.sessionID == "-" {
						return
					}
					_, known := w.guard.Session("", r.sessionID)
					assert.True(t, known, "no session %s", r.sessionID)
					for _, trip := range trips {
						if name == "shuffled" {
							assert.Equal(t, r.sessionID, trip.Session.ID)
						}
					}
				})
			}
		})
	}
}

func TestRecordedTotalsDoNotDependOnArrival(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, r := range recordings(t) {
		t.Run(r.name, func(t *testing.T) {
			requests := r.requests(t)
			inOrder := newWorld(t, nil)
			inOrder.observe(requests...)
			for range 3 {
				w := newWorld(t, nil)
				w.observe(shuffled(rng, slices.Concat(requests, requests[:len(requests)/2]))...)
				assert.Equal(t, inOrder.figures(), w.figures())
			}
		})
	}
}
