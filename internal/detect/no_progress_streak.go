package detect

import (
	"math"

	"github.com/otel-runguard/runguard/internal/pricing"
)

// Streak is the repeats that a session ends in.
type Streak struct {
	// Stale counts the stale replies in a row since the last pause, and Near also counts those that are nearly stale.
	Stale, Near int
	// Idle counts them with the pauses aside, and IdleCost is what those cost.
	Idle     int
	IdleCost pricing.Nanos
	// IdleMoves is set if some of those are polls whose numbers change, as a job's progress does.
	IdleMoves bool
	// LatelyStale and LatelyUnseen count the repeats in each window, with new replies between them.
	// Each is zero unless the newest reply is of its kind.
	LatelyStale, LatelyUnseen int
	// RepeatsFrom is the start of the oldest repeat that was counted for a window, or zero.
	RepeatsFrom int64
	// After is the start of the last reply that brought something new, and
	// IdleAfter that of the last that was not quite stale.
	After, IdleAfter int64
	// Unsure is set when the row ends at a reply of which too little is known.
	Unsure bool
	// Counted is the repeats that are kept whole, newest first. InRow of them have no new reply between.
	Counted []*Reply
	InRow   int
}

// window is the latest replies, of which enough must be repeats.
type window struct{ size, enough int }

// spare is how many may be new.
func (w window) spare() int { return w.size - w.enough }

// staleWindow is 9 of 12 by default. An agent that rereads two files before each edit has 8.
func (c *NoProgressConfig) staleWindow() window {
	return window{size: 2 * c.Replies, enough: 2*c.Replies - c.Replies/2}
}

// unseenWindow is 24 of 30 by default.
func (c *NoProgressConfig) unseenWindow() window {
	return window{size: (unseenTimes + 1) * c.Replies, enough: unseenTimes * c.Replies}
}

// tally counts replies into a Streak, from the newest back.
type tally struct {
	Streak
	config *NoProgressConfig
	// inRow holds until a reply is more than near, idle until one is more than stale or a poll,
	// exact until one is more than stale, and unpaused until the agent has waited.
	inRow, idle, exact, unpaused bool
	// newest is the level of the first reply that was counted. seen is how many were, and others how many were not repeats.
	newest       novelty
	seen, others int
}

// Streak reads the replies from the newest back, so a session that gets on costs one reply's work.
func (p *Progress) Streak(c *Config) Streak {
	t := tally{config: &c.NoProgress, inRow: true, idle: true, exact: true, unpaused: true}
	t.After, t.IdleAfter = math.MinInt64, math.MinInt64
	until := int64(math.MaxInt64)
	for i := len(p.Replies) - 1; i >= 0 && (t.inRow || t.windowIsOpen()); i-- {
		r := &p.Replies[i]
		level := p.noveltyOf(i, c)
		switch {
		case level == unknown && p.isToldTwice(i):
			continue
		case level != fresh && p.isIncomplete(i, level):
			before, paused := p.pauseBefore(i, t.config)
			t.unpaused = t.unpaused && (!paused || before != nil && before.Failed)
			continue
		case level == unknown || r.Start < p.From || level == fresh && t.seen == 0:
			t.endRow(r, level)
			return t.Streak
		case level > near:
			t.endRow(r, level)
		case r.End <= p.Since:
			// A peer has replies of that time that it no longer keeps whole.
			continue
		case level == near:
			t.noteNear(r)
		}
		// Replies that are made side by side count as one repeat.
		if r.End > until && level != fresh {
			continue
		}
		until = r.Start
		before, paused := p.pauseBefore(i, t.config)
		if paused && before != nil && before.Failed {
			continue
		}
		t.count(r, level)
		t.unpaused = t.unpaused && !paused
	}
	if t.idle && t.InRow > 0 && p.Since > p.From {
		t.Idle += p.Idle
		t.IdleCost += p.IdleCost
	}
	return t.Streak
}

// windowIsOpen reports whether older replies could still count for a window.
func (t *tally) windowIsOpen() bool {
	w := t.config.staleWindow()
	if t.newest == unseen {
		w = t.config.unseenWindow()
	}
	return t.unpaused && t.seen < w.size && t.others <= w.spare()
}

func (t *tally) endRow(r *Reply, level novelty) {
	if t.inRow {
		t.After, t.IdleAfter, t.Unsure = r.Start, max(t.IdleAfter, r.Start), level == unknown
	}
	t.inRow, t.idle, t.exact = false, false, false
}

func (t *tally) noteNear(r *Reply) {
	t.exact = false
	switch {
	case t.idle && r.isPoll():
		t.IdleMoves = true
	case t.idle:
		t.idle, t.IdleAfter = false, r.Start
	}
}

func (t *tally) count(r *Reply, level novelty) {
	if t.seen == 0 {
		t.newest = level
	}
	if t.idle {
		t.Idle++
		t.IdleCost += r.Cost
	}
	if t.inRow && t.unpaused {
		t.Near++
	}
	if t.exact && t.unpaused {
		t.Stale++
	}
	inWindow := t.windowIsOpen() && t.countInWindow(r, level)
	t.seen++
	inRow := t.idle || t.inRow && t.unpaused
	if len(t.Counted) < maxEvidence && (inRow || inWindow) {
		t.Counted = append(t.Counted, r)
		if inRow {
			t.InRow++
		}
	}
}

// countInWindow reports whether the reply is one of the window's repeats.
func (t *tally) countInWindow(r *Reply, level novelty) bool {
	switch {
	case t.newest == unseen && level <= unseen:
		t.LatelyUnseen++
	case level != stale:
		t.others++
		return false
	case t.newest == stale:
		t.LatelyStale++
	}
	t.RepeatsFrom = r.Start
	return true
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

// pauseBefore returns the reply that this one follows, and whether the agent waited between the two.
func (p *Progress) pauseBefore(i int, c *NoProgressConfig) (before *Reply, paused bool) {
	r := &p.Replies[i]
	before = p.replyBefore(i)
	if before == nil {
		return nil, p.Since != 0 && r.Start-p.Since >= int64(c.WaitAfter)
	}
	return before, before.waitedBefore(r, c)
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
