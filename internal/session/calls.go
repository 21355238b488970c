package session

import (
	"cmp"
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/recent"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Calls returns the recent tool calls of all parts, oldest first, for reading only.
func (s Session) Calls() []detect.Call {
	return gather(s, func(d *Data) []detect.Call { return d.Calls }, func(a, b detect.Call) int {
		return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.Start, b.Start), cmp.Compare(a.Span.Span, b.Span.Span))
	})
}

func (s Session) called(c *tracetree.Called, news *News) {
	news.runCalls = append(news.runCalls[:0], c.Run...)
	trip, late := s.doubted(detect.ToolStorm), false
	for _, i := range c.New {
		call := &news.runCalls[i]
		call.Fresh = true
		s.Own.Data.putCall(call, news.CallWindow)
		s.Own.Data.Progress.AddCall(call)
		late = late || trip != nil && call.End < trip.Time
	}
	if late {
		s.doubtStorm(trip, c.Run, news)
	}
	e := news.tell(detect.NewCalls|detect.NewReplies, c.Agent, c.Run[c.New[len(c.New)-1]].End)
	e.RunCalls, e.SessionCalls, e.Progress = news.runCalls, s.Calls(), s.Progress()
}

// doubtStorm has a trip judged again, if all of its calls are still known. A call that came late may lie between them.
func (s Session) doubtStorm(trip *detect.Finding, run []detect.Call, news *News) {
	among := func(calls []detect.Call, span detect.SpanRef) int {
		return slices.IndexFunc(calls, func(c detect.Call) bool { return c.Span == span })
	}
	all := s.Calls()
	if among(run, trip.Span) < 0 {
		if at := among(all, trip.Span); at >= 0 {
			run = runOf(&all[at], all)
		}
	}
	if trip.WholeEvidence() && among(run, trip.Span) >= 0 && among(all, trip.Evidence[0]) >= 0 {
		fresh := func(c *detect.Call) bool { return c.Span == trip.Span }
		news.add(detect.Evidence{News: detect.NewCalls, Corrects: detect.ToolStorm, RunCalls: marked(run, fresh), SessionCalls: marked(all, fresh)})
	}
}

// runOf returns those of the calls that the same run made as call, in order of start.
func runOf(call *detect.Call, calls []detect.Call) []detect.Call {
	run := slices.DeleteFunc(slices.Clone(calls), func(c detect.Call) bool { return c.Span.Trace != call.Span.Trace || c.Run != call.Run })
	slices.SortStableFunc(run, func(a, b detect.Call) int { return cmp.Compare(a.Start, b.Start) })
	return run
}

// marked returns a copy of calls in which just those that match are fresh.
func marked(calls []detect.Call, fresh func(*detect.Call) bool) []detect.Call {
	calls = slices.Clone(calls)
	for i := range calls {
		calls[i].Fresh = fresh(&calls[i])
	}
	return calls
}

// putCall adds a call, or replaces the earlier copy of it, in order of end time.
func (d *Data) putCall(call *detect.Call, window int) {
	at := recent.Place(d.Calls, call.End, func(c *detect.Call) int64 { return c.End })
	for i := at - 1; i >= 0 && d.Calls[i].End == call.End; i-- {
		if d.Calls[i].Span == call.Span && d.Calls[i].Quote == call.Quote {
			d.Calls[i] = *call
			return
		}
	}
	d.Calls = recent.Insert(d.Calls, at, call, window)
}
