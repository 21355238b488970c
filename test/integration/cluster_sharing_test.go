//go:build integration

package integration

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/test/harness"
)

// clusterRecordings returns each recording's traces. Each gets services of its own, so that they can all play at once.
func clusterRecordings(t *testing.T) (recordings [][][]ptrace.Traces) {
	names, err := fs.Glob(os.DirFS(harness.Path("testdata")), "*/*/*.jsonl")
	require.NoError(t, err)
	require.NotEmpty(t, names)
	for _, name := range names {
		requests := harness.Recording(t, name)
		for _, request := range requests {
			for _, group := range request.ResourceSpans().All() {
				service, _ := group.Resource().Attributes().Get("service.name")
				group.Resource().Attributes().PutStr("service.name", name+":"+service.AsString())
			}
		}
		recordings = append(recordings, harness.ByTrace(requests))
	}
	return recordings
}

func clusterDealRecordings(t *testing.T, server *clusterValkey, configs ...string) {
	single, f := harness.StartCollector(t, harness.Listeners, clusterCooldown), startClusterFleet(t, 3, server, configs...)
	recordings := clusterRecordings(t)
	for step, dealt := 0, true; dealt; step++ {
		dealt = false
		for i, traces := range recordings {
			if step < len(traces) {
				single.Send(traces[step]...)
				f.collectors[(i+step)%3].Send(traces[step]...)
				dealt = true
			}
		}
		f.settle()
	}

	want := clusterSessions(t, single)
	require.GreaterOrEqual(t, len(want), len(recordings))
	assert.Equal(t, want, clusterSessions(t, f.collectors...))
	for _, c := range f.collectors {
		for id := range want {
			assert.Equal(t, clusterGate(t, single, id), clusterGate(t, c, id), id)
		}
		assert.Zero(t, clusterErrors(t, c))
	}
	require.NoError(t, single.Stop())
	trips := clusterTrips(single)
	require.NotEmpty(t, trips)
	assert.ElementsMatch(t, trips, f.stop())
	t.Logf("%d recordings, %d sessions, %d trips", len(recordings), len(want), len(trips))
}

func TestClusterGivesOneCollectorsTripsAndSpend(t *testing.T) {
	clusterDealRecordings(t, startClusterValkey(t))
}

func TestClusterGatesAllRefuseWithinASecond(t *testing.T) {
	f := startClusterFleet(t, 3, startClusterValkey(t))
	var want []string
	var slowest time.Duration
	for i := range 12 {
		// The slowest way: the collector that completes the evidence has never heard of the session.
		session := fmt.Sprint("s", i)
		f.spend(i%3, session, 3)
		f.spend((i+1)%3, session, 3)
		acknowledged := time.Now()
		f.awaitGates(session, http.StatusForbidden)
		slowest = max(slowest, time.Since(acknowledged))
		want = append(want, "budget/session block at 5 in "+session+" of app")
	}
	t.Log("the slowest took", slowest)
	assert.Less(t, slowest, time.Second)
	assert.ElementsMatch(t, want, f.stop())
}

func TestClusterOrdersReachAll(t *testing.T) {
	f := startClusterFleet(t, 3, startClusterValkey(t))
	f.spend(0, "s", 6)
	f.awaitGates("s", http.StatusForbidden)
	f.order(1, "s", "exempt")
	f.awaitGates("s", http.StatusOK)
	f.order(2, "s", "block")
	f.awaitGates("s", http.StatusForbidden)
	f.order(1, "s", "reset")
	f.awaitGates("s", http.StatusOK)

	f.spend(2, "s", 3)
	f.settle()
	assert.Equal(t, http.StatusOK, clusterGate(t, f.collectors[0], "s"), "the budget starts afresh")
	f.spend(0, "s", 3)
	f.awaitGates("s", http.StatusForbidden)
	f.order(0, "unseen", "block")
	assert.Len(t, f.stop(), 2)

	late := f.join()
	assert.Equal(t, http.StatusForbidden, clusterGate(t, late, "s"))
	assert.Equal(t, http.StatusForbidden, clusterGate(t, late, "unseen"), "a collector shares its last changes as it stops")
}

