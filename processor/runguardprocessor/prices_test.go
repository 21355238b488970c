package runguardprocessor

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumertest"

	st "github.com/otel-runguard/runguard/internal/spantest"
)

func TestTheLogNamesAnOldTableAndEachGuessedModelOnce(t *testing.T) {
	table := filepath.Join(t.TempDir(), "table.json")
	require.NoError(t, os.WriteFile(table, []byte(`{"date":"2020-01-01","providers":[{"id":"acme"}],
		"models":[{"provider":"acme","id":"owl-1","names":["owl-1"],"prices":[{"rates":[2,8,0.2,2,2]}]}]}`), 0o600))
	r := newRig(t, map[string]any{"pricing": map[string]any{"table": table}})
	call := func(model string) st.Node { return st.Chat(10, 10).With("gen_ai.request.model", model) }
	r.send(r.pipeline(consumertest.NewNop()), st.NewApp("shop", time.Now()).Trace(st.Times(3, call("acme/owl-1"), call("acme/owl-2")))...)

	assert.Equal(t, 1, r.logs.FilterMessageSnippet("pricing.table is older").Len())
	guesses := r.logs.FilterMessageSnippet("has no price").All()
	require.Len(t, guesses, 1)
	assert.Equal(t, map[string]any{
		"model": "acme/owl-2", "priced_as": "owl-1", "entry": `"acme/owl-2": {input: 2, output: 8, cache_read: 0.2, cache_write: 2}`,
	}, guesses[0].ContextMap())
}
