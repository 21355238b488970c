package detect

import (
	"time"

	"github.com/otel-runguard/runguard/internal/genai"
)

const (
	// unseenReplyTime is allowed for a reply that has no span, before the time counts as a pause.
	unseenReplyTime = int64(time.Minute)
	// unseenResultTime is allowed for a call whose result was not recorded, as acting on a screen and capturing it takes a while.
	unseenResultTime = int64(15 * time.Second)
)

// gap is the time from one reply to the next, with the calls that are made in it. It is
// the one account of waiting: an agent that waits is not looping, and is only held to max_wait_usd.
type gap struct {
	// from is when the agent can have begun to wait, and busyUntil when its calls had ended.
	start, from, busyUntil int64
	// toldToWait is set when a result said that a job goes on.
	toldToWait bool
}

func gapFrom(start int64) gap { return gap{start: start, from: start, busyUntil: start} }

// add takes in a call that ended at a time. The time that a call takes is a wait, unless it fails.
func (g *gap) add(end int64, says genai.Says, failed, unseen bool) {
	g.busyUntil = max(g.busyUntil, end)
	g.toldToWait = g.toldToWait || says == genai.SaysWait
	switch {
	case failed:
		g.from = max(g.from, end)
	case unseen:
		g.from = max(g.from, min(end, g.start+unseenResultTime))
	}
}

// isWait reports whether the agent waited until its next reply began. If that has no span, next is when its call began.
func (g *gap) isWait(next int64, unseen bool, c *NoProgressConfig) bool {
	if unseen {
		next = max(g.busyUntil, next-unseenReplyTime)
	}
	return g.toldToWait || next-g.from >= int64(c.WaitAfter)
}

// waitedBefore reports whether the agent waited between this call and a later one.
// A failure is counted within its window, whatever the pauses.
func (c *Call) waitedBefore(later *Call, settings *NoProgressConfig) bool {
	if c.Failed || c.SameReply(later) {
		return false
	}
	start, next := c.ReplyEnd, later.Reply
	if c.ReplyEnd == 0 {
		start, next = c.Start, later.Start
	}
	g := gapFrom(start)
	g.add(c.End, c.Says, false, c.Outcome == 0)
	return g.isWait(next, c.ReplyEnd == 0, settings)
}

// waitedBefore reports whether the agent waited between this reply and a later one.
func (r *Reply) waitedBefore(later *Reply, settings *NoProgressConfig) bool {
	if r.Text != nil && later.Text != nil && later.Text.Inputs[0] == r.Text.Said && later.Text.Said != r.Text.Said {
		// It was handed its own reply, so there was nothing to wait for.
		return false
	}
	g := gapFrom(r.End)
	for i := range r.Calls {
		call := &r.Calls[i]
		end := call.End
		if end == 0 && (call.Failed || call.isUnseen()) {
			// It is known only from messages, and may have taken all the time.
			end = later.Start
		}
		g.add(end, call.Says, call.Failed, call.isUnseen())
	}
	return g.isWait(later.Start, later.Implied, settings)
}

// isPoll reports whether a result has told the reply to wait.
func (r *Reply) isPoll() bool {
	for i := range r.Calls {
		if r.Calls[i].Says == genai.SaysWait {
			return true
		}
	}
	return false
}
