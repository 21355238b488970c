//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	st "github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/test/harness"
)

// release is an earlier one, by its commit. The first had neither period budgets nor a history of trips.
type release struct {
	commit     string
	hasBudgets bool
}

var releases = []release{{"95386a7", false}, {"a444a37", true}}

func (r release) start(t *testing.T, configs []string) *harness.Collector {
	binary := "otelcol-runguard-" + r.commit
	if _, err := os.Stat(harness.Path("bin", binary)); err != nil {
		t.Skip("make test-upgrade builds the earlier releases from the repository's history")
	}
	return harness.StartCollectorWith(t, harness.CollectorOptions{Binary: binary, Configs: configs})
}

func (r release) withBudget(configs ...string) []string {
	if !r.hasBudgets {
		return configs
	}
	return append(configs, fmt.Sprintf(`processors: {runguard: {budgets: [{name: teams, by: [team], period: day, limit_usd: 10, timezone: %q}]}}`,
		harness.NoonZone(time.Now())))
}

// upgradeList returns some fields of each item of an admin list.
func upgradeList(t *testing.T, c *harness.Collector, name string, fields ...string) (items []string) {
	_, body := harness.Fetch(t, http.MethodGet, "http://"+c.Admin+"/v1/"+name, "", nil)
	var page map[string]json.RawMessage
	var list []map[string]any
	require.NoError(t, json.Unmarshal([]byte(body), &page), body)
	require.NoError(t, json.Unmarshal(page[name], &list), body)
	for _, item := range list {
		var values []any
		for _, field := range fields {
			values = append(values, item[field])
		}
		items = append(items, fmt.Sprint(values))
	}
	return items
}

func TestUpgradeCarriesOnFromWhatAnEarlierReleaseSaved(t *testing.T) {
	for _, r := range releases {
		t.Run(r.commit, func(t *testing.T) {
			start := time.Now().Add(-3 * time.Minute)
			before, after := st.Story(start)
			// The run is open at the upgrade, and one of its two calls has been forgiven.
			call := func(usd float64) st.Node { return st.Chat(1, 1).Costing(usd).Conversation("helper") }
			open := st.NewApp("team", start).Trace(st.Agent("a", call(4), call(3)).Session("caller").With("team", "red"))
			// This call is forgiven, and a gateway's span for it comes after the upgrade.
			twice := st.NewApp("twice", start).Trace(st.Chat(1, 1).Costing(4).Session("reset").Over(st.Chat(1, 1).Costing(4)))
			twice.At(1).Attributes().PutStr("team", "blue")
			playBefore := func(c *harness.Collector) {
				f := &clusterFleet{t: t, collectors: []*harness.Collector{c}}
				c.Send(slices.Concat(before, open[:1], twice[1:])...)
				f.order(0, "blocked", "block")
				f.order(0, "helper", "reset")
				f.order(0, "reset", "reset")
				c.Send(open[1])
			}
			plain := r.withBudget(harness.Listeners, clusterCooldown)
			saving := append(slices.Clip(plain), fmt.Sprintf(`
extensions: {file_storage: {directory: %q}}
processors: {runguard: {storage: file_storage}}
service: {extensions: [file_storage]}`, t.TempDir()))
			old := r.start(t, saving)
			playBefore(old)
			saved, history := clusterSessions(t, old), []string(nil)
			if r.hasBudgets {
				history = upgradeList(t, old, "trips", "session_id", "reason")
				require.NotEmpty(t, history)
			}
			require.NoError(t, old.Stop())

			upgraded, steady := harness.StartCollector(t, saving...), harness.StartCollector(t, plain...)
			assert.Equal(t, saved, clusterSessions(t, upgraded))
			assert.Equal(t, history, upgradeList(t, upgraded, "trips", "session_id", "reason"))
			assert.Equal(t, http.StatusForbidden, clusterGate(t, upgraded, "blocked"))
			playBefore(steady)
			for _, c := range []*harness.Collector{upgraded, steady} {
				c.Send(slices.Concat(before, after, open, twice)...)
			}
			assert.Equal(t, clusterSessions(t, steady), clusterSessions(t, upgraded))
			assert.Equal(t, http.StatusOK, clusterGate(t, upgraded, "reset"))
			if r.hasBudgets {
				assert.Subset(t, upgradeList(t, upgraded, "sessions", "id", "cost_usd", "total_cost_usd"), []string{"[caller 3 7]", "[reset 0 4]"})
				assert.Subset(t, upgradeList(t, upgraded, "budgets", "key", "spent_usd"), []string{"[red 7]", "[blue 4]"})
				assert.Equal(t, upgradeList(t, steady, "budgets", "key", "spent_usd"), upgradeList(t, upgraded, "budgets", "key", "spent_usd"))
			}
			require.NoError(t, upgraded.Stop())
			require.NoError(t, steady.Stop())
			assert.NotContains(t, upgraded.Log(), "damaged")
			assert.Len(t, upgraded.Trips(), 7)
			assert.ElementsMatch(t, clusterTrips(steady), clusterTrips(old, upgraded))
		})
	}
}

func TestUpgradeCarriesOnFromWhatAnEarlierReleaseShared(t *testing.T) {
	for _, r := range releases {
		t.Run(r.commit, func(t *testing.T) {
			f := startClusterFleet(t, 0, startClusterValkey(t), r.withBudget()...)
			old := r.start(t, f.configs)
			f.collectors, f.app.Resource = append(f.collectors, old), map[string]any{"team": "red"}
			f.spend(0, "spent", 6)
			f.spend(0, "halfway", 3)
			f.app.Resource = nil
			failing := st.Agent("a", st.Chat(1, 1).AsksForTool(), st.Tool("pay", `{"card": 1}`, "").Failing("declined")).Session("retrying")
			old.Send(f.app.Trace(failing, failing, failing)...)
			f.spend(0, "reset", 6)
			f.order(0, "reset", "reset")
			f.order(0, "blocked", "block")
			// The last release can stay for a rolling upgrade.
			if r != releases[len(releases)-1] {
				require.NoError(t, old.Stop())
			}

			upgraded := f.join()
			f.awaitGates("spent", http.StatusForbidden)
			f.awaitGates("blocked", http.StatusForbidden)
			upgraded.Send(f.app.Trace(failing)...)
			f.awaitGates("retrying", http.StatusForbidden)
			f.spend(1, "reset", 1)
			f.app.Resource = map[string]any{"team": "red"}
			f.spend(1, "halfway", 3)
			f.awaitGates("halfway", http.StatusForbidden)
			f.settle()
			assert.Subset(t, upgradeList(t, upgraded, "sessions", "id", "cost_usd", "total_cost_usd"), []string{"[halfway 6 6]", "[reset 1 7]"})
			if r.hasBudgets {
				assert.Contains(t, upgradeList(t, upgraded, "budgets", "key", "spent_usd"), "[red 12]")
				assert.Subset(t, upgradeList(t, upgraded, "trips", "session_id", "detector"), []string{"[spent budget]", "[reset budget]"})
			}
			for _, c := range f.running() {
				assert.Zero(t, clusterErrors(t, c))
			}
		})
	}
}
