package store

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/policy"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/query"
	st "github.com/otel-runguard/runguard/internal/spantest"
)

var modelSeeds = flag.Int("model-seeds", 60, "how many random plays to hold against the model")

// services have their own budget and mode, and a clock that is wrong by this much.
var services = map[string]time.Duration{"shop": 0, "coder": -20 * time.Second, "trial": 15 * time.Second, "worker": -40 * time.Second, "ahead": 40 * 24 * time.Hour}

var serviceNames = []string{"shop", "coder", "trial", "worker", "ahead"}

// settings is what a reload may change.
type settings struct {
	usd    map[string]float64
	action detect.Action
}

func randomSettings(rng *rand.Rand) settings {
	s := settings{usd: map[string]float64{}, action: []detect.Action{detect.Block, detect.Block, detect.Block, detect.Alert}[rng.IntN(4)]}
	for _, service := range serviceNames {
		s.usd[service] = float64(1 + rng.IntN(12))
	}
	return s
}

const teamLimit = 25

func (s settings) configure(c *guard.Config) {
	c.Session.IdleTimeout = 10 * time.Hour
	c.Session.Scope, c.Limits.MaxSessions, c.Limits.MaxTraces = []string{"tenant"}, 100, 100
	// Healthy work must trip nothing else, but these trees are deep and their turns uneven.
	c.Detectors.Recursion.Action, c.Detectors.CostDrift.Action, c.Detectors.Budget.Action = detect.Ignore, detect.Ignore, s.action
	c.Budgets = []budget.Config{{Name: "teams", By: []string{"team"}, Period: budget.Month, LimitUSD: new(float64(teamLimit))}}
	for service, usd := range s.usd {
		override := policy.Override{Services: []string{service}, Detectors: map[string]any{"budget": map[string]any{"session_usd": usd}}}
		if service == "trial" {
			override.Mode = policy.Observe
		}
		c.Overrides = append(c.Overrides, override)
	}
}

func randomCall(rng *rand.Rand, cents int) st.Node {
	return answering(fmt.Sprint(rng.Uint64()), st.Chat(1, 1).Costing(float64(1+rng.IntN(cents))/100))
}

// randomRun has sub-agents in other services, which may use a conversation id of their own.
func randomRun(rng *rand.Rand, depth int) st.Node {
	var helper any
	if rng.IntN(2) == 0 {
		helper = fmt.Sprint("helper ", rng.IntN(2))
	}
	call := func() st.Node { return randomCall(rng, 100).With("gen_ai.conversation.id", helper) }
	run := st.Agent("agent", call(), st.Each(rng.IntN(4), func(int) st.Node {
		switch luck := rng.IntN(5); {
		case luck == 0 && depth < 3:
			return st.Tool("delegate", fmt.Sprint(rng.Int()), "done").Over(st.Span("POST", randomRun(rng, depth+1)))
		case luck == 1:
			twice := call()
			return twice.Over(twice)
		case luck == 2:
			twice := call()
			return st.Parallel(framework(twice), sdk(twice))
		}
		return call()
	}))
	// The outermost run's clock decides which of a session's traces is the first, so it is never far wrong.
	run = run.In(serviceNames[rng.IntN(min(len(serviceNames), len(serviceNames)+depth-2))])
	if rng.IntN(3) == 0 {
		run = run.Usage(1, 1).Costing(9)
	}
	return run
}

// seen is a span as the model reads it.
type seen struct {
	trace      pcommon.TraceID
	id, parent pcommon.SpanID
	service    string
	start      pcommon.Timestamp
	attributes map[string]any
}

func (s seen) response() any { return s.attributes["gen_ai.response.id"] }

func see(request ptrace.Traces) seen {
	group := request.ResourceSpans().At(0)
	span := group.ScopeSpans().At(0).Spans().At(0)
	service, _ := group.Resource().Attributes().Get("service.name")
	return seen{span.TraceID(), span.SpanID(), span.ParentSpanID(), service.Str(), span.StartTimestamp(), span.Attributes().AsRaw()}
}

// model keeps every span, and works out everything from the start each time it is asked.
type model struct {
	spans map[pcommon.SpanID]seen
	roots map[pcommon.TraceID]seen
	// forgiven is by response id.
	forgiven map[any]bool
	orders   map[string]query.Decision
}

// named returns an attribute of a span's root, which is where the traces here have them.
func (m *model) named(s seen, key string) string {
	value, _ := m.roots[s.trace].attributes[key].(string)
	return value
}

