package session

import (
	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// memories lists the other collectors' in buffer.
func (s Session) memories(buffer []*detect.Memory) detect.Memories {
	for _, part := range s.Others {
		buffer = append(buffer, &part.Data.Memory)
	}
	return detect.Memories{Own: &s.Own.Data.Memory, Others: buffer}
}

func (s Session) showIn(view *detect.View) {
	view.Session = s
	view.Memories = s.memories(view.Others[:0])
}

// Tell gives an event to the detectors. The view's evidence must then be judged.
func (s Session) Tell(event any, view *detect.View) {
	s.showIn(view)
	view.Take(event)
}

// Review has what this collector has added from a span time on judged again, now that others' parts are in view.
func (s Session) Review(since int64, view *detect.View, judge func()) {
	own := &s.Own.Data
	// What came before a reset must not undo it.
	if record := s.Breaker(); record != nil && uint64(record.ResetAt) >= s.Own.Seq {
		since = own.LastEnd + 1
	}
	s.showIn(view)
	view.Review(since, judge)
	offerSpend(own.Last, own.LastEnd, view).Agent = view.LastAgent()
	judge()
}

func offerSpend(last detect.SpanRef, end int64, view *detect.View) *detect.Evidence {
	e := view.Offer(detect.Budget)
	e.Span, e.Time = last, end
	return e
}

// Calls returns the recent tool calls of all parts, oldest first, for reading only.
func (s Session) Calls() []detect.Call {
	memories := s.memories(nil)
	return memories.Calls()
}

// Turns returns the finished turns of all parts, oldest first, for reading only.
func (s Session) Turns() []detect.Turn {
	memories := s.memories(nil)
	return memories.Turns()
}

// LastSpan implements detect.Session.
func (s Session) LastSpan() (detect.SpanRef, int64) { return s.Own.Data.Last, s.Own.Data.LastEnd }

// LastTrip implements detect.Session.
func (s Session) LastTrip(detector detect.Detector) detect.LastTrip {
	record := s.Breaker()
	report := record.Latest(detector)
	if report == nil {
		return detect.LastTrip{}
	}
	return detect.LastTrip{Finding: &report.Finding, Action: report.Action, Lifted: report.Lifted, Reset: report.At <= record.ResetAt}
}

// Recover lets a run or turn that has ended well close the breaker, or end a warning. It returns the reports that it lifted.
func (s Session) Recover(change *tracetree.Change, terms breaker.Terms) []breaker.Report {
	switch c := change.What.(type) {
	case *detect.RunEnded:
		return s.Lift(func(r *breaker.Report) bool {
			return c.Recovered && r.Finding.EndsWhenRunRecovers() && change.Tree.Within(r.Finding.Span, c.Span)
		})
	case *tracetree.TurnEnded:
		// The turn that tripped proves nothing by ending.
		proves := func(r *breaker.Report) bool { return !c.Refused && c.Start >= r.Finding.Time }
		if status := s.Status(terms); status.State == breaker.HalfOpen && proves(status.Cause) {
			s.OwnBreaker().RecoveredAt = s.Breaker().Next(terms.Now)
		}
		return s.Lift(func(r *breaker.Report) bool {
			return r.Action == detect.Warn && !r.Finding.OutlastsTurns() && proves(r)
		})
	}
	return nil
}
