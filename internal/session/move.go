package session

import (
	"slices"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/recent"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// longAgo dates a report that a reset has ended, so that it only marks its evidence as used.
const longAgo = 1

// Move brings spans here from another session, with their evidence and trips. Their money follows from the ledger.
// It takes only this trace's, so two callers that use one sub-agent's id are never fused. The view's evidence is this session's.
func (s Session) Move(from Session, moved *tracetree.Moved, tree *tracetree.Tree, view *detect.View) {
	old := &from.Own.Data
	belongs := func(span detect.SpanRef) bool { return tree.Belongs(span, s.ID) }
	from.addToolCalls(-moved.ToolCalls)
	if moved.Left {
		old.EarlyTraces = slices.DeleteFunc(old.EarlyTraces, func(t EarlyTrace) bool { return t.Trace == tracetree.HashTrace(tree.ID) })
	}
	reports := from.takeReports(belongs)
	for _, report := range reports {
		s.OwnBreaker().Add(report)
	}
	event := &detect.Moved{
		From: &old.Memory, Belongs: belongs,
		SkipsCall: func(c *detect.Call) bool { return s.leftToHooks(c.End) }, SkipsReply: s.replyLeftToHooks,
	}
	for i := range reports {
		event.Tripped = append(event.Tripped, reports[i].Finding.Detector)
	}
	s.Tell(event, view)
	// No rule reads this. It dates what has moved, which other collectors' parts may yet complete.
	view.Evidence.Add().Time = moved.Since
	s.noteSeen(&moved.Seen, view)
}

// TakeOverOrder follows spans or money that have come from another session, of a trace that began at the given stamp.
// Spans can only be told apart from a session that has others too. So an order follows them if it can have meant nothing else.
func (s Session) TakeOverOrder(from Session, traceBegan, now int64) {
	order := from.Breaker().Ordered(now)
	meantThem := from.ID.IsTraceID() || order.At > traceBegan && from.Totals() == pricing.Totals{}
	if order.At != 0 && meantThem && order.At > s.lastOrder() {
		s.OwnBreaker().Order = order
	}
}

func (s Session) lastOrder() int64 {
	if record := s.Breaker(); record != nil {
		return max(record.Order.At, record.ResetAt)
	}
	return 0
}

// takeReports removes the reports of spans that are leaving.
func (s Session) takeReports(leaving func(detect.SpanRef) bool) []breaker.Report {
	own := s.Own.Data.Breaker
	if own == nil {
		return nil
	}
	taken := recent.Extract(&own.Reports, func(r *breaker.Report) bool { return r.Finding.Detector != detect.Budget && leaving(r.Finding.Span) })
	for i := range taken {
		if r := &taken[i]; r.At <= s.Breaker().ResetAt {
			r.At, r.Action = longAgo, detect.Alert
		}
	}
	return taken
}
