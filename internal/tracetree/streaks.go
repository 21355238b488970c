package tracetree

import (
	"cmp"
	"math"
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/recent"
)

// Failure is one span's word that a reply failed validation. Several may tell of the same reply.
type Failure struct {
	Node    Ref
	At      int64
	End     int64
	Invalid *genai.Validation
	// Reply is the start of the reply that failed.
	Reply int64
	// InInput is set when the word came in the input of the next model call.
	InInput bool

	fresh bool
}

func (r *Run) assignFailure(f *Failure) {
	if failed := r.replyBefore(f.At, f.InInput); failed != nil && failed.Start != f.Reply {
		f.Reply, f.fresh = failed.Start, true
	}
}

func (r *Run) addFailure(f Failure) {
	f.fresh = true
	r.assignFailure(&f)
	at := recent.Place(r.Failures, f.At, func(o *Failure) int64 { return o.At })
	r.Failures = recent.Insert(r.Failures, at, &f, maxRunFailures)
}

// streak is failed replies with no good one between them.
type streak struct {
	failures []detect.Failure
	// lastReply is the start of the last of them.
	lastReply int64
}

// streaks returns the run's streaks, with one failure for each reply. A reply is
// fresh only if no span told of it before, or if a fresh one adds a field.
func (t *Tree) streaks(r *Run) (all []streak) {
	failures := make([]detect.Failure, 0, len(r.Failures))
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

func (b *Builder) tellOfFailures(r *Run) {
	if !slices.ContainsFunc(r.Failures, func(f Failure) bool { return f.fresh }) {
		return
	}
	for i, streak := range b.streaks(r) {
		if !slices.ContainsFunc(streak.failures, func(f detect.Failure) bool { return f.Fresh }) {
			continue
		}
		failed := &detect.FailedValidation{Agent: r.Agent, Failures: streak.failures}
		if i == 0 {
			failed.RunStart = cmp.Or(r.Start, r.Failures[0].At)
		}
		b.Emit(b.sessionOf(b.find(streak.failures[len(streak.failures)-1].Span.Span)), failed)
	}
	for i := range r.Failures {
		r.Failures[i].fresh = false
	}
}

// fatalStreak returns the failures that a run died of, if it did, and whether they were its first.
func (t *Tree) fatalStreak(r *Run) (failures []detect.Failure, first bool) {
	streaks := t.streaks(r)
	if len(streaks) == 0 || r.repliedBetween(streaks[len(streaks)-1].lastReply, math.MaxInt64) {
		return nil, false
	}
	return sinceProgress(streaks[len(streaks)-1].failures), len(streaks) == 1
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
