package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/query"
	st "github.com/otel-runguard/runguard/internal/spantest"
)

func twentyInAll(c *guard.Config) {
	c.Budgets = []budget.Config{{Name: "all", Period: budget.Day, LimitUSD: new(20.0)}}
}

// burst asks for up to 100 calls of about $0.50, and returns the ids of those that are held.
func (p *peer) burst(name string) (held []string) {
	for i := range 100 {
		id := fmt.Sprint(name, i)
		plan := ledger.Plan{ID: uint64(genai.DigestCallID(id)), Model: "gpt-4o", InputBytes: 799_900, MaxOutput: 1}
		if answer, _ := p.Admit(query.Query{}, &query.Call{Plan: plan}); answer.Short != nil {
			p.Holds().Drop(plan.ID)
			break
		}
		held = append(held, id)
	}
	return held
}

func (f *fleet) talk(d time.Duration) {
	for range 2 {
		f.wait(d / 2)
		f.round()
	}
}

func TestCollectorsShareWhatIsLeftOfAKeyThatNoneHasSeen(t *testing.T) {
	f := newFleet(t, 3, twentyInAll)
	f.talk(0)
	for _, p := range f.peers {
		assert.Len(t, p.burst("a"), 13)
	}
	f.talk(time.Second)
	assert.Len(t, f.peers[0].burst("b"), 1)
	f.talk(time.Second)
	assert.Empty(t, f.peers[1].burst("b"))
}

func TestABurstOnOneCollectorGetsAllOfTheBudgetInTime(t *testing.T) {
	f, held := newFleet(t, 3, twentyInAll), []string{}
	for second := range 12 {
		f.talk(time.Second)
		held = append(held, f.peers[0].burst(fmt.Sprint(second, "-"))...)
	}
	assert.Len(t, held, 40)
	f.talk(time.Second)
	assert.Empty(t, f.peers[1].burst("b"))

	// The span of one call goes to the wrong collector.
	f.peers[2].observe(st.NewApp("app", f.now).Trace(st.Chat(1, 1).With(genai.CallIDKey, held[0]))...)
	f.talk(time.Second)
	assert.Len(t, f.peers[1].burst("b"), 1)

	f.peers = f.peers[1:]
	f.talk(10 * time.Second)
	f.talk(time.Second)
	assert.Len(t, f.peers[1].burst("c"), 19, "the holds of a collector that has died")
}
