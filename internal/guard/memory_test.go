package guard

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	st "github.com/otel-runguard/runguard/internal/spantest"
)

// conversationTurn is the i'th turn of a stream of sessions with ten turns and twenty tool calls each.
func conversationTurn(i int) st.Node {
	lookup := func(name string) st.Node { return st.Tool(name, fmt.Sprintf(`{"n": %d}`, i), "ok") }
	return st.Agent("worker", asking(lookup("a"), lookup("b")), st.Chat(100, 10)).Session(fmt.Sprint("session-", i/10))
}

func liveBytes() float64 {
	runtime.GC()
	runtime.GC() // The second empties the pools.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func TestAllocationsInASteadyState(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector empties pools at random")
	}
	for name, c := range map[string]struct {
		trace func(int) st.Node
		most  float64
	}{
		"conversations":    {conversationTurn, 0.1},
		"ordinary traffic": {func(int) st.Node { return st.Span("GET", st.Times(9, st.Span("SELECT"))) }, 0},
	} {
		const rounds, tracesEach = 10, 100
		w, app := newWorld(t, func(c *Config, o *Options) { c.Limits.MaxSessions, c.Limits.MaxTraces, o.Meter = 20, 200, nil }), st.NewApp("app", epoch)
		var batches st.Spans
		for round := range 2*rounds + 1 {
			batches = append(batches, app.Traces(tracesEach, func(i int) st.Node { return c.trace(round*tracesEach + i) }).Batch())
		}
		spans := float64(batches[0].SpanCount())
		w.observe(batches[:rounds]...)
		batches = batches[rounds:]
		allocations := testing.AllocsPerRun(rounds, func() {
			w.observe(batches[0])
			batches = batches[1:]
		})
		assert.LessOrEqual(t, allocations/spans, c.most, name)
	}
}

func TestASessionTakesUnderFourKilobytesOnceItsTracesExpire(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector pads small objects")
	}
	const sessions = 1000
	w, app := newWorld(t, nil), st.NewApp("app", epoch)
	before := liveBytes()
	w.observe(app.Traces(10*sessions, conversationTurn)...)
	w.wait(11 * time.Minute)
	each := (liveBytes() - before) / sessions
	require.Len(t, w.figures(), sessions)
	assert.Less(t, each, 4096.0)
}

func TestNoStateKeepsASpansTextAlive(t *testing.T) {
	const traces, size = 50, 1 << 20
	w, app := newWorld(t, nil), st.NewApp("app", epoch)
	before := liveBytes()
	for i := range traces {
		text := fmt.Sprint(i, strings.Repeat("x", size))
		name := text[:20]
		app.Service, app.Resource = name, map[string]any{"host.name": name}
		call := st.Tool(name, `{"q":"`+name+`"}`, "Error: "+text)
		w.observe(app.Trace(st.Agent(name,
			st.Chat(9, 1).With("gen_ai.request.model", name).Quoting(name, "{}", text), st.Times(4, asking(call)), st.Chat(9, 1).Retrying(name, text),
		).Session(name))...)
	}
	assert.Less(t, liveBytes()-before, 2.0*size)
	assert.Len(t, w.figures(), traces)
}
