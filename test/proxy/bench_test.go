package proxy

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/test/harness"
)

const (
	rounds   = 10
	key      = "sk-0123456789abcdef0123456789abcdef"
	noBudget = `processors: {runguard: {detectors: {budget: {session_usd: 1000000}}}}`
)

// letters spells a number so that it passes for a new word, and not for an id.
func letters(n int) string {
	return strings.Map(func(digit rune) rune { return 'g' + digit - '0' }, strconv.Itoa(n))
}

// way is one way to the provider.
type way struct {
	name, url string
	// pid is zero for the direct one.
	pid int
}

func throughNginx(b *testing.B, provider *httptest.Server) way {
	folder, address := b.TempDir(), harness.FreeAddress(b)
	config := fmt.Sprintf(`daemon off; master_process off; pid pid; events {}
		http {
			access_log off; client_body_buffer_size 1m; client_body_temp_path body; proxy_temp_path proxy;
			upstream provider { server %s; keepalive 8; }
			server { listen %s; location / { proxy_pass http://provider; proxy_http_version 1.1; proxy_set_header Connection ""; proxy_buffering off; } }
		}`, provider.Listener.Addr(), address)
	require.NoError(b, os.WriteFile(filepath.Join(folder, "nginx.conf"), []byte(config), 0o600))
	nginx := harness.Start(b, exec.Command(harness.Require(b, "nginx", "apt-get install nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"))
	nginx.AwaitListening(address)
	return way{"nginx", "http://" + address, nginx.Pid}
}

// throughLiteLLM has no guardrail, callback or database.
func throughLiteLLM(b *testing.B, provider *httptest.Server) way {
	folder, address := b.TempDir(), harness.FreeAddress(b)
	config := fmt.Sprintf(`model_list: [{model_name: gpt-4o, litellm_params: {model: openai/gpt-4o, api_key: unused, api_base: "%s/v1"}}]`, provider.URL)
	require.NoError(b, os.WriteFile(filepath.Join(folder, "config.yaml"), []byte(config), 0o600))
	host, port, _ := net.SplitHostPort(address)
	program := harness.Require(b, harness.Path("build/recorder/litellm/bin/litellm"), "make bench-proxy")
	command := exec.Command(program, "--config", "config.yaml", "--host", host, "--port", port, "--telemetry", "False")
	command.Dir, command.Env = folder, []string{"HOME=" + folder, "LITELLM_LOCAL_MODEL_COST_MAP=True", "LITELLM_MASTER_KEY=" + key}
	litellm := harness.Start(b, command)
	litellm.AwaitListening(address)
	return way{"litellm", "http://" + address, litellm.Pid}
}

func (w *way) call(b *testing.B, path, body string) time.Duration {
	request, err := http.NewRequest(http.MethodPost, w.url+path, strings.NewReader(body))
	require.NoError(b, err)
	request.Header = http.Header{"Authorization": {"Bearer " + key}, "Content-Type": {"application/json"}}
	start := time.Now()
	response, err := http.DefaultClient.Do(request)
	require.NoError(b, err)
	reply, err := io.ReadAll(response.Body)
	took := time.Since(start)
	response.Body.Close()
	require.NoError(b, err)
	require.Equal(b, http.StatusOK, response.StatusCode, "%s: %s", w.name, reply)
	return took
}

// cpu is that of all the process's threads so far.
func (w *way) cpu() (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", w.pid))
	for _, thread := range threads {
		var used time.Duration
		text, _ := os.ReadFile(thread)
		_, _ = fmt.Sscan(string(text), &used)
		total += used
	}
	return total
}

// BenchmarkAddedTime takes turns between the ways, one call at a time. Ours is the shipped config, gate and storage included.
func BenchmarkAddedTime(b *testing.B) {
	var current atomic.Pointer[load]
	// LiteLLM calls its provider as it starts.
	current.Store(chat.after("", ""))
	provider := answering(b, &current)
	c := start(b, "collector-config.yaml", "", provider, noBudget)
	ways := []way{{"direct", provider.URL, 0}, throughNginx(b, provider), throughLiteLLM(b, provider), {"runguard", "http://" + c.Proxy + "/model", c.Pid}}
	for _, kilobytes := range []int{4, 40, 400} {
		history := chat.steps(kilobytes/2-1, sourceCode)
		for _, l := range []*load{chat.after(history, ""), chat.streaming(history, 20)} {
			current.Store(l)
			b.Run(fmt.Sprintf("%dKB/stream=%v", kilobytes, l.words > 0), func(b *testing.B) {
				added := compare(b, ways, l, 15)
				b.ReportMetric(added["litellm"]/added["runguard"], "times-less-than-litellm")
			})
		}
	}
	assert.NotRegexp(b, `unguarded_calls\{.*\} [1-9]`, c.Scrape())
}

// compare returns the milliseconds that each way adds to the median of the first.
func compare(b *testing.B, ways []way, l *load, callsInRound int) map[string]float64 {
	times, cpu := make([][]time.Duration, len(ways)), make([]time.Duration, len(ways))
	// The first round warms up.
	for round := range rounds + 1 {
		for i := range ways {
			before := ways[i].cpu()
			for range callsInRound {
				times[i] = append(times[i], ways[i].call(b, l.path, l.body()))
			}
			cpu[i] += ways[i].cpu() - before
			if round == 0 {
				times[i], cpu[i] = nil, 0
			}
		}
	}
	median := func(i int) float64 { return slices.Sorted(slices.Values(times[i]))[len(times[i])/2].Seconds() * 1000 }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(0), "direct-ms")
	added := map[string]float64{}
	for i := 1; i < len(ways); i++ {
		added[ways[i].name] = median(i) - median(0)
		b.ReportMetric(median(i)-median(0), ways[i].name+"-adds-ms")
		b.ReportMetric(cpu[i].Seconds()*1000/float64(len(times[i])), ways[i].name+"-cpu-ms")
	}
	return added
}