// calls returns one span for each response. Every run here has calls, so its own total never counts.
func (m *model) calls() (calls []seen) {
	counted := map[any]bool{nil: true}
	for _, s := range m.spans {
		if !counted[s.response()] {
			counted[s.response()] = true
			calls = append(calls, s)
		}
	}
	return calls
}

func (m *model) sum(match func(seen) bool) (cost pricing.Nanos) {
	for _, call := range m.calls() {
		if match(call) {
			cost += pricing.FromUSD(call.attributes["gen_ai.usage.cost"].(float64))
		}
	}
	return cost
}

// expect returns a session's spend and the gate's decision. A session belongs to one team.
func (m *model) expect(id string, now settings) (pricing.Nanos, query.Decision) {
	var own []seen
	for _, s := range m.spans {
		if m.named(s, "session.id") == id {
			own = append(own, s)
		}
	}
	root := m.roots[slices.MinFunc(own, func(a, b seen) int { return cmp.Compare(a.start, b.start) }).trace]
	spend := m.sum(func(s seen) bool { return m.named(s, "session.id") == id && !m.forgiven[s.response()] })
	team := m.sum(func(s seen) bool { return m.named(s, "team") == root.attributes["team"] })
	stopped := now.action == detect.Block && spend >= pricing.FromUSD(now.usd[root.service]) || team >= pricing.FromUSD(teamLimit)
	switch decision := m.orders[id]; {
	case decision == query.Allow, decision == "" && !stopped:
		return spend, query.Allow
	case root.service == "trial":
		return spend, query.WouldRefuse
	}
	return spend, query.Refuse
}

