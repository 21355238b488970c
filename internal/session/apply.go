package session

import (
	"cmp"
	"slices"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/reuse"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// News is what one change gives the rules to look at. It is reused for the next.
type News struct {
	// CallWindow is how many tool calls a session keeps.
	CallWindow int
	Evidence   reuse.List[detect.Evidence]
	// MovedFailures are failed tool calls that turn out to be this session's.
	MovedFailures []detect.Call
	runCalls      []detect.Call
}

func (n *News) add(evidence detect.Evidence) { *n.Evidence.Add() = evidence }

// tell adds evidence for the caller to complete.
func (n *News) tell(news detect.News, agent string, time int64) *detect.Evidence {
	e := n.Evidence.Add()
	e.News, e.Agent, e.Time = news, agent, time
	return e
}

// Apply takes in any change but a move. The news must be judged, and then passed to Judged.
func (s Session) Apply(change *tracetree.Change, receipts *Receipts, news *News) {
	if change.Tree.Hooked {
		s.applyHooked(change, news)
		return
	}
	own := &s.Own.Data
	switch c := change.What.(type) {
	case *tracetree.Spent:
		if c.Totals.TakesBack() {
			s.takeBack(pricing.Totals{}.Minus(c.Totals), receipts, newestFirst)
		} else {
			s.give(&c.Totals, receipts)
		}
		s.noteSpent(c, news)
	case *tracetree.Called:
		if !s.leftToHooks(change.Time) {
			s.called(c, news)
		}
	case *tracetree.Replied:
		if s.replyLeftToHooks(&c.Reply) {
			own.hooks().Cost += c.Cost
		} else {
			s.replied(c, news)
		}
	case *tracetree.CallEchoed:
		own.Progress.RemoveCall(c.Span, 0)
		own.Calls = slices.DeleteFunc(own.Calls, func(call detect.Call) bool { return call.Span == c.Span })
	case *tracetree.FailedValidation:
		s.failedValidation(c, news)
	case *tracetree.Nested:
		news.add(detect.Evidence{News: detect.NewNesting, Span: c.Span, Time: cmp.Or(c.Time, own.LastEnd), Agent: c.Agent, Nesting: c.Nesting})
	case *tracetree.RunEnded:
		own.addEnding(&Ending{c.Agent, c.Span, c.Start, c.End, c.Failures, c.Continues})
	case *tracetree.TurnWithdrawn:
		own.changeTurn(change.Tree.ID, tracetree.TurnCost{Span: c.Span, Cost: -c.Cost, Calls: -c.Calls}, 0)
	case *tracetree.TurnEnded:
		// A correction waits for Corrected, since the next may undo what it shows.
		if own.changeTurn(change.Tree.ID, c.TurnCost, c.End); !c.Again {
			news.add(detect.Evidence{News: detect.NewTurns, Span: c.Last, Time: c.End, Agent: c.Agent, Turns: s.driftSeries()})
		}
	}
}

func (s Session) noteSpent(c *tracetree.Spent, news *News) {
	own := &s.Own.Data
	service := s.Service()
	own.noteLead(Lead{Service: c.Service, Since: c.Since, Trace: tracetree.HashTrace(c.Last.Trace), Rooted: c.Rooted})
	if c.End >= own.LastEnd {
		own.Last, own.LastEnd = c.Last, c.End
	}
	own.Limits, own.Accounts = own.Limits.Newer(c.Limits), own.Accounts.Join(c.Accounts)
	if c.Totals.Cost > 0 || c.Limits != nil || service != s.Service() {
		news.tell(detect.NewSpend, "", c.End).Span = c.Last
	}
}

// Judged makes the news old.
func (s Session) Judged(news *News) {
	own := &s.Own.Data
	for i := range news.Evidence {
		if e := &news.Evidence[i]; e.News&detect.NewCalls != 0 {
			for j := range own.Calls {
				own.Calls[j].Fresh = false
			}
		} else if e.News&detect.NewTurns != 0 && e.Corrects == "" {
			for j := range own.Turns {
				own.Turns[j].Fresh = false
			}
		}
	}
	news.Evidence.Clear()
	news.MovedFailures = nil
}

// Recover lets a run or turn that has ended well close the breaker, or end a warning. It returns the reports that it lifted.
func (s Session) Recover(change *tracetree.Change, terms breaker.Terms) []breaker.Report {
	switch c := change.What.(type) {
	case *tracetree.RunEnded:
		return s.Lift(func(r *breaker.Report) bool {
			return c.Recovered && r.Finding.Detector == detect.ValidationCascade && change.Tree.Within(r.Finding.Span, c.Span)
		})
	case *tracetree.TurnEnded:
		// The turn that tripped proves nothing by ending.
		proves := func(r *breaker.Report) bool { return !c.Refused && c.Start >= r.Finding.Time }
		if status := s.Status(terms); status.State == breaker.HalfOpen && proves(status.Cause) {
			s.OwnBreaker().RecoveredAt = s.Breaker().Next(terms.Now)
		}
		// A streak of stale replies goes on from turn to turn, and no_progress knows when it ends.
		return s.Lift(func(r *breaker.Report) bool {
			return r.Action == detect.Warn && r.Finding.Detector != detect.NoProgress && proves(r)
		})
	}
	return nil
}

// doubted returns the detector's trip that new evidence could lift, or nil.
func (s Session) doubted(detector detect.Detector) *detect.Finding {
	record := s.Breaker()
	if report := record.Latest(detector); report != nil && !report.Lifted && report.At > record.ResetAt {
		return &report.Finding
	}
	return nil
}
