package session

import (
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Apply takes in any change but a move. The view's evidence must then be judged.
func (s Session) Apply(change *tracetree.Change, receipts *Receipts, view *detect.View) {
	if change.Tree.Hooked {
		s.applyHooked(change, view)
		return
	}
	switch c := change.What.(type) {
	case *tracetree.Spent:
		if c.Totals.TakesBack() {
			s.takeBack(pricing.Totals{}.Minus(c.Totals), receipts, newestFirst)
		} else {
			s.give(&c.Totals, receipts)
		}
		s.noteSpent(c, view)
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

func (s Session) noteSpent(c *tracetree.Spent, view *detect.View) {
	own := &s.Own.Data
	service := s.Service()
	own.noteTrace(EarlyTrace{Service: c.Service, Since: c.Since, Trace: tracetree.HashTrace(c.Last.Trace), Rooted: c.Rooted})
	if c.End >= own.LastEnd {
		own.Last, own.LastEnd = c.Last, c.End
	}
	own.Limits = own.Limits.Tightest(c.Limits)
	own.Accounts = own.Accounts.Join(c.Accounts)
	if c.Totals.Cost > 0 || c.Limits != nil || service != s.Service() {
		offerSpend(c.Last, c.End, view)
	}
}
