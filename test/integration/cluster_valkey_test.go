//go:build integration

package integration

import (
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/test/harness"
)

const clusterInstall = "micromamba create -p build/valkey -c conda-forge valkey-server, and add build/valkey/bin to PATH"

// clusterValkey is a real server, which keeps nothing on disk unless it is told to SAVE.
type clusterValkey struct {
	*harness.Process
	t         testing.TB
	address   string
	arguments []string
}

func clusterPort(t testing.TB, address string) string {
	_, port, err := net.SplitHostPort(address)
	require.NoError(t, err)
	return port
}

// startClusterValkey replaces PORT among the arguments.
func startClusterValkey(t testing.TB, arguments ...string) *clusterValkey {
	v := &clusterValkey{t: t, address: harness.FreeAddress(t)}
	for _, argument := range slices.Concat([]string{"--bind", "127.0.0.1", "--port", "PORT", "--save", "", "--dir", t.TempDir()}, arguments) {
		if argument == "PORT" {
			argument = clusterPort(t, v.address)
		}
		v.arguments = append(v.arguments, argument)
	}
	v.start()
	return v
}

func (v *clusterValkey) start() {
	v.Process = harness.Start(v.t, exec.Command(harness.Require(v.t, "valkey-server", clusterInstall), v.arguments...))
	v.AwaitListening(v.address)
}

func (v *clusterValkey) cli(arguments ...string) string {
	arguments = append([]string{"-h", "127.0.0.1", "-p", clusterPort(v.t, v.address)}, arguments...)
	output, err := exec.Command(harness.Require(v.t, "valkey-cli", clusterInstall), arguments...).CombinedOutput()
	require.NoError(v.t, err, string(output))
	return strings.TrimSpace(string(output))
}

func (v *clusterValkey) keys(pattern string) []string { return strings.Fields(v.cli("KEYS", pattern)) }

// startClusterOfValkeys returns three primaries, then their replicas if they have any.
func startClusterOfValkeys(t testing.TB, replicasEach int) (nodes []*clusterValkey) {
	create := []string{"--cluster", "create"}
	for range 3 * (1 + replicasEach) {
		node := startClusterValkey(t, "--cluster-enabled", "yes", "--cluster-port", clusterPort(t, harness.FreeAddress(t)),
			"--cluster-node-timeout", "3000", "--repl-diskless-sync-delay", "0")
		nodes, create = append(nodes, node), append(create, node.address)
	}
	nodes[0].cli(append(create, "--cluster-replicas", fmt.Sprint(replicasEach), "--cluster-yes")...)
	for i, node := range nodes {
		harness.Await(t, "the cluster", func() bool {
			return strings.Contains(node.cli("CLUSTER", "INFO"), "cluster_state:ok") &&
				(i < 3 || strings.Contains(node.cli("INFO", "replication"), "master_link_status:up"))
		})
	}
	return nodes
}
