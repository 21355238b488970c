package blindspot

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/recent"
)

type (
	facts = []genai.Fact
	spans = map[string]int64
)

var (
	run      = genai.Fact{Kind: genai.Run}
	reply    = genai.Fact{Kind: genai.ModelCall, AskedForTools: true, Billing: genai.Billing{HasInput: true}}
	bare     = genai.Fact{Kind: genai.ModelCall, AskedForTools: true}
	named    = genai.Fact{Kind: genai.ModelCall, Agent: "agent"}
	tool     = genai.Fact{Kind: genai.ToolCall, Tool: genai.Tool{Arguments: 1, Outcome: 1}}
	voidTool = genai.Fact{Kind: genai.ToolCall, Tool: genai.Tool{Arguments: 1}}
	bareTool = genai.Fact{Kind: genai.ToolCall}
	hook     = genai.Fact{Kind: genai.ToolCall, Hooked: true}

	dollar = pricing.FromUSD(1)
)

func billed(billing genai.Billing) genai.Fact {
	return genai.Fact{Kind: genai.ModelCall, Billing: billing}
}

// rig is a Book with a clock, and a meter that can be read. Each model call costs a dollar.
type rig struct {
	book                   *Book
	now, lateBy            int64
	service, scope         string
	traces                 uint64
	blind, unfixable       spans
	unjudged, afterOpening pricing.Nanos
}

func newRig(options Options) *rig {
	r := &rig{now: time.Unix(1_800_000_000, 0).UnixNano(), service: "shop", blind: spans{}, unfixable: spans{}}
	options.Meter = r
	r.book = NewBook(options)
	return r
}

func (r *rig) Blind(_, missing string, fixable bool, n int64) {
	if fixable {
		r.blind[missing] += n
	} else {
		r.unfixable[missing] += n
	}
}

func (r *rig) Unjudged(_ string, cost pricing.Nanos)          { r.unjudged += cost }
func (r *rig) SpentAfterOpening(_ string, cost pricing.Nanos) { r.afterOpening += cost }

func (r *rig) write(do func(Page)) {
	page := r.book.Open(r.now)
	defer page.Close()
	do(page)
}

// trace sends each span of a new trace as a batch of its own.
func (r *rig) trace(session uint64, all ...genai.Fact) {
	r.traces++
	for _, fact := range all {
		fact.Instrumentation = r.scope
		added := pricing.Totals{ToolCalls: 1}
		if fact.Kind == genai.ModelCall {
			added = pricing.Totals{ModelCalls: 1, Cost: dollar}
		}
		r.write(func(p Page) { p.Span(&Span{&fact, r.service, r.traces << 32, session, r.now - r.lateBy, added}) })
	}
}

func (r *rig) wait(d time.Duration) {
	r.now += int64(d)
	r.write(func(Page) {})
}

func (r *rig) services() (all []Service) {
	r.write(func(p Page) { all = p.Services(func(service string) bool { return service != "trial" }) })
	return all
}

func (r *rig) missing() spans {
	got := spans{}
	for _, service := range r.services() {
		for _, spot := range service.Spots {
			got[spot.Missing] += spot.Spans
		}
	}
	return got
}

