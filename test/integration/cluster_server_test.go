//go:build integration

package integration

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/internal/spend"
	"github.com/otel-runguard/runguard/test/harness"
)

func TestClusterModeGivesOneCollectorsTripsAndSpend(t *testing.T) {
	nodes := startClusterOfValkeys(t, 0)
	acl, err := os.ReadFile(harness.Path("deploy", "cluster", "valkey.acl"))
	require.NoError(t, err)
	_, rules, _ := strings.Cut(string(acl), "user runguard")
	for _, node := range nodes {
		require.Equal(t, "OK", node.cli(append([]string{"ACL", "SETUSER", "runguard"}, strings.Fields(rules)...)...))
	}
	clusterDealRecordings(t, nodes[0], `extensions: {runguard_valkey: {username: runguard, password: CHANGE_ME}}`)
	for _, node := range nodes {
		assert.NotEmpty(t, node.keys("runguard:session/*"))
	}
}

func TestClusterModeSurvivesAFailover(t *testing.T) {
	nodes := startClusterOfValkeys(t, 1)
	f := startClusterFleet(t, 2, nodes[0],
		fmt.Sprintf(`extensions: {runguard_valkey: {endpoints: [%q, %q], timeout: 2s}}`, nodes[0].address, nodes[1].address))
	const sessions = 20
	spendInAll := func(i int) {
		for session := range sessions {
			f.spend(i, fmt.Sprint(session), 3)
		}
	}
	spendInAll(0)
	f.settle()
	nodes[0].Crash()
	spendInAll(1)

	for session := range sessions {
		f.awaitGates(fmt.Sprint(session), http.StatusForbidden)
	}
	f.settle()
	for session := range sessions {
		assert.Equal(t, "$6", f.cost(fmt.Sprint(session)))
	}
}

func TestClusterKeysExpire(t *testing.T) {
	server := startClusterValkey(t)
	f := startClusterFleet(t, 2, server, `
extensions: {runguard_valkey: {key_prefix: "staging:", database: 3}}
processors: {runguard: {session: {idle_timeout: 5s}}}`)
	keys := func(pattern string) []string { return strings.Fields(server.cli("-n", "3", "KEYS", pattern)) }
	f.collectors[0].Send(f.app.Trace(spantest.Agent("a", spantest.Tool("find", "", "")).Session("s")).Batch())
	f.spend(1, "s", 6)
	f.order(0, "blocked", "block")
	harness.Await(t, "the keys", func() bool { return len(keys("*")) == 10 })

	longest := map[string]time.Duration{}
	for _, key := range keys("*") {
		left, err := strconv.Atoi(server.cli("-n", "3", "PTTL", key))
		require.NoError(t, err)
		require.Positive(t, left, key)
		kind, _, _ := strings.Cut(key, "/")
		longest[kind] = max(longest[kind], (time.Duration(left) * time.Millisecond).Round(time.Hour))
	}
	// A day is kept from its start.
	for _, kind := range []string{"staging:runguard:day", "staging:runguard:watched"} {
		assert.InDelta(t, spend.KeptDays, longest[kind].Hours()/24, 1.1, kind)
		delete(longest, kind)
	}
	assert.Equal(t, map[string]time.Duration{
		"staging:runguard:session": time.Hour, "staging:runguard:tool": 24 * time.Hour, "staging:runguard:claim": 0,
		"staging:runguard:news": time.Hour, "staging:runguard:trip": 7 * 24 * time.Hour,
	}, longest)

	harness.Await(t, "the idle session to expire", func() bool { return len(keys("*:session/*"))+len(keys("*:claim/*")) == 1 })
	f.awaitGates("s", http.StatusOK)
	f.awaitGates("blocked", http.StatusForbidden)
	assert.Empty(t, server.keys("*"))
}

func TestClusterSurvivesAServerThatIsOutOfMemory(t *testing.T) {
	server := startClusterValkey(t)
	f := startClusterFleet(t, 2, server)
	server.cli("CONFIG", "SET", "maxmemory", "1")
	f.spend(0, "s", 6)
	f.spend(1, "s", 1)
	f.awaitLog("OOM")
	harness.Await(t, "the trip", func() bool { return len(f.collectors[0].Trips()) == 1 })

	server.cli("CONFIG", "SET", "maxmemory", "0")
	f.settle()
	assert.Equal(t, "$7", f.cost("s"))
	assert.Len(t, f.stop(), 1)
}

// startClusterSecureValkey takes only TLS, and only the user of deploy/cluster/valkey.acl.
func startClusterSecureValkey(t *testing.T) (server *clusterValkey, certificate string) {
	// The standard library's test certificate is for 127.0.0.1.
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	certificate, keyFile := filepath.Join(t.TempDir(), "certificate.pem"), filepath.Join(t.TempDir(), "key.pem")
	require.NoError(t, os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600))
	require.NoError(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	return startClusterValkey(t, "--port", "0", "--tls-port", "PORT", "--tls-cert-file", certificate, "--tls-key-file", keyFile,
		"--tls-auth-clients", "no", "--aclfile", harness.Path("deploy", "cluster", "valkey.acl")), certificate
}

func TestClusterShippedConfigWorksWithTLSAndAuth(t *testing.T) {
	server, certificate := startClusterSecureValkey(t)
	backend := harness.StartCollector(t, `service: {pipelines: {traces: {processors: []}}}`)
	f := &clusterFleet{t: t, app: spantest.NewApp("app", time.Now())}
	for range 2 {
		f.collectors = append(f.collectors, harness.StartCollectorWith(t, harness.CollectorOptions{
			Shipped: true, Token: shippedToken,
			Configs: []string{alertingShipped(t, "deploy/cluster/runguard.yaml"), fmt.Sprintf(`extensions: {runguard_valkey: {tls: {ca_file: %q}}}`, certificate)},
			Env:     []string{"POD_IP=127.0.0.1", "VALKEY_ENDPOINT=" + server.address, "VALKEY_PASSWORD=CHANGE_ME", "OTLP_BACKEND=http://" + backend.OTLP},
		}))
	}
	f.spend(0, "s", 3)
	f.spend(1, "s", 3)
	f.awaitGates("s", http.StatusForbidden)
	for _, c := range f.collectors {
		assert.Zero(t, clusterErrors(t, c))
		require.NoError(t, c.Stop())
	}
	require.NoError(t, backend.Stop())
	assert.Equal(t, []string{"budget/session block at 5 in s of app"}, clusterTrips(backend))
}

func TestClusterLogsWhyTheServerRefuses(t *testing.T) {
	server, certificate := startClusterSecureValkey(t)
	const password = "not-the-password"
	trusting := fmt.Sprintf("tls: {insecure: false, ca_file: %q}", certificate)
	for settings, cause := range map[string]string{
		trusting + ", username: runguard, password: " + password: "WRONGPASS",
		trusting:                 "NOAUTH",
		"tls: {insecure: false}": "unknown authority",
		"tls: {insecure: true}":  "without TLS",
	} {
		f := startClusterFleet(t, 1, server, "extensions: {runguard_valkey: {"+settings+"}}")
		assert.Regexp(t, "cannot share its state.*"+cause, f.collectors[0].Log())
		assert.NotContains(t, f.collectors[0].Log(), password)
		f.spend(0, "s", 6)
		// A collector takes signals only a moment after it says that it is ready.
		harness.Await(t, "the trip", func() bool { return len(f.collectors[0].Trips()) > 0 })
		assert.Len(t, f.stop(), 1)
	}
}
