package detect

import (
	"cmp"
	"slices"

	"github.com/otel-runguard/runguard/internal/compact"
	"github.com/otel-runguard/runguard/internal/recent"
)

// StormMemory is what tool_storm remembers of a session.
type StormMemory struct {
	// Calls is the latest, in order of end.
	Calls []Call
}

// Calls returns the recent tool calls, oldest first, for reading only.
func (m *Memories) Calls() []Call {
	return gather(m, func(m *Memory) []Call { return m.Storm.Calls }, func(a, b Call) int {
		return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.Start, b.Start), cmp.Compare(a.Span.Span, b.Span.Span))
	})
}

func (m *StormMemory) take(event any, v *View) {
	switch event := event.(type) {
	case *Called:
		m.called(event, v)
	case *Replied:
		m.replied(&event.Reply)
	case *CallEchoed:
		m.Calls = slices.DeleteFunc(m.Calls, func(c Call) bool { return c.Span == event.Span })
	case *Superseded:
		m.Calls = slices.DeleteFunc(m.Calls, func(c Call) bool { return !event.Keeps(c.End) })
	case *Moved:
		m.moved(event, v)
	}
}

func (m *StormMemory) called(c *Called, v *View) {
	v.runCalls = append(v.runCalls[:0], c.Run...)
	trip, late := v.Session.LastTrip(ToolStorm), false
	for _, i := range c.New {
		call := &v.runCalls[i]
		call.Fresh = true
		m.put(call, v.CallWindow)
		late = late || trip.stands() && call.End < trip.Time
	}
	if late {
		m.doubt(trip.Finding, c.Run, v)
	}
	e := m.offer(v.runCalls, v.Calls(), v)
	e.Agent, e.Time = c.Agent, c.lastEnd()
}

func (c *Called) lastEnd() int64 { return c.Run[c.New[len(c.New)-1]].End }

func (m *StormMemory) offer(run, session []Call, v *View) *Evidence {
	e := v.offerFrom(m, ToolStorm)
	e.RunCalls, e.SessionCalls = run, session
	return e
}

// replied keeps the time that a closing answer took from passing for a pause before the next turn's first call.
func (m *StormMemory) replied(r *Reply) {
	if len(m.Calls) == 0 || r.AskedForTools {
		return
	}
	if last := &m.Calls[len(m.Calls)-1]; last.Span.Trace == r.Span.Trace && last.ReplyEnd != 0 {
		last.ReplyEnd += r.End - r.Start
	}
}

// doubt has a trip judged again, if all of its calls are still known. A call that came late may lie between them.
func (m *StormMemory) doubt(trip *Finding, run []Call, v *View) {
	among := func(calls []Call, span SpanRef) int {
		return slices.IndexFunc(calls, func(c Call) bool { return c.Span == span })
	}
	all := v.Calls()
	if at := among(all, trip.Span); at >= 0 && among(run, trip.Span) < 0 {
		run = runOf(&all[at], all)
	}
	if trip.WholeEvidence() && among(run, trip.Span) >= 0 && among(all, trip.Evidence[0]) >= 0 {
		fresh := func(c *Call) bool { return c.Span == trip.Span }
		m.offer(marked(run, fresh), marked(all, fresh), v).Corrects = true
	}
}

// moved has the calls judged with what was here, unless they have already tripped.
func (m *StormMemory) moved(moved *Moved, v *View) {
	calls := recent.Extract(&moved.From.Storm.Calls, func(c *Call) bool { return moved.Belongs(c.Span) })
	calls = slices.DeleteFunc(calls, func(c Call) bool { return moved.SkipsCall(&c) })
	fresh := len(m.Calls)+len(v.Others) > 0 && !slices.Contains(moved.Tripped, ToolStorm)
	for i := range calls {
		calls[i].Fresh = fresh
		m.put(&calls[i], v.CallWindow)
		if calls[i].Failed {
			v.MovedFailures = append(v.MovedFailures, calls[i])
		}
	}
	if !fresh {
		return
	}
	// Each run's calls may continue a pattern from the session's earlier turns.
	slices.SortStableFunc(calls, func(a, b Call) int { return cmp.Or(cmp.Compare(a.Run, b.Run), cmp.Compare(a.Start, b.Start)) })
	for len(calls) > 0 {
		size := 1
		for size < len(calls) && calls[size].Run == calls[0].Run {
			size++
		}
		m.offer(calls[:size], v.Calls(), v)
		calls = calls[size:]
	}
}

func (m *StormMemory) review(since int64, v *View, judge func()) {
	for i := range m.Calls {
		call := &m.Calls[i]
		if call.End < since || !v.Session.LastTrip(ToolStorm).precedes(call.End) {
			continue
		}
		fresh := func(c *Call) bool { return c.Span == call.Span && c.Quote == call.Quote }
		e := m.offer(marked(runOf(call, m.Calls[:i+1]), fresh), marked(v.Calls(), fresh), v)
		e.Agent = v.agentOf(SpanRef{Trace: call.Span.Trace, Span: call.Run})
		judge()
	}
}

func (m *StormMemory) judged(*Evidence, *Config, bool) {
	for i := range m.Calls {
		m.Calls[i].Fresh = false
	}
}

var callBytes = compact.SizeOf[Call]()

func (m *StormMemory) bytes() int {
	bytes := cap(m.Calls) * callBytes
	for i := range m.Calls {
		bytes += m.Calls[i].Words.Bytes()
	}
	return bytes
}

// put adds a call, or replaces the earlier copy of it.
func (m *StormMemory) put(call *Call, window int) {
	at := recent.Place(m.Calls, call.End, func(c *Call) int64 { return c.End })
	for i := at - 1; i >= 0 && m.Calls[i].End == call.End; i-- {
		if m.Calls[i].Span == call.Span && m.Calls[i].Quote == call.Quote {
			m.Calls[i] = *call
			return
		}
	}
	m.Calls = recent.Insert(m.Calls, at, call, window)
}

// runOf returns those of the calls that the same run made as call, in order of start.
func runOf(call *Call, calls []Call) []Call {
	run := slices.DeleteFunc(slices.Clone(calls), func(c Call) bool { return c.Span.Trace != call.Span.Trace || c.Run != call.Run })
	slices.SortStableFunc(run, func(a, b Call) int { return cmp.Compare(a.Start, b.Start) })
	return run
}

// marked returns a copy of calls in which just those that match are fresh.
func marked(calls []Call, fresh func(*Call) bool) []Call {
	calls = slices.Clone(calls)
	for i := range calls {
		calls[i].Fresh = fresh(&calls[i])
	}
	return calls
}