func later(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

// play is one collector and the model, given the same events.
type play struct {
	*collector
	model
	rng      *rand.Rand
	settings settings
	app      *st.App
	flood    *st.App
	ordinary st.Spans
	// copied has the responses that a gateway reports too.
	copied map[any]bool
}

func (p *play) turns(sessions []string) (spans st.Spans) {
	defer func() { p.now = later(p.now, p.app.Now) }()
	for _, id := range sessions {
		for range 1 + p.rng.IntN(2) {
			p.app.Now = p.app.Now.Add(2 * time.Minute)
			spans = append(spans, p.app.Trace(randomRun(p.rng, 1).Session(id).With("team", id[:1]))...)
		}
	}
	for i, request := range spans {
		span, skew := spans.At(i), services[see(request).service]
		span.SetStartTimestamp(pcommon.NewTimestampFromTime(span.StartTimestamp().AsTime().Add(skew)))
		span.SetEndTimestamp(pcommon.NewTimestampFromTime(span.EndTimestamp().AsTime().Add(skew)))
	}
	for i := range spans {
		if s := see(spans[i]); s.response() != nil && !p.copied[s.response()] && p.rng.IntN(4) == 0 {
			p.copied[s.response()] = true
			copied := gatewayCopy(spans[i:], answering(s.response().(string), st.Chat(1, 1).Costing(s.attributes["gen_ai.usage.cost"].(float64))))
			copied.At(0).SetStartTimestamp(copied.At(0).StartTimestamp() - pcommon.Timestamp(max(0, services[s.service]-time.Minute)))
			copied.At(0).SetEndTimestamp(copied.At(0).EndTimestamp() - pcommon.Timestamp(max(0, services[s.service]-time.Minute)))
			copied.At(0).SetTraceID(pcommon.TraceID(append(s.id[:], s.id[:]...)))
			if p.rng.IntN(2) == 0 {
				// This one outlasts the app's span, and waits for a parent too.
				copied.At(0).SetEndTimestamp(copied.At(0).EndTimestamp() + pcommon.Timestamp(2*time.Second))
				copied.At(0).SetParentSpanID(s.id)
			}
			spans = append(spans, copied...)
		}
	}
	return spans
}

// deliver sends spans shuffled, repeated and in batches, among reloads, floods and pauses.
func (p *play) deliver(spans st.Spans) {
	for spans = repeatedAndShuffled(p.rng, spans); len(spans) > 0; {
		size := min(len(spans), 1+p.rng.IntN(6))
		p.Observe(spans[:size].Batch(), guard.Source{})
		for _, request := range spans[:size] {
			s := see(request)
			if s.service != "gateway" {
				p.spans[s.id] = s
			}
			if s.parent.IsEmpty() {
				p.roots[s.trace] = s
			}
			if len(s.attributes) == 0 {
				p.ordinary = append(p.ordinary, request)
			}
		}
		spans = spans[size:]
		switch p.rng.IntN(60) {
		case 0:
			p.settings = randomSettings(p.rng)
			p.configure = p.settings.configure
			p.restart()
			// An ordinary span that no agent span has asked for yet is not saved.
			p.Observe(p.ordinary.Batch(), guard.Source{})
		case 1:
			name := p.rng.Int()
			p.flood.Now = p.now.Add(-10 * time.Minute)
			p.observe(p.flood.Traces(150, func(i int) st.Node { return st.Chat(1, 1).Costing(20).Session(fmt.Sprint(name, i)) }).Batch())
		case 2, 3:
			p.wait(35 * time.Second)
		case 4:
			// These evict the tenant's own traces, and none of its sessions.
			for _, service := range serviceNames {
				p.observe(st.NewApp(service, p.now.Add(-time.Duration(1+p.rng.IntN(1e12)))).Traces(40, func(int) st.Node { return st.Tool("t", "", "").Lasting(time.Millisecond).Session("idle") }).Batch())
			}
		case 5:
			// Roots come late, and the traces that have theirs are closed.
			p.wait(time.Minute)
			p.wait(15 * time.Minute)
		}
	}
}

// operate acts on a session by its id, or on a run of it that is still known only by its trace.
func (p *play) operate(id string) {
	target, rest := id, st.Spans(nil)
	p.app.Now = later(p.now, p.app.Now)
	call := randomCall(p.rng, 800)
	run := func(steps st.Node) st.Spans {
		return p.app.Trace(st.Agent("agent", steps).Session(id).With("team", id[:1]))
	}
	switch p.rng.IntN(4) {
	case 0, 1:
		spans := run(call)
		target, rest = spans.At(0).TraceID().String(), spans[1:]
		p.deliver(spans[:1])
	case 2:
		// The operator comes between two spans for one call.
		spans := run(call.Over(call))
		if p.rng.IntN(2) == 0 {
			spans = run(st.Parallel(call.By("framework").Lasting(2*time.Second), sdk(call)))
		}
		first := p.rng.IntN(2)
		rest = spans[1-first : 2-first]
		p.deliver(st.Spans{spans[first], spans[2]})
	}
	// Orders are told apart by their time.
	p.now = p.now.Add(time.Second)
	switch p.rng.IntN(3) {
	case 0:
		p.Block("", target, 10*time.Hour)
		p.orders[id] = query.Refuse
	case 1:
		p.ExemptPastBudgets("", target, 10*time.Hour)
		p.orders[id] = query.Allow
	default:
		p.Reset("", target)
		for _, call := range p.calls() {
			p.forgiven[call.response()] = p.forgiven[call.response()] || p.named(call, "session.id") == target || call.trace.String() == target
		}
		delete(p.orders, target)
	}
	p.deliver(rest)
}

func TestTheEngineAgreesWithAPlainModel(t *testing.T) {
	sessions, decisions := []string{"a1", "a2", "b1", "c1"}, map[query.Decision]int{}
	for seed := range uint64(*modelSeeds) {
		rng := rand.New(rand.NewPCG(seed, 2))
		p := &play{copied: map[any]bool{}, rng: rng, settings: randomSettings(rng), app: st.NewApp("shop", epoch), flood: st.NewApp("flood", epoch)}
		p.model = model{map[pcommon.SpanID]seen{}, map[pcommon.TraceID]seen{}, map[any]bool{}, map[string]query.Decision{}}
		p.collector, p.flood.Resource = newCollector(t, p.settings.configure), map[string]any{"tenant": "noisy"}
		for round := range 3 {
			p.deliver(p.turns(sessions))
			p.operate(sessions[rng.IntN(len(sessions))])
			for _, id := range sessions {
				spend, want := p.expect(id, p.settings)
				got, summary := p.Decide(query.Query{SessionIDs: []string{id}})
				require.Equal(t, []any{spend, want}, []any{summary.Spend, got}, "seed %d, round %d, session %s", seed, round, id)
				require.Equal(t, p.sum(func(s seen) bool { return p.named(s, "team") == id[:1] }), spentBy(p.Guard, id[:1]), "seed %d", seed)
				decisions[got]++
			}
		}
	}
	for _, decision := range []query.Decision{query.Allow, query.Refuse, query.WouldRefuse} {
		require.Greater(t, decisions[decision], 30, decision)
	}
}
