package session

import (
	"github.com/otel-runguard/runguard/internal/recent"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// usualReplies is about how many a session that gets on keeps whole.
const usualReplies = 14

// Coming counts what a batch has for a session.
type Coming struct{ calls, replies int }

// Count takes in a change.
func (c *Coming) Count(change *tracetree.Change) {
	switch what := change.What.(type) {
	case *tracetree.Called:
		c.calls += len(what.New)
	case *tracetree.Replied:
		c.replies++
	}
}

// Expect grows the session's lists once for a batch, and not again and again.
func (s Session) Expect(c Coming, news *News) {
	own := &s.Own.Data
	own.Calls = recent.Reserve(own.Calls, c.calls, news.CallWindow)
	own.Progress.Replies = recent.Reserve(own.Progress.Replies, c.replies, usualReplies)
}
