package session

import (
	"cmp"
	"slices"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
)

// post brings the session of share i up to date, moving the share first if a
// better session is known, and returns that session locked.
func (t *Trace) post(i shareRef, l Ledger) *Session {
	sh := &t.Shares[i]
	home := t.home(sh.Key, sh.branch())
	var moved parcel
	if sh.Home != nil && !sameSession(sh.Home, home) {
		moved = t.withdraw(sh, home, l)
		t.reassignFailures(moved.calls, sh.Service, home, l)
	}
	sh.Home = home
	t.markUnposted(i)

	totals := sh.Tally.Totals
	if t.ToolsWithSpans == 0 {
		totals.ToolCalls += int64(sh.Tally.Quotes)
	}
	change := totals.minus(sh.Posted)
	sh.Posted = totals

	s := l.Lock(home)
	own := &s.Own
	own.Totals.Add(change)
	if own.Since == 0 || sh.Start < own.Since {
		own.Service, own.Since = sh.Service, sh.Start
	}
	if sh.End >= own.LastEnd {
		own.Last, own.LastEnd = t.spanRef(sh.Last), sh.End
	}
	own.Limits = newerLimits(own.Limits, sh.Limits)
	if len(moved.calls)+len(moved.endings)+len(moved.trips) > 0 {
		s.receive(&moved, l)
		// No rule reads this. It dates what has moved, which other collectors' parts may yet complete.
		judge(l, s, detect.Evidence{Time: sh.Start})
	}
	if change.Cost > 0 {
		judge(l, s, detect.Evidence{News: detect.NewSpend, Span: t.spanRef(sh.Last), Time: sh.End})
	}
	return s
}

// parcel is the evidence and trips that go with a share to its new session.
type parcel struct {
	calls   []detect.Call
	endings []ending
	trips   []breaker.Trip
}

// withdraw takes from the share's old session only what this trace gave it, so
// two callers that share a sub-agent's id are never fused.
func (t *Trace) withdraw(sh *share, to *Key, l Ledger) (moved parcel) {
	s := l.Lock(sh.Home)
	defer l.Unlock(s)
	own := &s.Own
	own.Totals.Add(Totals{}.minus(sh.Posted))
	own.withdrawTurn(t.ID, sh)
	sh.Posted = Totals{}
	moved.calls = extract(&own.Calls, func(c *detect.Call) bool { return t.belongs(c.Span, to) })
	moved.endings = extract(&own.Endings, func(e *ending) bool { return t.belongs(e.Span, to) })
	if own.Breaker != nil {
		spend := s.Breaker().Spend(s.Totals().Cost)
		moved.trips = extract(&own.Breaker.Trips, func(trip *breaker.Trip) bool {
			if trip.Finding.Detector == detect.Budget {
				return spend < l.Budget(s)
			}
			return t.belongs(trip.Finding.Span, to)
		})
	}
	return moved
}

// reassignFailures keeps one session's retries from passing for an outage across several.
func (t *Trace) reassignFailures(calls []detect.Call, service string, to *Key, l Ledger) {
	for i := range calls {
		if call := &calls[i]; call.Failed {
			if _, origin := t.Locate(call.Span.Span); origin != nil {
				service = origin.Service
			}
			l.FailureMoved(call, service, to)
		}
	}
}

func (p *Part) withdrawTurn(trace detect.TraceID, sh *share) {
	if posted := sh.PostedTurn; posted.Calls > 0 {
		p.changeTurn(trace, turnShare{posted.Span, -posted.Cost, -posted.Calls}, 0)
	}
	sh.PostedTurn = turnShare{}
}

// receive takes in what has moved, and judges it with what was here, unless it has already tripped.
func (s *Session) receive(moved *parcel, l Ledger) {
	for _, trip := range moved.trips {
		// The new session may have a larger budget than the one that was spent.
		if trip.Finding.Detector != detect.Budget || s.Breaker().Spend(s.Totals().Cost) >= l.Budget(s) && s.Breaker().SpendReported() == 0 {
			s.OwnBreaker().Add(trip)
		}
	}
	tripped := func(detector detect.Detector) bool {
		return slices.ContainsFunc(moved.trips, func(trip breaker.Trip) bool { return trip.Finding.Detector == detector })
	}
	_, window := l.Windows()
	fresh := len(s.Own.Calls)+len(s.Others) > 0 && !tripped(detect.ToolStorm)
	for i := range moved.calls {
		moved.calls[i].Fresh = fresh
		s.Own.putCall(&moved.calls[i], window)
	}
	if fresh && len(moved.calls) > 0 {
		s.judgeMovedRuns(moved.calls, l)
		markStale(s.Own.Calls)
	}
	for i := range moved.endings {
		s.Own.addEnding(&moved.endings[i])
		if !tripped(detect.ValidationCascade) {
			s.judgeEnding(&moved.endings[i], l)
		}
	}
}