func TestWhatASessionLacks(t *testing.T) {
	for name, tc := range map[string]struct {
		facts facts
		want  spans
	}{
		"nothing":                    {facts{reply, run, tool, reply, tool}, spans{}},
		"a tool still running":       {facts{reply, run}, spans{}},
		"structured output":          {facts{reply, run, reply, reply}, spans{}},
		"one of two recorders":       {facts{bare, reply, tool, bare, reply, run}, spans{}},
		"one long result":            {facts{reply, run, tool, voidTool}, spans{}},
		"only a run's totals":        {facts{{Kind: genai.Run, Cost: 1}, tool}, spans{}},
		"embeddings":                 {facts{{Kind: genai.ModelCall, Auxiliary: true}}, spans{}},
		"a plain client, no content": {facts{bare, bare, bare}, spans{ToolCalls: 3, Messages: 3, Agents: 3}},
		"a framework, no content":    {facts{named, run, bareTool, bare}, spans{Content: 1, Messages: 2}},
		"a reply's text":             {facts{billed(genai.Billing{HasInput: true})}, spans{Replies: 1}},
		"results":                    {facts{reply, run, voidTool, voidTool}, spans{Results: 2}},
		"model calls":                {facts{run, tool, tool}, spans{ModelCalls: 3}},
		"only hooks":                 {facts{hook, hook}, spans{ModelCalls: 2}},
		"agents":                     {facts{reply, tool}, spans{Agents: 1}},
		"usage":                      {facts{reply, {Kind: genai.ModelCall, Failed: true, Billing: genai.Billing{Unmetered: true}}}, spans{Usage: 1}},
		"dropped attributes":         {facts{billed(genai.Billing{Unmetered: true, Truncated: true})}, spans{Attributes: 1}},
		"a clock that is ahead":      {facts{reply, {Kind: genai.Run, Billing: genai.Billing{Ahead: true}}}, spans{RightTime: 1}},
	} {
		r := newRig(Options{})
		r.trace(0, tc.facts...)
		assert.Equal(t, tc.want, r.missing(), name)
		r.wait(time.Minute)
		assert.Equal(t, tc.want, r.missing(), name)
		assert.Equal(t, tc.want, r.blind, name)
	}
}

func TestWellRecordedSessionsHideNothing(t *testing.T) {
	for _, scope := range []string{"same", "other"} {
		r := newRig(Options{})
		r.scope = "same"
		for range 6 {
			r.trace(0, reply, tool, reply, run)
		}
		r.scope = scope
		r.trace(0, bare, bare, bare, bare)
		for _, settled := range []bool{false, true} {
			service := r.services()[0]
			assert.Equal(t, []pricing.Nanos{16 * dollar, 4 * dollar}, []pricing.Nanos{service.Cost, service.Unjudged}, settled)
			spot := service.Spots[0]
			assert.Equal(t, []any{ToolCalls, scope, int64(4), 4 * dollar, 0.25}, []any{spot.Missing, spot.Instrumentation, spot.Spans, spot.Cost, spot.Share})
			r.wait(time.Minute)
		}
		assert.Equal(t, 4*dollar, r.unjudged)
	}
}

func TestWhatAFewSpansLackByChanceIsNoBlindSpot(t *testing.T) {
	r := newRig(Options{})
	r.trace(0, reply, tool, run)
	for range 100 {
		r.trace(0, reply, voidTool, run)
		r.trace(0, run)
		r.trace(0, tool)
	}
	r.wait(time.Minute)
	assert.Empty(t, r.missing())
	assert.Empty(t, r.blind)

	// The turns of one session add up to enough for a loop.
	for range 3 {
		r.trace(7, reply, voidTool, run)
	}
	assert.Equal(t, spans{Results: 3}, r.missing())
}

func TestALongSessionIsCountedOnce(t *testing.T) {
	r := newRig(Options{})
	for range 10 {
		r.trace(7, bare, bareTool, run)
		r.wait(time.Minute)
	}
	assert.Equal(t, spans{Content: 10, Messages: 10}, r.blind)
	assert.Equal(t, 10*dollar, r.unjudged)
	assert.Equal(t, 10*dollar, r.services()[0].Spots[0].Cost)
}

func TestClaudeCodeWithHooksLacksNothingThatCanBeFixed(t *testing.T) {
	for _, shared := range []bool{false, true} {
		r := newRig(Options{Shared: shared})
		r.scope = "com.anthropic.claude_code.tracing"
		for range 60 {
			r.trace(7, hook)
			r.trace(7, bare, bareTool, run)
		}
		r.wait(time.Minute)
		assert.Empty(t, r.blind)
		assert.Equal(t, spans{Messages: 60}, r.unfixable)
		assert.Zero(t, r.unjudged)

		// Someone has left the hooks out, unless they go to another collector.
		r.trace(8, bare, bareTool, run)
		spot := r.services()[0].Spots[0]
		assert.Equal(t, !shared, spot.Missing == Content && spot.Fixable)
	}
}

