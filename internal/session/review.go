package session

import (
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
)

// Review judges again what this collector has added from span time since on,
// now that other collectors' parts are in view. Theirs never counts as fresh:
// they review it themselves.
func (s *Session) Review(since int64, l Ledger) {
	own := &s.Own
	// A detector that has already tripped on this evidence is left alone.
	unjudged := func(detector detect.Detector, end int64) bool {
		trip := s.Breaker().Latest(detector)
		return end >= since && (trip == nil || end > trip.Finding.Time)
	}
	for i := range own.Calls {
		if call := &own.Calls[i]; unjudged(detect.ToolStorm, call.End) {
			call.Fresh = true
			run := slices.DeleteFunc(slices.Clone(own.Calls[:i+1]), func(c detect.Call) bool {
				return c.Span.Trace != call.Span.Trace || c.Run != call.Run
			})
			judge(l, s, detect.Evidence{News: detect.NewCalls, RunCalls: run, SessionCalls: s.Calls()})
			call.Fresh = false
		}
	}
	for i := range own.Endings {
		if e := &own.Endings[i]; len(e.Failures) > 0 && unjudged(detect.ValidationCascade, e.Failures[len(e.Failures)-1].Time) {
			s.judgeEnding(e, l)
		}
	}
	for i := range own.Turns {
		own.Turns[i].Fresh = own.Turns[i].End >= since
	}
	judge(l, s, detect.Evidence{News: detect.NewSpend | detect.NewTurns, Span: own.Last, Time: own.LastEnd, Turns: s.driftSeries()})
	own.markTurnsStale()
}
