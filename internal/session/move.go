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

// Move brings spans here from another session, with their spend, evidence and trips, and what an
// operator did about them. It takes only what this trace gave, so two callers that use one
// sub-agent's id are never fused. The view's evidence is this session's.
func (s Session) Move(from Session, moved *tracetree.Moved, tree *tracetree.Tree, receipts *Receipts, now int64, view *detect.View) {
	old := &from.Own.Data
	belongs := func(span detect.SpanRef) bool { return tree.Belongs(span, s.ID) }
	forgiven := from.takeBack(moved.Totals, receipts, oldestFirst)
	unspent := from.LiftUnspent()
	reports := from.takeReports(belongs)
	if moved.Left {
		old.EarlyTraces = slices.DeleteFunc(old.EarlyTraces, func(t EarlyTrace) bool { return t.Trace == tracetree.HashTrace(tree.ID) })
	}

	receipt := s.give(&moved.Totals, receipts)
	if forgiven > 0 {
		receipt.Forgiven += forgiven
		s.OwnBreaker().Carry(forgiven, receipt.ResetAt)
	}
	// Spans can only be told apart from a session that has others too. So an order follows
	// them if it can have meant nothing else.
	order := from.Breaker().Ordered(now)
	meantThem := from.ID.IsTraceID() || order.At > receipts.of(from).OrderAt && from.Totals() == pricing.Totals{}
	if order.At != 0 && meantThem && order.At > s.lastOrder() {
		s.OwnBreaker().Order = order
	}
	for _, report := range unspent {
		if s.Spend() >= pricing.FromUSD(report.Finding.Threshold) && s.Breaker().SpendReported(detect.Alert) == 0 {
			s.OwnBreaker().Add(report)
		}
	}
	for _, report := range reports {
		s.OwnBreaker().Add(report)
	}
	if moved.Left {
		*receipts = slices.DeleteFunc(*receipts, func(r Receipt) bool { return r.Session == from.ID.Hash && r.Given == pricing.Totals{} })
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
	s.noteSpent(&moved.Spent, view)
}

func (s Session) lastOrder() int64 {
	if record := s.Breaker(); record != nil {
		return max(record.Order.At, record.ResetAt)
	}
	return 0
}

// takeReports removes the reports of spans that are leaving, and the budget's that have been lifted.
func (s Session) takeReports(leaving func(detect.SpanRef) bool) []breaker.Report {
	own := s.Own.Data.Breaker
	if own == nil {
		return nil
	}
	own.Reports = slices.DeleteFunc(own.Reports, func(r breaker.Report) bool {
		return r.Finding.Detector == detect.Budget && r.Lifted && len(s.Others) == 0
	})
	taken := recent.Extract(&own.Reports, func(r *breaker.Report) bool { return r.Finding.Detector != detect.Budget && leaving(r.Finding.Span) })
	for i := range taken {
		if r := &taken[i]; r.At <= s.Breaker().ResetAt {
			r.At, r.Action = longAgo, detect.Alert
		}
	}
	return taken
}