func TestTheFixSuitsTheInstrumentation(t *testing.T) {
	for scope, want := range map[string]string{
		"opentelemetry.instrumentation.openai_v2":                "gen_ai_latest_experimental",
		"opentelemetry.instrumentation.openai.v1":                "TRACELOOP_TRACE_CONTENT",
		"opentelemetry.instrumentation.botocore.bedrock-runtime": "only in log events",
		"@opentelemetry/instrumentation-openai":                  "only in log events",
		"Experimental.Microsoft.Extensions.AI":                   "CONTENT=true",
		"openinference.instrumentation.crewai":                   "OPENINFERENCE_HIDE_INPUTS",
		"gemini-cli":                                             "GEMINI_TELEMETRY_TRACES_ENABLED",
		"com.anthropic.claude_code.tracing":                      "hooks",
		"aim":                                                    "docs",
	} {
		r := newRig(Options{})
		r.scope = scope
		r.trace(0, run, reply, bareTool)
		assert.Contains(t, r.services()[0].Spots[0].Fix, want)
	}
}

func TestSpansThatKeepComingLateAreNamed(t *testing.T) {
	live, replay := newRig(Options{}), newRig(Options{Replay: true})
	for _, r := range []*rig{live, replay} {
		r.lateBy = int64(3 * time.Hour)
		for range 2 {
			r.trace(0, reply, run)
			r.wait(5 * time.Minute)
		}
		assert.Empty(t, r.missing(), "a queue may drain after an outage")
		r.trace(0, reply, run)
	}
	assert.Equal(t, spans{Timeliness: 2}, live.missing())
	assert.Empty(t, replay.missing())

	live.wait(3 * time.Hour)
	live.trace(0, reply, run)
	assert.Empty(t, live.missing())
}

func TestAServiceIsStoppedOnlyIfItAsksAndHeeds(t *testing.T) {
	r := newRig(Options{})
	for _, r.service = range []string{"asks", "leaks", "silent", "trial"} {
		r.trace(0, reply, run)
	}
	opened := r.now
	spend := func(p Page, service string, session uint64, calls int, after time.Duration) {
		for range calls {
			p.SpentWhileOpen(Opened{service, session, opened}, opened+int64(after), dollar)
		}
	}
	r.write(func(p Page) {
		for _, service := range []string{"asks", "leaks", "trial", "sends nothing"} {
			p.Asked(service)
		}
		spend(p, "asks", 1, 20, time.Second)
		spend(p, "asks", 1, lastCalls, time.Minute)
		spend(p, "leaks", 2, lastCalls+3, time.Minute)
	})
	got := map[string]Protection{}
	for _, service := range r.services() {
		got[service.Name] = service.Protection
	}
	assert.Equal(t, map[string]Protection{"asks": Stopped, "leaks": Leaking, "silent": Watched, "trial": Watched}, got)
	assert.Equal(t, 3*dollar, r.afterOpening)
}

func TestAMendedSpotGoesAway(t *testing.T) {
	live, replay := newRig(Options{}), newRig(Options{Replay: true})
	for _, r := range []*rig{live, replay} {
		r.trace(0, run, reply, bareTool)
		r.wait(time.Hour)
		r.trace(0, run, reply, tool)
		assert.Equal(t, spans{Content: 1}, r.missing())
		r.wait(time.Hour)
	}
	assert.Empty(t, live.missing())
	assert.Equal(t, spans{Content: 1}, replay.missing())

	live.trace(0, bareTool)
	live.wait(7 * time.Hour)
	assert.Empty(t, live.book.services)
}

func TestMemoryIsBounded(t *testing.T) {
	r := newRig(Options{})
	for i := range 3 * recent.MapSize {
		r.service, r.scope = fmt.Sprint("service-", i), fmt.Sprint("scope-", i)
		r.trace(0, run, reply, bareTool)
	}
	assert.Equal(t, spans{Content: 3 * recent.MapSize}, r.missing())
	services := r.services()
	require.Len(t, services, maxServices+1)
	assert.Equal(t, OtherServices, services[0].Name)
	assert.Len(t, services[0].Spots, maxSources+1)
	assert.LessOrEqual(t, len(r.book.unsettled), recent.MapSize)
}
