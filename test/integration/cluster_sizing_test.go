//go:build integration

package integration

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	st "github.com/otel-runguard/runguard/internal/spantest"
)

// BenchmarkClusterSizing reads the server's own counters while sessions' turns go to the collectors in
// rotation. Each turn has two model calls and a tool call, and is shared before the session's next.
func BenchmarkClusterSizing(b *testing.B) {
	const sessions = 2000
	for _, size := range []struct{ collectors, turns int }{{3, 1}, {3, 10}, {3, 40}, {10, 10}} {
		b.Run(fmt.Sprintf("collectors=%d/turns=%d", size.collectors, size.turns), func(b *testing.B) {
			for b.Loop() {
				server := startClusterValkey(b)
				f := startClusterFleet(b, size.collectors, server)
				before := server.cli("INFO")
				for turn := range size.turns {
					f.collectors[turn%size.collectors].Send(f.app.Traces(sessions, func(i int) st.Node {
						lookUp := st.Tool("find", fmt.Sprintf(`{"order": %d}`, turn), "sent")
						return st.Agent("support", st.Chat(900, 40).AsksForTool(), lookUp, st.Chat(990, 80)).Session(fmt.Sprintf("%036d", i))
					}).Batch())
					f.settle()
				}
				after := server.cli("INFO")
				grown := func(names ...string) (sum float64) {
					for _, name := range names {
						sum += clusterInfo(b, after, name) - clusterInfo(b, before, name)
					}
					return sum
				}
				turns := float64(sessions * size.turns)
				b.ReportMetric(grown("total_commands_processed")/turns, "commands/turn")
				b.ReportMetric(grown("total_net_input_bytes", "total_net_output_bytes")/turns, "net-B/turn")
				b.ReportMetric(grown("used_cpu_sys", "used_cpu_user")*1e6/turns, "server-cpu-µs/turn")
				// Stopping frees the connections' buffers.
				require.Empty(b, f.stop())
				after = server.cli("INFO")
				b.ReportMetric(grown("used_memory_dataset")/sessions, "memory-B/session")
			}
		})
	}
}

func clusterInfo(t testing.TB, info, name string) float64 {
	line := regexp.MustCompile(`(?m)^` + name + `:([\d.]+)`).FindStringSubmatch(info)
	require.NotNil(t, line, name)
	value, err := strconv.ParseFloat(line[1], 64)
	require.NoError(t, err)
	return value
}
