package session

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

func start(key *tracetree.Key) Session {
	s := Session{&Record{}}
	s.Start(key, 0)
	return s
}

func named(id string) Session { return start(tracetree.NewKey("", id, 0)) }

// trace gives sessions the changes that a tree and the ledger would. It began at the stamp 2.
type trace struct {
	tree    *tracetree.Tree
	context tracetree.Context
}

func newTrace(number byte, service string) *trace {
	return &trace{tree: tracetree.New(detect.TraceID{number}, "", 0), context: tracetree.Context{Service: service, Since: int64(number)}}
}

func (t *trace) seen() tracetree.Seen {
	return tracetree.Seen{Context: t.context, Last: detect.SpanRef{Trace: t.tree.ID}}
}

func (t *trace) spend(s Session, cost pricing.Nanos) {
	s.Apply(&tracetree.Change{What: new(t.seen()), Tree: t.tree}, &detect.View{})
	s.Post(&ledger.Charge{Place: &ledger.Place{}, Totals: pricing.Totals{Cost: cost}})
}

func (t *trace) move(from, to Session, cost pricing.Nanos) {
	to.Move(from, &tracetree.Moved{From: from.ID, Seen: t.seen(), Left: true}, t.tree, &detect.View{})
	from.Post(&ledger.Charge{Place: &ledger.Place{}, Totals: pricing.Totals{Cost: -cost}, Withdrawal: true})
	to.Post(&ledger.Charge{Place: &ledger.Place{}, Totals: pricing.Totals{Cost: cost}})
	to.TakeOverOrder(from, 2, 10)
}

func TestAnOrderFollowsSpansIfItCanHaveMeantNothingElse(t *testing.T) {
	for name, c := range map[string]struct {
		from                    Session
		before, others, follows bool
	}{
		"a trace's id, ordered before it came": {start(tracetree.TraceKey("", detect.TraceID{1})), true, false, true},
		"an id with only these spans":          {named("helper"), false, false, true},
		"an id with others too":                {named("helper"), false, true, false},
		"an id that was ordered before":        {named("helper"), true, false, false},
	} {
		to, moving, order := named("to"), newTrace(1, "app"), breaker.Order{At: 3, Until: 99}
		if c.before {
			order.At = 1
		}
		moving.spend(c.from, 1)
		if c.others {
			newTrace(2, "app").spend(c.from, 1)
		}
		c.from.OwnBreaker().Order = order
		moving.move(c.from, to, 1)
		assert.Equal(t, c.follows, to.Breaker().Ordered(10) == order, name)
	}
}

func TestTheServiceIsThatOfTheEarliestTraceThatStays(t *testing.T) {
	s, first, second := named("s"), newTrace(1, "worker"), newTrace(2, "shop")
	second.spend(s, 1)
	first.spend(s, 1)
	assert.Equal(t, "worker", s.Service())
	first.context.Service = "coder"
	first.spend(s, 0)
	assert.Equal(t, "coder", s.Service())
	first.move(s, named("other"), 1)
	assert.Equal(t, "shop", s.Service())
}
