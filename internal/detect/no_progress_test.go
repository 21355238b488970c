package detect

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// player adds replies to a Progress as an agent would make them, one second each.
type player struct {
	Progress
	config Config
	now    int64
	span   uint64
	run    uint64
	task   genai.Mark
	last   Streak
}

func newPlayer() *player {
	return &player{now: 1, run: 1, config: DefaultConfig()}
}

func (p *player) pause(d time.Duration) { p.now += int64(d) }

func (p *player) reply(r Reply) Streak {
	p.span++
	r.Span, r.Start, r.End, r.Cost = SpanRef{Span: p.span}, p.now, p.now+int64(time.Second), pricing.Nanos(1e7)
	p.now = r.End
	p.addReply(&r)
	return p.judge()
}

func (p *player) judge() Streak {
	p.last = p.Streak(&p.config)
	p.trim(&p.config, &p.last, false)
	return p.last
}

// call is a reply that calls a tool, which takes a while. It returns the streak before that reply.
func (p *player) call(l Likeness, takes time.Duration, failed bool) Streak {
	start := p.now
	p.reply(Reply{AskedForTools: true})
	p.span++
	p.addCall(&Call{Span: SpanRef{Span: p.span}, Run: p.run, Reply: start, Start: p.now, End: p.now + int64(takes), Tool: "t", Failed: failed, Same: l.Same, Near: l.Near, Long: l.Result != 0, Outcome: genai.Digest(l.Result), Task: p.task})
	p.pause(takes)
	return p.judge()
}

func like(n int) Likeness { return Likeness{Same: genai.Mark(1000 + n), Near: genai.Mark(5000 + n)} }

func (p *player) calls(times int, l func(i int) Likeness) Streak {
	for i := range times {
		p.call(l(i), 0, false)
	}
	return p.last
}

func sameCall(int) Likeness { return like(1) }

func (p *player) says(input, said genai.Mark, words ...uint16) {
	text := &Text{Said: said, Inputs: genai.Inputs{input}}
	copy(text.Words[:], words)
	p.reply(Reply{Text: text})
}

func TestACallIsStaleOnceItHasBeenMade(t *testing.T) {
	// The first is new, and the last may have more calls coming.
	assert.Equal(t, 6, newPlayer().calls(8, sameCall).Stale)
	assert.Equal(t, 9, newPlayer().calls(60, func(i int) Likeness { return like(i % 50) }).Stale)
	assert.Zero(t, newPlayer().calls(500, like).Near)
	assert.Zero(t, newPlayer().calls(9, func(int) Likeness { return Likeness{} }).Near, "nothing was recorded")
}

func TestOneNewCallEndsAStreakAtOnce(t *testing.T) {
	p := newPlayer()
	p.calls(9, sameCall)
	assert.Zero(t, p.call(like(2), 0, false).Near)
}

func TestCallsAreRememberedUnderTheirTask(t *testing.T) {
	p := newPlayer()
	for p.task = 1; p.task < 4; p.task++ {
		assert.Zero(t, p.calls(12, like).Near)
	}
	p.task = 2
	assert.Equal(t, 11, p.calls(12, like).Stale)
}

func TestNearlyEqualCallsAreCountedApart(t *testing.T) {
	for name, l := range map[string]func(int) Likeness{
		"digits":     func(i int) Likeness { return Likeness{Same: genai.Mark(100 + i), Near: 7} },
		"one result": func(i int) Likeness { return Likeness{Same: genai.Mark(100 + i), Near: genai.Mark(200 + i), Result: 7} },
	} {
		s := newPlayer().calls(10, l)
		assert.Equal(t, []int{0, 8, 0}, []int{s.Stale, s.Near, s.Idle}, name)
	}
}

func TestARaisedLimitComesFirst(t *testing.T) {
	p := newPlayer()
	p.config.ToolStorm.Repeats = 200
	assert.Zero(t, p.calls(201, sameCall).Near)
	assert.Equal(t, 6, p.calls(6, sameCall).Stale)
}

func TestWaitingIsNotLoopingButAddsUp(t *testing.T) {
	waiting, failing := newPlayer(), newPlayer()
	for range 1002 {
		waiting.call(like(1), 5*time.Second, false)
	}
	assert.Zero(t, waiting.last.Stale)
	assert.Equal(t, 1000, waiting.last.Idle)
	assert.InDelta(t, 10, waiting.last.IdleCost.USD(), 1e-9)
	assert.LessOrEqual(t, len(waiting.Replies), leastReplies)
	assert.Less(t, len(waiting.Marks), 2*rememberedMarks)
	waiting.call(like(2), 0, false)
	assert.Equal(t, 2, waiting.calls(3, sameCall).Idle)

	for range 8 {
		failing.call(like(1), time.Minute, true)
	}
	assert.Equal(t, 6, failing.last.Stale, "a slow failure is no wait")
}

func TestWorkersWhoTakeTurnsAreEachWaiting(t *testing.T) {
	p := newPlayer()
	for i := range 60 {
		p.run = uint64(1 + i%6)
		assert.Less(t, p.call(like(i%6), 0, false).Stale, 3)
	}
}

func TestBackingOffLeavesErrorsUncounted(t *testing.T) {
	p := newPlayer()
	for _, seconds := range []time.Duration{1, 2, 4, 8, 16, 32, 1} {
		p.reply(Reply{Failed: true})
		p.pause(seconds * time.Second)
	}
	assert.Equal(t, 5, p.reply(Reply{Failed: true}).Stale)
}

func TestWordsAreStaleOnlyOnOldInput(t *testing.T) {
	rewording, classifying, writing := newPlayer(), newPlayer(), newPlayer()
	for i := range uint16(20) {
		rewording.says(1, genai.Mark(100+i), 1, 2, 3, 4, 5, 6, 7, 8, 9, 10+i)
		classifying.says(genai.Mark(1+i), 100, 1)
		writing.says(1, genai.Mark(100+i), 1, 2, 3, 10+i)
	}
	assert.Equal(t, []int{19, 0, 0}, []int{rewording.last.Stale, classifying.last.Near, writing.last.Near})
}

func TestOverlappingRepliesCountOnce(t *testing.T) {
	p := newPlayer()
	for range 4 {
		for range 5 {
			p.says(1, 2)
			p.pause(-990 * time.Millisecond)
		}
		p.pause(time.Second)
	}
	assert.Equal(t, 3, p.last.Stale)
}

func TestOrderOfArrivalAndOfCollectorsDoesNotMatter(t *testing.T) {
	whole := newPlayer()
	for i := range 12 {
		whole.says(1, genai.Mark(2+min(i, 3)), uint16(1+min(i, 3)))
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		var parts [2]Memory
		for _, i := range random.Perm(len(whole.Replies)) {
			parts[random.IntN(2)].Progress.addReply(&whole.Replies[i])
		}
		both := Memories{Own: &parts[0], Others: []*Memory{&parts[1]}}
		assert.Equal(t, 8, both.progress().Streak(&whole.config).Stale)
	}
}
