package session

import (
	"cmp"
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
)

// maxEndings is enough for the longest streak that can be asked for, at one failure a run.
const maxEndings = detect.MaxFailures + 4

// ending is how a run ended, kept so that a validation streak can carry on into
// the same agent's next run.
type ending struct {
	Agent string         `cbor:"1,keyasint,omitempty"`
	Span  detect.SpanRef `cbor:"2,keyasint"`
	Start int64          `cbor:"3,keyasint"`
	End   int64          `cbor:"4,keyasint"`
	// Failures is the streak that the run died of, if it did. It is never changed.
	Failures []detect.Failure `cbor:"5,keyasint,omitempty"`
	// Continues is set when that streak was the run's first, and so follows on from the run before.
	Continues bool `cbor:"6,keyasint,omitempty"`
}

func (p *Part) addEnding(e *ending) {
	if len(e.Failures) == 0 {
		p.Endings = slices.DeleteFunc(p.Endings, func(o ending) bool { return o.Agent == e.Agent && o.End <= e.End })
	}
	if cap(p.Endings) == 0 {
		p.Endings = endingArrays.take(1) // Most sessions have one agent.
	}
	p.Endings = endingArrays.insertInWindow(p.Endings, placeByTime(p.Endings, e.End, func(o *ending) int64 { return o.End }), e, maxEndings)
}

// carriedInto puts before streak the failures that the agent's earlier runs died of.
func (s *Session) carriedInto(streak []detect.Failure, agent string, start int64) []detect.Failure {
	endings := gather(s, func(p *Part) []ending { return p.Endings }, func(a, b ending) int {
		return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.Span.Span, b.Span.Span))
	})
	for i := len(endings) - 1; i >= 0; i-- {
		e := &endings[i]
		if e.Agent != agent || e.End > start || len(e.Failures) > 0 && len(streak) > 0 && e.Failures[0].Span == streak[0].Span {
			continue
		}
		streak, start = slices.Concat(e.Failures, streak), e.Start
		if !e.Continues {
			break
		}
	}
	return streak
}

// judgeEnding judges a dead run's streak together with earlier ones that have only now come into view.
func (s *Session) judgeEnding(e *ending, l Ledger) {
	if len(e.Failures) == 0 || !e.Continues {
		return
	}
	streak := s.carriedInto(e.Failures, e.Agent, e.Start)
	if len(streak) == len(e.Failures) {
		return
	}
	for i := len(streak) - len(e.Failures); i < len(streak); i++ {
		streak[i].Fresh = true
	}
	judge(l, s, detect.Evidence{News: detect.NewFailures, Agent: e.Agent, Failures: streak})
}
