package session

import (
	"math"
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
)

// failure is one span's word that a reply failed validation. Several may tell of the same reply.
type failure struct {
	Node    ref               `cbor:"1,keyasint"`
	At      int64             `cbor:"2,keyasint"`
	End     int64             `cbor:"3,keyasint"`
	Invalid *genai.Validation `cbor:"4,keyasint"`
	// Reply is the start of the reply that failed.
	Reply int64 `cbor:"5,keyasint"`
	// InInput is set when the word came in the input of the next model call.
	InInput bool `cbor:"6,keyasint,omitempty"`

	fresh bool
}

func (r *run) assignFailure(f *failure) {
	if failed := r.replyBefore(f.At, f.InInput); failed != nil && failed.Start != f.Reply {
		f.Reply, f.fresh = failed.Start, true
	}
}

func (r *run) addFailure(f failure) {
	f.fresh = true
	r.assignFailure(&f)
	at := placeByTime(r.Failures, f.At, func(o *failure) int64 { return o.At })
	r.Failures = failureArrays.insertInWindow(r.Failures, at, &f, maxRunFailures)
}

// streak is failed replies with no good one between them.
type streak struct {
	failures []detect.Failure
	// lastReply is the start of the last of them.
	lastReply int64
}

// streaks returns the run's streaks, with one failure for each reply. A reply is
// fresh only if no span told of it before, or if a fresh one adds a field.
// They last until the next call.
func (t *Trace) streaks(r *run, scratch *Scratch) []streak {
	all, failures := scratch.streaks[:0], slices.Grow(scratch.failures[:0], len(r.Failures))
	for _, f := range r.Failures {
		if len(all) == 0 || r.repliedBetween(all[len(all)-1].lastReply, f.Reply) {
			all = append(all, streak{failures: failures[len(failures):]})
		}
		s := &all[len(all)-1]
		if len(s.failures) == 0 || s.lastReply != f.Reply {
			failures = append(failures, detect.Failure{Span: t.spanRef(f.Node), Time: f.End, Invalid: f.Invalid, Fresh: f.fresh})
			s.failures, s.lastReply = s.failures[:len(s.failures)+1], f.Reply
			continue
		}
		known := &s.failures[len(s.failures)-1]
		both := joinFields(known.Invalid, f.Invalid)
		known.Invalid, known.Fresh = both, known.Fresh || f.fresh && both.Count != known.Invalid.Count
	}
	scratch.streaks, scratch.failures = all, failures
	return all
}

// joinFields lets a word that names fields stand for one that could not.
func joinFields(a, b *genai.Validation) *genai.Validation {
	unnamed := func(v *genai.Validation) bool { return v.Count == 1 && slices.Contains(v.Fields, genai.RootField) }
	switch {
	case unnamed(a):
		return b
	case unnamed(b):
		return a
	default:
		return a.Union(b)
	}
}

func (t *Trace) judgeFailures(r *run, l Ledger) {
	if !slices.ContainsFunc(r.Failures, func(f failure) bool { return f.fresh }) {
		return
	}
	for i, streak := range t.streaks(r, l.Scratch()) {
		failures := streak.failures
		if !slices.ContainsFunc(failures, func(f detect.Failure) bool { return f.Fresh }) {
			continue
		}
		s := l.Lock(t.homeOf(t.find(failures[len(failures)-1].Span.Span)))
		if i == 0 {
			failures = s.carriedInto(failures, r.Agent, r.firstActivity())
		}
		judge(l, s, detect.Evidence{News: detect.NewFailures, Agent: r.Agent, Failures: failures})
		l.Unlock(s)
	}
	for i := range r.Failures {
		r.Failures[i].fresh = false
	}
}

func (r *run) firstActivity() int64 {
	if r.Start != 0 {
		return r.Start
	}
	return r.Failures[0].At
}

// endRun notes in the locked session how the run of span ended.
func (t *Trace) endRun(span *Span, s *Session, l Ledger) {
	e := ending{Agent: span.Agent, Span: t.spanRef(span.node), Start: span.Start, End: span.End}
	r := t.Nodes[span.node].Run
	if r != nil && len(r.Failures) > 0 {
		if streaks := t.streaks(r, l.Scratch()); !span.Failed {
			t.liftCascade(span.node, s)
		} else if last := streaks[len(streaks)-1]; !r.repliedBetween(last.lastReply, math.MaxInt64) {
			e.Failures, e.Continues = sinceProgress(last.failures), len(streaks) == 1
		}
	}
	s.Own.addEnding(&e)
}

// sinceProgress returns as much of a streak as can matter to the next run: its
// smallest failure and the latest ones after it.
func sinceProgress(failures []detect.Failure) []detect.Failure {
	best := 0
	for i := range failures {
		failures[i].Fresh = false
		if failures[i].Invalid.Count < failures[best].Invalid.Count {
			best = i
		}
	}
	return slices.Concat(failures[best:best+1], failures[max(best+1, len(failures)-detect.MaxFailures):])
}

// liftCascade closes the breaker that the run at n opened, since it ended well after all.
func (t *Trace) liftCascade(n ref, s *Session) {
	if s.Own.Breaker == nil {
		return
	}
	for i := range s.Own.Breaker.Trips {
		trip := &s.Own.Breaker.Trips[i]
		if f := &trip.Finding; f.Detector == detect.ValidationCascade && f.Span.Trace == t.ID && t.resolve(t.find(f.Span.Span)).run == n {
			trip.Lifted = true
		}
	}
}
