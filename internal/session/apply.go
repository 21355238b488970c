package session

import (
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Apply takes in any change but a move or an entry. The view's evidence must then be judged.
func (s Session) Apply(change *tracetree.Change, view *detect.View) {
	if change.Tree.Hooked {
		s.applyHooked(change, view)
		return
	}
	switch c := change.What.(type) {
	case *tracetree.Seen:
		s.noteSeen(c, view)
	case *tracetree.TurnWithdrawn:
		turn := detect.SpanRef{Trace: change.Tree.ID, Span: c.Span}
		s.Tell(&detect.TurnChanged{Turn: turn, Cost: -c.Cost, Calls: -c.Calls, Corrects: true}, view)
	case *tracetree.TurnEnded:
		turn := detect.SpanRef{Trace: change.Tree.ID, Span: c.Span}
		s.Tell(&detect.TurnChanged{Turn: turn, Last: c.Last, Agent: c.Agent, End: c.End, Cost: c.Cost, Calls: c.Calls, Corrects: c.Again}, view)
	case *detect.Called:
		if !s.leftToHooks(change.Time) {
			s.Tell(c, view)
		}
	case *detect.Replied:
		if s.replyLeftToHooks(&c.Reply) {
			s.Own.Data.hooks().Cost += c.Cost
		} else {
			s.Tell(c, view)
		}
	default:
		s.Tell(c, view)
	}
}

func (s Session) noteSeen(c *tracetree.Seen, view *detect.View) {
	own := &s.Own.Data
	service := s.Service()
	own.noteTrace(EarlyTrace{Service: c.Service, Since: c.Since, Trace: tracetree.HashTrace(c.Last.Trace), Rooted: c.Rooted})
	own.noteLast(c.Last, c.End)
	own.Limits = own.Limits.Tightest(c.Limits)
	s.addToolCalls(c.ToolCalls)
	if c.Limits != nil || service != s.Service() {
		offerSpend(c.Last, c.End, view)
	}
}

func (d *Data) noteLast(span detect.SpanRef, end int64) {
	if end >= d.LastEnd {
		d.Last, d.LastEnd = span, end
	}
}

// addToolCalls takes no more than the session has, since it may have been forgotten meanwhile.
func (s Session) addToolCalls(count int64) {
	if count < 0 {
		count = max(count, -s.Totals().ToolCalls)
	}
	s.Own.Totals.ToolCalls += count
}
