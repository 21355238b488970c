package session

import (
	"cmp"
	"math"
	"time"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// hooksHold is how long after a hook's call the session's tool calls are taken from hooks alone.
// A program's spans tell of the same calls later, and often in other words, so a mix would neither add up nor match.
const hooksHold = int64(10 * time.Minute)

// Hooks is what a program's hooks have told of a session.
type Hooks struct {
	// At is the end of their latest call, and Calls is how many there were.
	At, Calls int64
	// Cost is that of replies which spans have told of, and waits for a hook's next reply.
	Cost pricing.Nanos
}

// ToolCalls counts a call once, whether hooks, spans or both have told of it.
func (s Session) ToolCalls() int64 {
	var hooked int64
	for part := range s.Parts() {
		if hooks := part.Data.Hooks; hooks != nil {
			hooked += hooks.Calls
		}
	}
	return max(hooked, s.Totals().ToolCalls)
}

// leftToHooks reports whether hooks speak for the calls that ended at a time.
func (s Session) leftToHooks(end int64) bool {
	for part := range s.Parts() {
		if hooks := part.Data.Hooks; hooks != nil && hooks.At != 0 && end <= hooks.At+hooksHold {
			return true
		}
	}
	return false
}

// replyLeftToHooks keeps back what hooks do not tell of: replies in words, and a provider's errors.
func (s Session) replyLeftToHooks(r *detect.Reply) bool {
	return !r.Failed && (r.AskedForTools || r.Text == nil) && s.leftToHooks(r.End)
}

func (d *Data) hooks() *Hooks {
	d.Hooks = cmp.Or(d.Hooks, &Hooks{})
	return d.Hooks
}

// applyHooked takes in a change to a trace that was made from hooks.
func (s Session) applyHooked(change *tracetree.Change, view *detect.View) {
	own := &s.Own.Data
	if !s.leftToHooks(change.Time) {
		// The spans of this very call may have come first.
		s.Tell(&detect.Superseded{Keeps: s.leftToHooks}, view)
	}
	hooks := own.hooks()
	hooks.At = max(hooks.At, change.Time)
	switch c := change.What.(type) {
	case *tracetree.Seen:
		hooks.Calls += c.ToolCalls
		// A hook's service is only its program's name, so any span's comes before it.
		own.noteTrace(EarlyTrace{Service: c.Service, Since: math.MaxInt64, Rooted: true})
		own.noteLast(c.Last, c.End)
	case *detect.Replied:
		c.Cost = hooks.Cost
		hooks.Cost = 0
		s.Tell(c, view)
	case *detect.Called, *detect.FailedValidation:
		s.Tell(c, view)
	}
}