// BenchmarkOpenStreams gives the whole collector's peak memory with 2,000 streams open, each of a 400 KB request.
func BenchmarkOpenStreams(b *testing.B) {
	b.Run("no limit", func(b *testing.B) { holdStreams(b) })
	b.Run("256MiB", func(b *testing.B) {
		// Three quarters, as in the shipped manifests.
		b.Setenv("GOMEMLIMIT", "192MiB")
		assert.LessOrEqual(b, holdStreams(b), 256.0)
	})
}

func holdStreams(b *testing.B) (peakMiB float64) {
	goOn := make(chan struct{})
	c := start(b, "collector-config.yaml", "", pausing(b, goOn), noBudget)
	var streams []io.Reader
	l := chat.streaming(chat.steps(199, sourceCode), 1)
	for n := range 2000 {
		streams = append(streams, open(b, fmt.Sprintf("http://%s/session.id=s%d/model", c.Proxy, n), l.body()))
	}
	close(goOn)
	for _, stream := range streams {
		finish(b, stream)
	}
	assert.NotRegexp(b, `unguarded_calls\{.*\} [1-9]`, c.Scrape())
	return reportPeak(b, c)
}

// BenchmarkLargeBodies sends 2 GB at once, in bodies of 30 and 70 MB.
func BenchmarkLargeBodies(b *testing.B) {
	goOn := make(chan struct{})
	close(goOn)
	c := start(b, "collector-config.yaml", "", pausing(b, goOn), noBudget)
	var calls sync.WaitGroup
	for _, megabytes := range []int{30, 70} {
		body := strings.Replace(opening, "Hello.", strings.Repeat("word ", megabytes*200_000), 1)
		for range 20 {
			calls.Go(func() { finish(b, open(b, "http://"+c.Proxy+"/model", body)) })
		}
	}
	calls.Wait()
	assert.Regexp(b, `unguarded_calls\{.*"size".*\} 20`, c.Scrape())
	assert.LessOrEqual(b, reportPeak(b, c), 768.0)
}

func reportPeak(b *testing.B, c *harness.Collector) (mebibytes float64) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.Pid))
	require.NoError(b, err)
	kibibytes, err := strconv.ParseFloat(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(string(status))[1], 64)
	require.NoError(b, err)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(kibibytes/1024, "peak-MiB")
	return kibibytes / 1024
}
