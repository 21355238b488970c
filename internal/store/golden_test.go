package store

import (
	"encoding/hex"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	st "github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/internal/store/wire"
)

var update = flag.Bool("update", false, "write this format version's golden file anew")

// everyField is the golden file's name for a record that has all fields set, and so makes no sense to the engine.
const everyField = "every-field"

var currentGolden = fmt.Sprintf("testdata/format%d.golden", formatVersion)

func story() (before, after st.Spans) { return st.Story(epoch) }

func beginStory(t testing.TB) *collector {
	c := newCollector(t, nil)
	before, _ := story()
	c.observe(before...)
	c.Block("", "blocked", time.Hour)
	c.trips = nil
	return c
}

func readGolden(t testing.TB, path string) map[string][]byte {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	values := map[string][]byte{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		values[name], err = hex.DecodeString(value)
		require.NoError(t, err)
	}
	return values
}

func writeGolden(t *testing.T) {
	c := beginStory(t)
	c.save()
	c.disk.values[everyField] = encode(st.Filled[wire.Record]())
	var text strings.Builder
	for _, name := range c.disk.names("") {
		fmt.Fprintf(&text, "%s %x\n", name, c.disk.values[name])
	}
	require.NoError(t, os.WriteFile(currentGolden, []byte(text.String()), 0o600))
}

func TestEveryGoldenFileOpensAndCarriesOn(t *testing.T) {
	if *update {
		writeGolden(t)
	}
	paths, err := filepath.Glob("testdata/format*.golden")
	require.NoError(t, err)
	require.Contains(t, paths, currentGolden)
	for _, path := range paths {
		steady, opened := beginStory(t), newCollector(t, nil)
		opened.disk.values = readGolden(t, path)
		delete(opened.disk.values, everyField)
		require.NoError(t, opened.start())
		require.NoError(t, opened.loaded.Damage)
		assert.Equal(t, figuresOf(steady.Guard), figuresOf(opened.Guard))

		before, after := story()
		steady.observe(after...)
		opened.observe(slices.Concat(before, after)...)
		assert.Equal(t, figuresOf(steady.Guard), figuresOf(opened.Guard))
		assert.Equal(t, findings(steady.trips), findings(opened.trips))
		var detectors []string
		for _, trip := range opened.trips {
			detectors = append(detectors, string(trip.Detector))
		}
		assert.Equal(t, []string{"tool_storm", "recursion", "validation_cascade", "budget", "cost_drift", "tool_storm", "tool_outage"}, detectors)
	}
}

func TestNoStoredFieldIsDropped(t *testing.T) {
	for name, sealed := range readGolden(t, currentGolden) {
		var record wire.Record
		require.NoError(t, decode(sealed, &record))
		assert.Equal(t, leaves(t, sealed), leaves(t, encode(&record)), name)
	}
}

func TestTheGoldenFileHasEveryField(t *testing.T) {
	missing := leaves(t, encode(st.Filled[wire.Record]()))
	for path := range leaves(t, readGolden(t, currentGolden)[everyField]) {
		delete(missing, path)
	}
	assert.Empty(t, missing, "after adding a field, run: make update-golden-state")
}

// leaves reads a record with no knowledge of our types, into its values by path of field numbers.
func leaves(t testing.TB, sealed []byte) map[string]any {
	var tree any
	require.NoError(t, decode(sealed, &tree))
	found := map[string]any{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[any]any:
			for field, item := range value {
				require.IsType(t, uint64(0), field, "%s/%v needs a cbor field number", path, field)
				walk(fmt.Sprint(path, "/", field), item)
			}
		case []any:
			for i, item := range value {
				walk(fmt.Sprintf("%s[%d]", path, i), item)
			}
		default:
			found[path] = value
		}
	}
	walk("", tree)
	return found
}

func TestAFieldFromALaterReleaseIsSkipped(t *testing.T) {
	c := newCollector(t, nil)
	c.Block("", "blocked", time.Hour)
	c.save()
	name := c.disk.names("session/")[0]
	var fields map[int]any
	require.NoError(t, decode(c.disk.values[name], &fields))
	fields[99] = "to come"
	c.disk.values[name] = encode(fields)

	c.restart()
	assert.Contains(t, figuresOf(c.Guard), "blocked")
}
