//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/test/harness"
)

// clusterCooldown keeps a slow machine from seeing a loop reported again.
const clusterCooldown = `processors: {runguard: {breaker: {cooldown: 1h}}}`

// clusterFleet is built collectors that share a server.
type clusterFleet struct {
	t          testing.TB
	configs    []string
	collectors []*harness.Collector
	app        *spantest.App
	barriers   int
}

func startClusterFleet(t testing.TB, size int, server *clusterValkey, configs ...string) *clusterFleet {
	f := &clusterFleet{t: t, app: spantest.NewApp("app", time.Now()), configs: append([]string{harness.Listeners, clusterCooldown, fmt.Sprintf(`
extensions: {runguard_valkey: {endpoints: [%q], tls: {insecure: true}, timeout: 10s}}
processors: {runguard: {shared_state: runguard_valkey}}
service: {extensions: [runguard_valkey]}`, server.address)}, configs...)}
	for range size {
		f.join()
	}
	return f
}

func (f *clusterFleet) join() *harness.Collector {
	c := harness.StartCollector(f.t, f.configs...)
	f.collectors = append(f.collectors, c)
	return c
}

// spend sends collector i one turn of a session.
func (f *clusterFleet) spend(i int, session string, usd float64) {
	f.collectors[i].Send(f.app.Trace(spantest.Agent("a", spantest.Chat(10, 10).Costing(usd)).Session(session)).Batch())
}

func (f *clusterFleet) order(i int, session, action string) {
	status, body := harness.Fetch(f.t, http.MethodPost, "http://"+f.collectors[i].Admin+"/v1/sessions/"+session+"/"+action,
		"application/json", []byte(`{"duration": "1h"}`))
	require.Equal(f.t, http.StatusOK, status, body)
}

func (f *clusterFleet) running() []*harness.Collector {
	return slices.DeleteFunc(slices.Clone(f.collectors), func(c *harness.Collector) bool { return c.Exited() })
}

func clusterGate(t testing.TB, c *harness.Collector, session string) int {
	status, _ := harness.Fetch(t, http.MethodGet, "http://"+c.Gate+"/v1/gate?session="+session, "", nil, c.Credential())
	return status
}

func (f *clusterFleet) awaitGates(session string, status int) {
	f.t.Helper()
	for _, c := range f.running() {
		harness.Await(f.t, fmt.Sprint("every gate to answer ", status, " for ", session), func() bool { return clusterGate(f.t, c, session) == status })
	}
}

// settle returns once all have heard of a block from each, twice over. What was
// sent before has then been shared, and so has any trip that the sharing led to.
func (f *clusterFleet) settle() {
	f.t.Helper()
	for range 2 {
		var barriers []string
		for i, c := range f.collectors {
			f.barriers++
			if !c.Exited() {
				barriers = append(barriers, fmt.Sprint("barrier-", f.barriers))
				f.order(i, barriers[len(barriers)-1], "block")
			}
		}
		for _, barrier := range barriers {
			f.awaitGates(barrier, http.StatusForbidden)
		}
	}
}

// stop ends the collectors, and returns all of their trips in words.
func (f *clusterFleet) stop() (trips []string) {
	for _, c := range f.running() {
		require.NoError(f.t, c.Stop())
	}
	return clusterTrips(f.collectors...)
}

func clusterTrips(collectors ...*harness.Collector) (trips []string) {
	for _, c := range collectors {
		for _, trip := range c.Trips() {
			trips = append(trips, fmt.Sprintf("%s/%s %s at %v in %v of %s", trip["runguard.detector"], trip["runguard.pattern"],
				trip["runguard.action"], trip["runguard.threshold"], trip["runguard.session.id"], trip["service.name"]))
		}
	}
	return trips
}

type clusterFigures struct {
	Breaker      string  `json:"breaker_state"`
	Cost         float64 `json:"total_cost_usd"`
	Turns        int     `json:"turns"`
	ModelCalls   int     `json:"model_calls"`
	ToolCalls    int     `json:"tool_calls"`
	InputTokens  int     `json:"input_tokens"`
	OutputTokens int     `json:"output_tokens"`
}

// clusterSessions returns the sessions that have used something, and requires that those who hold one agree on it.
func clusterSessions(t testing.TB, collectors ...*harness.Collector) map[string]clusterFigures {
	t.Helper()
	all := map[string]clusterFigures{}
	for _, c := range collectors {
		var page struct {
			Sessions []struct {
				ID string
				clusterFigures
			}
			Total int
		}
		_, body := harness.Fetch(t, http.MethodGet, "http://"+c.Admin+"/v1/sessions?limit=1000", "", nil)
		require.NoError(t, json.Unmarshal([]byte(body), &page), body)
		require.Len(t, page.Sessions, page.Total)
		for _, s := range page.Sessions {
			if other, held := all[s.ID]; held {
				require.Equal(t, other, s.clusterFigures, s.ID)
			} else if s.clusterFigures != (clusterFigures{Breaker: s.Breaker}) {
				all[s.ID] = s.clusterFigures
			}
		}
	}
	return all
}

func (f *clusterFleet) cost(session string) string {
	f.t.Helper()
	return fmt.Sprint("$", clusterSessions(f.t, f.running()...)[session].Cost)
}

func clusterErrors(t testing.TB, c *harness.Collector) int {
	series := regexp.MustCompile(`(?m)^otelcol_processor_runguard_state_errors\{.*store="shared_state".*\} (\d+)$`).FindStringSubmatch(c.Scrape())
	require.NotNil(t, series)
	count, err := strconv.Atoi(series[1])
	require.NoError(t, err)
	return count
}

func (f *clusterFleet) awaitLog(text string) {
	f.t.Helper()
	for _, c := range f.running() {
		harness.Await(f.t, "a log line with "+text, func() bool { return strings.Contains(c.Log(), text) })
	}
}