func TestClusterCountsThePythonClientsSpansOnce(t *testing.T) {
	python := harness.Require(t, harness.Path(".venv", "bin", "python"), "make .venv/.ready")
	single, f := harness.StartCollector(t, harness.Listeners), startClusterFleet(t, 3, startClusterValkey(t))
	chat := func(gate, exporter *harness.Collector) (session string) {
		command := exec.Command(python, "-c", "import runguard, examples.run; runguard.install(timeout=30); examples.run.main()", "healthy")
		command.Dir = harness.Path()
		command.Env = append(os.Environ(), "RUNGUARD_ENDPOINT=http://"+gate.Gate, "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+exporter.OTLP, "NO_PROXY=127.0.0.1")
		output, err := command.CombinedOutput()
		require.NoError(t, err, string(output))
		finished := regexp.MustCompile(`(healthy-\w+): finished`).FindSubmatch(output)
		require.NotNil(t, finished, string(output))
		return string(finished[1])
	}
	alone, apart, together := chat(single, single), chat(f.collectors[0], f.collectors[1]), chat(f.collectors[2], f.collectors[2])
	f.settle()

	want := clusterSessions(t, single)[alone]
	require.Positive(t, want.Cost)
	assert.Equal(t, map[string]clusterFigures{apart: want, together: want}, clusterSessions(t, f.collectors...))
	assert.Empty(t, f.stop())
	assert.NotEmpty(t, f.collectors[1].Exported(), "the app's own export did reach the other collector")
}

func TestClusterCarriesOnAKilledCollectorsSession(t *testing.T) {
	f := startClusterFleet(t, 3, startClusterValkey(t))
	f.spend(0, "s", 1)
	f.spend(0, "s", 2)
	f.settle()
	f.spend(0, "s", 0.5)
	f.collectors[0].Crash()

	f.spend(1, "s", 1)
	f.spend(2, "s", 1)
	f.awaitGates("s", http.StatusForbidden)
	f.settle()
	assert.Contains(t, []string{"$5", "$5.5"}, f.cost("s"), "only the unsynced moment may be lost")
	assert.Equal(t, []string{"budget/session block at 5 in s of app"}, f.stop())
}

func TestClusterDetectsAloneWithoutTheServerAndCatchesUp(t *testing.T) {
	for name, outage := range map[string]struct{ begin, end func(*clusterValkey) }{
		"back empty":         {func(v *clusterValkey) { v.Crash() }, (*clusterValkey).start},
		"back with its data": {func(v *clusterValkey) { v.cli("SAVE"); v.Crash() }, (*clusterValkey).start},
		"hung": {
			func(v *clusterValkey) { require.NoError(v.t, v.Signal(syscall.SIGSTOP)) },
			func(v *clusterValkey) { require.NoError(v.t, v.Signal(syscall.SIGCONT)) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := startClusterValkey(t)
			f := startClusterFleet(t, 2, server, `extensions: {runguard_valkey: {timeout: 2s}}`)
			f.spend(0, "slow", 1)
			f.spend(1, "slow", 1)
			f.settle()

			outage.begin(server)
			f.join()
			f.awaitLog("cannot share its state")
			for i, c := range f.collectors {
				f.spend(i, "slow", 1.25)
				f.spend(i, "fast", 5+float64(i))
				assert.Equal(t, http.StatusOK, clusterGate(t, c, "slow"))
				assert.Equal(t, http.StatusForbidden, clusterGate(t, c, "fast"))
				harness.Await(t, "the collector's own trip", func() bool { return len(c.Trips()) == 1 })
				assert.Positive(t, clusterErrors(t, c))
			}

			outage.end(server)
			f.awaitLog("sharing its state again")
			f.settle()
			f.awaitGates("slow", http.StatusForbidden)
			assert.Equal(t, []string{"$5.75", "$18"}, []string{f.cost("slow"), f.cost("fast")})
			const fast = "budget/session block at 5 in fast of app"
			assert.ElementsMatch(t, []string{
				fast, fast, fast, "budget/session block at 10 in fast of app", "budget/session block at 5 in slow of app",
			}, f.stop())
		})
	}
}

func TestClusterCollectorsWithStorageCountNothingTwice(t *testing.T) {
	f := startClusterFleet(t, 2, startClusterValkey(t), `
extensions: {file_storage: {directory: .}}
processors: {runguard: {storage: file_storage}}
service: {extensions: [file_storage, runguard_valkey]}`)
	requests := harness.Recording(t, "traces/pydantic-ai/polling.jsonl")
	f.collectors[0].Send(requests...)
	f.spend(1, "polling-1", 1)
	f.settle()
	want := clusterSessions(t, f.collectors...)

	require.NoError(t, f.collectors[0].Stop())
	f.collectors[0].Restart()
	f.collectors[0].Send(requests...)
	f.settle()
	assert.Equal(t, want, clusterSessions(t, f.collectors[0]))
	assert.Equal(t, want, clusterSessions(t, f.collectors[1]))
}

func TestClusterReloadsKeepSpendAndLeaveNoConnection(t *testing.T) {
	server := startClusterValkey(t)
	f := startClusterFleet(t, 1, server)
	c := f.collectors[0]
	for starts := 2; starts <= 4; starts++ {
		f.spend(0, "s", 1.5)
		require.NoError(t, c.Signal(syscall.SIGHUP))
		harness.Await(t, "the reload", func() bool { return strings.Count(c.Log(), "Everything is ready") == starts })
		http.DefaultClient.CloseIdleConnections()
	}
	f.spend(0, "s", 1.5)
	f.awaitGates("s", http.StatusForbidden)
	assert.Equal(t, "$6", f.cost("s"))
	assert.Contains(t, server.cli("INFO", "clients"), "connected_clients:2\r", "the collector and valkey-cli")
}
