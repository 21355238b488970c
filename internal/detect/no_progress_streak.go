package detect

import (
	"math"
	"slices"
	"time"

	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
)

const (
	// maxNovelty is the share of new words up to which a reply says nothing new.
	maxNovelty = 0.15
	// unseenReplyTime is allowed for a reply that has no span, before the time counts as a pause.
	unseenReplyTime = time.Minute
)

// Streak is the stale replies that a session ends in.
type Streak struct {
	// Stale counts them since the last pause, and Near also counts those that are nearly stale.
	Stale, Near int
	// Idle counts them with the pauses aside, and IdleCost is what those cost.
	Idle     int
	IdleCost pricing.Nanos
	// After is the start of the last reply that brought something new, and
	// IdleAfter that of the last that was not quite stale.
	After, IdleAfter int64
	// Unsure is set when it ends at a reply of which too little is known.
	Unsure bool
	// Counted is the replies of the streak that are kept whole, newest first.
	Counted []*Reply
}

// novelty is what a reply brought. A reply is as new as the newest thing in it.
type novelty uint8

const (
	stale novelty = iota
	near
	// unknown is for what was not recorded, or has not come yet.
	unknown
	fresh
)

// Streak reads the replies from the newest back, so a session that gets on costs one reply's work.
func (p *Progress) Streak(c *Config) Streak {
	s := Streak{After: math.MinInt64, IdleAfter: math.MinInt64}
	exact, unpaused := true, true
	until := int64(math.MaxInt64)
	for i := len(p.Replies) - 1; i >= 0; i-- {
		r := &p.Replies[i]
		level := p.noveltyOf(i, c)
		switch {
		case level == unknown && p.isToldTwice(i):
			continue
		case level != fresh && p.isIncomplete(i, level):
			before, paused := p.pauseBefore(i, c.NoProgress.WaitAfter)
			unpaused = unpaused && (!paused || before != nil && before.Failed)
			continue
		case level > near || r.Start < p.From:
			s.After, s.IdleAfter, s.Unsure = r.Start, max(s.IdleAfter, r.Start), level == unknown
			return s
		case r.End <= p.Since:
			// A peer has replies of that time that it no longer keeps whole.
			continue
		case level == near && exact:
			exact, s.IdleAfter = false, r.Start
		}
		if r.End > until {
			continue
		}
		until = r.Start
		before, paused := p.pauseBefore(i, c.NoProgress.WaitAfter)
		if paused && before != nil && before.Failed {
			continue
		}
		s.count(r, exact, unpaused)
		unpaused = unpaused && !paused
	}
	if exact && len(s.Counted) > 0 && p.Since > p.From {
		s.Idle, s.IdleCost = s.Idle+p.Idle, s.IdleCost+p.IdleCost
	}
	return s
}

func (s *Streak) count(r *Reply, exact, unpaused bool) {
	if exact {
		s.Idle, s.IdleCost = s.Idle+1, s.IdleCost+r.Cost
	}
	if unpaused {
		s.Near++
	}
	if exact && unpaused {
		s.Stale++
	}
	if len(s.Counted) < maxEvidence && (exact || unpaused) {
		s.Counted = append(s.Counted, r)
	}
}

// isIncomplete reports whether a reply's calls, or a span with its content, may yet come, since no reply has followed it.
func (p *Progress) isIncomplete(i int, level novelty) bool {
	r := &p.Replies[i]
	last := len(p.Replies) - 1
	return (level == unknown || len(r.Calls) > 0) && (i == last || p.Replies[last].Start < r.End)
}

// isToldTwice reports whether a second instrumentation's span says more of the same reply.
func (p *Progress) isToldTwice(i int) bool {
	r := &p.Replies[i]
	if len(r.Calls) > 0 {
		return false
	}
	tells := func(o *Reply) bool {
		nested := o.Start <= r.Start && r.End <= o.End || r.Start <= o.Start && o.End <= r.End
		return nested && o.Span.Trace == r.Span.Trace && (o.Text != nil || len(o.Calls) > 0)
	}
	return i > 0 && tells(&p.Replies[i-1]) || i+1 < len(p.Replies) && tells(&p.Replies[i+1])
}

