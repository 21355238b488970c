package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	st "github.com/otel-runguard/runguard/internal/spantest"
)

// pasted returns the arguments for a config that has this YAML under the processor.
func pasted(t *testing.T, yaml string) []string {
	path := filepath.Join(t.TempDir(), "config.yaml")
	text := "processors:\n  runguard:\n    " + strings.ReplaceAll(yaml, "\n", "\n    ")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return []string{"--config", path}
}

func TestEachRecordedTripsOverrideSparesIt(t *testing.T) {
	files, err := filepath.Glob("../../testdata/*/pydantic-ai/*.jsonl*")
	require.NoError(t, err)
	detectors := map[string]bool{}
	for _, file := range files {
		for _, trip := range replayJSON(t, "", file).Trips {
			detectors[trip.Detector] = true
			require.NotEmpty(t, trip.Override, file)
			for _, left := range replayJSON(t, "", append(pasted(t, trip.Override), file)...).Trips {
				assert.NotEqual(t, trip.Detector, left.Detector, "%s under %s", file, trip.Override)
			}
		}
	}
	assert.GreaterOrEqual(t, len(detectors), 5)
}

func storming(t *testing.T, service, tool string) string {
	run := st.Agent("agent", st.Times(30, st.Chat(1, 1).AsksForTool(), st.Tool(tool, "{}", "same"))).Session(service + tool)
	return jsonLines(t, st.NewApp(service, start).Trace(run)...)
}

func TestAnOverrideSparesOneToolOfOneService(t *testing.T) {
	for _, name := range []string{"search", "true", "007", "a.b/c d", `R&D "${env:X}": [#1]`, "検索\u202e"} {
		override := replayJSON(t, storming(t, name, name)).Trips[0].Override
		assert.Empty(t, replayJSON(t, storming(t, name, name), pasted(t, override)...).Trips, override)
		assert.NotEmpty(t, replayJSON(t, storming(t, name, "other"), pasted(t, override)...).Trips, override)
		assert.NotEmpty(t, replayJSON(t, storming(t, "other", name), pasted(t, override)...).Trips, override)

		_, shown, _ := strings.Cut(runReplay(storming(t, name, name)).stdout, "runguard processor:\n")
		shown, _, _ = strings.Cut(shown, "\n\n")
		assert.Empty(t, replayJSON(t, storming(t, name, name), pasted(t, shown)...).Trips, shown)
	}
}

func TestAToolThatNoKeyCanNameIsSparedWithItsService(t *testing.T) {
	override := replayJSON(t, storming(t, "shop", "db::query")).Trips[0].Override
	assert.Empty(t, replayJSON(t, storming(t, "shop", "db::query"), pasted(t, override)...).Trips, override)
}