// judgeMovedRuns lets each run's calls continue a pattern from the session's earlier turns.
func (s *Session) judgeMovedRuns(calls []detect.Call, l Ledger) {
	slices.SortStableFunc(calls, func(a, b detect.Call) int { return cmp.Or(cmp.Compare(a.Run, b.Run), cmp.Compare(a.Start, b.Start)) })
	for len(calls) > 0 {
		size := 1
		for size < len(calls) && calls[size].Run == calls[0].Run {
			size++
		}
		judge(l, s, detect.Evidence{News: detect.NewCalls, RunCalls: calls[:size], SessionCalls: s.Calls()})
		calls = calls[size:]
	}
}

// repost posts every share that matches.
func (t *Trace) repost(l Ledger, match func(*share) bool) {
	for i := range t.Shares {
		if sh := &t.Shares[i]; sh.live() && match(sh) {
			l.Unlock(t.post(shareRef(i), l))
		}
	}
}

// followLenders moves the shares that have no key of their own, if their turn's or trace's session has changed.
func (t *Trace) followLenders(l Ledger) {
	if t.work().lendersChanged && t.keyless > 0 {
		t.repost(l, func(sh *share) bool {
			return sh.Key == nil && sh.Home != nil && !sameSession(sh.Home, t.home(nil, sh.branch()))
		})
	}
	t.work().lendersChanged = false
}

// postTurns gives the sessions the turns that have finished. It waits for the
// end of a batch, so that no turn is judged on half of its calls.
func (t *Trace) postTurns(l Ledger) {
	slices.SortFunc(t.work().unposted, func(a, b shareRef) int { return cmp.Compare(t.Shares[a].End, t.Shares[b].End) })
	for _, i := range t.work().unposted {
		sh := &t.Shares[i]
		if sh.unposted = false; sh.live() && sh.Home != nil {
			t.postTurn(sh, l)
		}
	}
	t.work().unposted = t.work().unposted[:0]
	t.dropWork()
}

func (t *Trace) postTurn(sh *share, l Ledger) {
	var turn turnShare
	// An unfinished sub-agent looks like a turn, and a call outside the trace's runs is not one.
	finished := sh.Top == 0 || t.quiet || t.Nodes[sh.Turn].Flags&knownTurn != 0
	if finished && (sh.Turn != 0 || !t.HasRuns) && sh.Tally.Replies > 0 {
		// Without runs, the first span to arrive stands for the turn.
		turn = turnShare{t.Nodes[max(sh.Turn, 1)].ID, sh.Tally.Totals.Cost, sh.Tally.Replies}
	}
	if turn == sh.PostedTurn {
		return
	}
	s := l.Lock(sh.Home)
	defer l.Unlock(s)
	s.Own.withdrawTurn(t.ID, sh)
	if sh.PostedTurn = turn; turn.Calls == 0 {
		return
	}
	s.Own.changeTurn(t.ID, turn, sh.End)
	judge(l, s, detect.Evidence{
		News: detect.NewTurns, Span: t.spanRef(sh.Last), Time: sh.End, Agent: t.Nodes[sh.Turn].Name, Turns: s.driftSeries(),
	})
	s.Own.markTurnsStale()
	if t.Nodes[sh.Turn].Flags&refused == 0 {
		l.TurnEnded(s, sh.Start)
	}
}

// Quiet tells the trace that no span has come for a while. Unless a run is
// plainly still going, its turns count as finished although the root has not
// come. Quiet reports whether any run is still open.
func (t *Trace) Quiet(l Ledger) (open bool) {
	busy := false
	for i := range t.Nodes {
		switch n := &t.Nodes[i]; {
		case n.Run == nil || i == 0:
		case n.Flags&arrived != 0:
			n.Run.release() // Most of a trace's memory, and only a very late span would read it.
			n.Run = nil
		default:
			open = true
			last := n.Run.lastReply()
			busy = busy || last != nil && (last.AskedForTools || n.Run.Agent != "" || t.HasRuns)
		}
	}
	if t.quiet = !busy; t.quiet {
		for i := range t.Shares {
			if t.Shares[i].Top != 0 {
				t.markUnposted(shareRef(i))
			}
		}
		t.postTurns(l)
	}
	return open
}
