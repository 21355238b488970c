//go:build soak && linux

package flood

import (
	"crypto/subtle"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"golang.org/x/sys/unix"

	"github.com/otel-runguard/runguard/test/harness"
)

var mixedFor = flag.Duration("mixed", 10*time.Minute, "how long the mixed load lasts")

// memoryCap is enforced by the kernel: a collector that asks for more dies.
const memoryCap = 2 << 30

// There is no queue, so a span has reached the backend when its request is answered.
const soakConfig = `
receivers: {otlp: {protocols: {http: {max_request_body_size: 100000000}}}}
exporters: {otlp_http: {endpoint: %q, compression: none, sending_queue: {enabled: false}}}
service: {pipelines: {traces: {exporters: [otlp_http]}}}
`

// startCapped starts the built collector with RunGuard's default limits, in front of a backend that counts.
func startCapped(t *testing.T, configs ...string) (*harness.Collector, *tally) {
	received := &tally{}
	backend := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		traces, err := (&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(body)
		assert.NoError(t, err)
		assert.NoError(t, received.ConsumeTraces(r.Context(), traces))
	}))
	t.Cleanup(backend.Close)
	c := harness.StartCollector(t, append(configs, fmt.Sprintf(soakConfig, backend.URL))...)
	require.NoError(t, unix.Prlimit(c.Pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: memoryCap, Max: memoryCap}, nil))
	return c, received
}

// megabytes returns a figure of the process's memory, by the kernel's name for it.
func megabytes(t *testing.T, c *harness.Collector, name string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.Pid))
	require.NoError(t, err)
	return numberIn(t, string(status), name+`:\s+(\d+) kB`) / 1024
}

func cpuSeconds(t *testing.T, c *harness.Collector) float64 {
	return numberIn(t, c.Scrape(), `(?m)^otelcol_process_cpu_seconds\S* (\S+)`)
}

func numberIn(t *testing.T, text, pattern string) float64 {
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	require.NotNil(t, match, pattern)
	number, err := strconv.ParseFloat(match[1], 64)
	require.NoError(t, err)
	return number
}

func TestSoakFloods(t *testing.T) {
	for _, f := range floods {
		t.Run(f.name, func(t *testing.T) {
			c, received := startCapped(t)
			idle, sent := cpuSeconds(t, c), 0
			var cpu, peak []float64
			for _, upTo := range []int{f.full / 10, f.full / 2, f.full} {
				for request := range f.requests(sent, upTo) {
					c.Send(request)
				}
				sent, cpu, peak = upTo, append(cpu, cpuSeconds(t, c)-idle), append(peak, megabytes(t, c, "VmHWM"))
			}
			t.Logf("%d spans. After a tenth, half and all: %.2f CPU seconds, %.0f MB at the peak", f.full, cpu, peak)
			require.NoError(t, c.Stop())
			assert.EqualValues(t, f.full, received.spans.Load())
			assert.NotContains(t, c.Log(), "report this bug")
		})
	}
}

func TestSoakMixedLoad(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "1200MiB")
	proxied := newProxyLoad(t)
	c, received := startCapped(t, harness.Listeners, proxied.config, `
extensions: {file_storage: {directory: .}}
processors: {runguard: {storage: file_storage}}
service: {extensions: [file_storage]}`)
	paths, err := filepath.Glob(harness.Path("testdata", "*", "*", "*.jsonl"))
	require.NoError(t, err)
	var recordings [][]ptrace.Traces
	for _, path := range paths {
		name, err := filepath.Rel(harness.Path("testdata"), path)
		require.NoError(t, err)
		recordings = append(recordings, harness.Recording(t, name))
	}

	var sent tally
	var senders sync.WaitGroup
	send := func(request ptrace.Traces) {
		c.Send(request)
		assert.NoError(t, sent.ConsumeTraces(t.Context(), request))
	}
	end := time.Now().Add(*mixedFor)
	repeat := func(step func(round int)) {
		senders.Go(func() {
			for round := 0; time.Now().Before(end); round++ {
				step(round)
			}
		})
	}
	rng := rand.New(rand.NewPCG(1, 2))
	repeat(func(round int) {
		request := withFreshIDs(recordings[round%len(recordings)], rng)
		send(request)
		if round%10 == 0 {
			send(request)
			status, _ := harness.Fetch(t, http.MethodGet, fmt.Sprintf("http://%s/v1/gate?session=session-%d", c.Gate, round), "", nil)
			assert.Contains(t, []int{http.StatusOK, http.StatusForbidden}, status)
		}
	})
	repeat(func(round int) {
		f := floods[round%len(floods)]
		for request := range f.requests(round*f.perRequest, (round+1)*f.perRequest) {
			send(request)
		}
	})
	c.AwaitListening(c.Proxy)
	repeat(func(round int) { proxied.call(t, c, round) })
	for minute := time.Tick(time.Minute); time.Until(end) > 0; {
		<-minute
		status, _ := harness.Fetch(t, http.MethodGet, "http://"+c.Admin+"/v1/sessions", "", nil)
		assert.Equal(t, http.StatusOK, status)
		t.Logf("%d spans in, %.0f MB at the peak, now %.0f MB of its own and %.0f MB of mapped files",
			sent.spans.Load(), megabytes(t, c, "VmHWM"), megabytes(t, c, "RssAnon"), megabytes(t, c, "RssFile"))
	}
	senders.Wait()
	dropped := numberIn(t, c.Scrape(), `(?m)^otelcol_processor_runguard_trips_dropped\S* (\S+)`)
	assert.NotRegexp(t, `unguarded_calls\{.*\} [1-9]`, c.Scrape())
	require.NoError(t, c.Stop())
	t.Logf("%d spans in and %d calls through the proxy, which refused %d more. %d spans out, with %d trips and %.0f dropped",
		sent.spans.Load(), proxied.answered.Load(), proxied.refused.Load(), received.spans.Load(), received.trips.Load(), dropped)
	assert.Equal(t, sent.spans.Load(), received.spans.Load())
	assert.Equal(t, proxied.answered.Load(), received.proxiedCalls.Load())
	assert.Positive(t, proxied.refused.Load())
	assert.NotContains(t, c.Log(), "report this bug")
}

// withFreshIDs returns a recording as one request, in traces and sessions of its own.
func withFreshIDs(recording []ptrace.Traces, rng *rand.Rand) ptrace.Traces {
	request, salt := ptrace.NewTraces(), spanID(rng.Int())
	for _, recorded := range recording {
		for _, group := range recorded.ResourceSpans().All() {
			copied := request.ResourceSpans().AppendEmpty()
			group.CopyTo(copied)
			copied.Resource().Attributes().PutStr("runguard.session.id", salt.String())
		}
	}
	for _, s := range harness.Spans(request) {
		id := s.TraceID()
		subtle.XORBytes(id[:], id[:], salt[:])
		s.SetTraceID(id)
	}
	return request
}
