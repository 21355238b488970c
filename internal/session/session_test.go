package session

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

func start(key *tracetree.Key) Session {
	s := Session{&Record{}}
	s.Start(key)
	return s
}

func named(id string) Session { return start(tracetree.NewKey("", id, 0)) }

// trace gives sessions the changes that a tree would.
type trace struct {
	tree     *tracetree.Tree
	receipts Receipts
	context  tracetree.Context
}

func newTrace(number byte, service string) *trace {
	return &trace{tree: tracetree.New(detect.TraceID{number}, "", 0, false), context: tracetree.Context{Service: service, Since: int64(number)}}
}

func (t *trace) spent(cost pricing.Nanos) tracetree.Spent {
	return tracetree.Spent{Totals: pricing.Totals{Cost: cost}, Context: t.context, Last: detect.SpanRef{Trace: t.tree.ID}}
}

func (t *trace) spend(s Session, cost pricing.Nanos) {
	s.Apply(&tracetree.Change{What: new(t.spent(cost)), Tree: t.tree}, &t.receipts, &detect.View{})
}

func (t *trace) move(from, to Session, cost pricing.Nanos) {
	to.Move(from, &tracetree.Moved{From: from.ID, Spent: t.spent(cost), Left: true}, t.tree, &t.receipts, 10, &detect.View{})
}

func reset(s Session) { s.OwnBreaker().ResetAt, s.OwnBreaker().Baseline = 5, s.Totals().Cost }

func TestOnlyWhatAResetForgaveMovesAsForgiven(t *testing.T) {
	from, to, moving, staying := named("from"), named("to"), newTrace(1, "app"), newTrace(2, "app")
	moving.spend(from, 6)
	staying.spend(from, 2)
	reset(from)
	moving.spend(from, 1)
	moving.move(from, to, 7)
	staying.spend(from, 10)
	assert.Equal(t, []pricing.Nanos{10, 1}, []pricing.Nanos{from.Spend(), to.Spend()})
}

func TestACorrectionAfterAResetIsNoCredit(t *testing.T) {
	s, corrected := named("s"), newTrace(1, "app")
	corrected.spend(s, 6)
	reset(s)
	corrected.spend(s, -6)
	newTrace(2, "app").spend(s, 4)
	assert.EqualValues(t, 4, s.Spend())
}

func TestATraceTakesNothingFromASessionThatHasForgottenIt(t *testing.T) {
	from, to, early := named("from"), named("to"), newTrace(1, "app")
	early.spend(from, 3)
	from.Start(from.ID)
	early.spend(from, 1)
	newTrace(2, "app").spend(from, 4)
	early.move(from, to, 4)
	assert.Equal(t, []pricing.Nanos{4, 4}, []pricing.Nanos{from.Spend(), to.Spend()})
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
			c.from.OwnBreaker().Order = order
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
