package session

import (
	"cmp"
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
// sub-agent's id are never fused. The news is this session's.
func (s Session) Move(from Session, moved *tracetree.Moved, tree *tracetree.Tree, receipts *Receipts, now int64, news *News) {
	old, belongs := &from.Own.Data, func(span detect.SpanRef) bool { return tree.Belongs(span, s.ID) }
	forgiven := from.takeBack(moved.Totals, receipts, oldestFirst)
	unspent := from.LiftUnspent()
	calls := recent.Extract(&old.Calls, func(c *detect.Call) bool { return belongs(c.Span) })
	endings := recent.Extract(&old.Endings, func(e *Ending) bool { return belongs(e.Span) })
	replies := recent.Extract(&old.Progress.Replies, func(r *detect.Reply) bool { return belongs(r.Span) })
	reports := from.takeReports(belongs)
	if moved.Left {
		old.Leads = slices.DeleteFunc(old.Leads, func(l Lead) bool { return l.Trace == tracetree.HashTrace(tree.ID) })
	}

	if receipt := s.give(&moved.Totals, receipts); forgiven > 0 {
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
	calls = slices.DeleteFunc(calls, func(c detect.Call) bool { return s.leftToHooks(c.End) })
	replies = slices.DeleteFunc(replies, func(r detect.Reply) bool { return s.replyLeftToHooks(&r) })
	s.receive(calls, endings, reports, news)
	s.receiveReplies(replies, news)
	// No rule reads this. It dates what has moved, which other collectors' parts may yet complete.
	news.add(detect.Evidence{Time: moved.Since})
	s.noteSpent(&moved.Spent, news)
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

// receive takes in evidence that has moved. It is judged with what was here, unless it has already tripped.
func (s Session) receive(calls []detect.Call, endings []Ending, reports []breaker.Report, news *News) {
	tripped := func(detector detect.Detector) bool {
		return slices.ContainsFunc(reports, func(r breaker.Report) bool { return r.Finding.Detector == detector })
	}
	own := &s.Own.Data
	fresh := len(own.Calls)+len(s.Others) > 0 && !tripped(detect.ToolStorm)
	for i := range calls {
		calls[i].Fresh = fresh
		if own.putCall(&calls[i], news.CallWindow); calls[i].Failed {
			news.MovedFailures = append(news.MovedFailures, calls[i])
		}
	}
	// Each run's calls may continue a pattern from the session's earlier turns.
	slices.SortStableFunc(calls, func(a, b detect.Call) int { return cmp.Or(cmp.Compare(a.Run, b.Run), cmp.Compare(a.Start, b.Start)) })
	for fresh && len(calls) > 0 {
		size := 1
		for size < len(calls) && calls[size].Run == calls[0].Run {
			size++
		}
		news.add(detect.Evidence{News: detect.NewCalls, RunCalls: calls[:size], SessionCalls: s.Calls()})
		calls = calls[size:]
	}
	for i := range endings {
		if own.addEnding(&endings[i]); !tripped(detect.ValidationCascade) {
			s.tellOfEnding(&endings[i], news)
		}
	}
}