func (p *Progress) noveltyOf(i int, c *Config) novelty {
	r := &p.Replies[i]
	earlier := &past{Marks: p.Marks, Replies: p.Replies[:i], Until: r.Start}
	switch {
	case r.Failed:
		return stale
	case len(r.Calls) == 0 && r.Text != nil:
		if earlier.knowsAll(r.Text.Inputs[:]) && (earlier.knows(r.Text.CutAt) || earlier.knows(r.Text.Said) || p.saysNothingNew(i)) {
			return stale
		}
		return fresh
	}
	level := stale
	if r.Withheld || len(r.Calls) == 0 {
		level = unknown
	}
	for j := range r.Calls {
		d := &r.Calls[j]
		switch allowed := c.ToolStorm.allowed(d.Tool); {
		case d.Same == 0:
			level = unknown
		case earlier.knowsOften(d.Same, allowed):
		case earlier.knowsOften(d.Near, allowed) || earlier.knowsOften(d.Result, allowed):
			level = max(level, near)
		default:
			return fresh
		}
	}
	switch {
	case r.Heard.Masked == 0 || earlier.knows(r.Heard.Masked):
		return level
	case earlier.knows(r.Heard.Digitless):
		return max(level, near)
	}
	return fresh
}

func (p *Progress) saysNothingNew(i int) bool {
	var buffer [rememberedTexts]*genai.Sketch
	others, r := buffer[:0], &p.Replies[i]
	for j := i - 1; j >= 0 && len(others) < rememberedTexts; j-- {
		if o := &p.Replies[j]; o.Text != nil && o.End <= r.Start {
			others = append(others, &o.Text.Words)
		}
	}
	for j := len(p.Texts) - 1; j >= 0 && len(others) < rememberedTexts; j-- {
		others = append(others, &p.Texts[j])
	}
	return r.Text.Words.Novelty(others) <= maxNovelty
}

// pauseBefore returns the reply that this one follows, and whether the agent waited between the two.
func (p *Progress) pauseBefore(i int, least time.Duration) (before *Reply, paused bool) {
	r := &p.Replies[i]
	before = p.replyBefore(i)
	if before == nil {
		return nil, p.Since != 0 && r.Start-p.Since >= int64(least)
	}
	from, busyUntil := before.End, before.End
	for j := range before.Calls {
		d := &before.Calls[j]
		if d.Failed && d.End == 0 {
			return before, false
		}
		if d.Failed {
			from = max(from, d.End)
		}
		busyUntil = max(busyUntil, d.End)
	}
	until := r.Start
	if r.Implied {
		until = max(busyUntil, until-int64(unseenReplyTime))
	}
	return before, until-from >= int64(least)
}

// replyBefore prefers the reply's own run, so that workers who take turns do not
// hide each other's pauses. A sub-agent's work in between is no pause, though.
func (p *Progress) replyBefore(i int) (latest *Reply) {
	r := &p.Replies[i]
	for j := i - 1; j >= 0; j-- {
		o := &p.Replies[j]
		if o.End >= r.End && o.Start < r.End {
			// It is around this reply, and not before it.
			continue
		}
		if latest == nil {
			latest = o
		}
		if r.Run == 0 || r.Implied || o.Prompted && o.Run != r.Run || o.Failed {
			break
		}
		if o.Run == r.Run {
			return o
		}
	}
	return latest
}

// past is what a session had seen by a time.
type past struct {
	Marks   []genai.Mark
	Replies []Reply
	Until   int64
}

func (p *past) knows(mark genai.Mark) bool { return p.knowsOften(mark, 1) }

func (p *past) knowsAll(marks []genai.Mark) bool {
	return !slices.ContainsFunc(marks, func(mark genai.Mark) bool { return mark != 0 && !p.knows(mark) })
}

func (p *past) knowsOften(mark genai.Mark, times int) bool {
	if mark == 0 {
		return false
	}
	for i := len(p.Replies) - 1; i >= 0 && times > 0; i-- {
		if r := &p.Replies[i]; r.End <= p.Until && r.has(mark) {
			times--
		}
	}
	for rest := p.Marks; times > 0; times-- {
		at := slices.Index(rest, mark)
		if at < 0 {
			return false
		}
		rest = rest[at+1:]
	}
	return true
}

func (r *Reply) has(mark genai.Mark) bool {
	for i := range r.Calls {
		if d := &r.Calls[i]; d.Same == mark || d.Near == mark || d.Result == mark {
			return true
		}
	}
	return r.Heard.Masked == mark || r.Heard.Digitless == mark ||
		r.Text != nil && (r.Text.Said == mark || r.Text.CutAt == mark || slices.Contains(r.Text.Inputs[:], mark))
}
