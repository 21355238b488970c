package detect

import (
	"cmp"
	"slices"

	"github.com/otel-runguard/runguard/internal/compact"
	"github.com/otel-runguard/runguard/internal/recent"
)

// maxEndings is enough for the longest streak that can be asked for, at one failure a run.
const maxEndings = MaxFailures + 4

// CascadeMemory is what validation_cascade remembers of a session.
type CascadeMemory struct {
	// Endings is how the latest runs ended, so that a streak can carry on into the same agent's next run.
	Endings []RunEnded
}

func (m *CascadeMemory) take(event any, v *View) {
	switch event := event.(type) {
	case *FailedValidation:
		m.failed(event, v)
	case *RunEnded:
		m.add(event)
	case *Moved:
		endings := recent.Extract(&event.From.Cascade.Endings, func(e *RunEnded) bool { return event.Belongs(e.Span) })
		for i := range endings {
			m.add(&endings[i])
			if !slices.Contains(event.Tripped, ValidationCascade) {
				v.offerEnding(&endings[i])
			}
		}
	}
}

func (m *CascadeMemory) add(e *RunEnded) {
	if len(e.Failures) == 0 {
		m.Endings = slices.DeleteFunc(m.Endings, func(o RunEnded) bool { return o.Agent == e.Agent && o.End <= e.End })
	}
	at := recent.Place(m.Endings, e.End, func(o *RunEnded) int64 { return o.End })
	m.Endings = recent.Insert(m.Endings, at, e, maxEndings)
}

func (*CascadeMemory) failed(c *FailedValidation, v *View) {
	streak := c.Failures
	if c.RunStart != 0 {
		streak = v.withEarlierRuns(streak, c.Agent, c.RunStart)
	}
	if trip := v.Session.LastTrip(ValidationCascade); trip.stands() {
		// News of a failure up to the one that tripped may show progress, or a good reply between them.
		at := slices.IndexFunc(streak, func(f Failure) bool { return f.Span == trip.Span })
		if slices.ContainsFunc(streak[:at+1], func(f Failure) bool { return f.Fresh }) {
			again := slices.Clone(streak)
			again[at].Fresh = true
			v.offerFailures("", again).Corrects = true
		}
	}
	v.offerFailures(c.Agent, streak)
}

func (v *View) offerFailures(agent string, streak []Failure) *Evidence {
	e := v.Offer(ValidationCascade)
	e.Agent, e.Failures = agent, streak
	return e
}

// withEarlierRuns puts before streak the failures that the agent's earlier runs died of.
func (m *Memories) withEarlierRuns(streak []Failure, agent string, start int64) []Failure {
	endings := gather(m, func(m *Memory) []RunEnded { return m.Cascade.Endings }, func(a, b RunEnded) int {
		return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.Span.Span, b.Span.Span))
	})
	for i := len(endings) - 1; i >= 0; i-- {
		e := &endings[i]
		isThisRun := len(e.Failures) > 0 && len(streak) > 0 && e.Failures[0].Span == streak[0].Span
		if e.Agent != agent || e.End > start || isThisRun {
			continue
		}
		streak, start = slices.Concat(e.Failures, streak), e.Start
		if !e.Continues {
			break
		}
	}
	return streak
}

// offerEnding has a dead run's streak judged together with earlier ones that have only now come into view.
func (v *View) offerEnding(e *RunEnded) {
	if len(e.Failures) == 0 || !e.Continues {
		return
	}
	streak := v.withEarlierRuns(e.Failures, e.Agent, e.Start)
	if len(streak) == len(e.Failures) {
		return
	}
	for i := len(streak) - len(e.Failures); i < len(streak); i++ {
		streak[i].Fresh = true
	}
	v.offerFailures(e.Agent, streak)
}

func (m *CascadeMemory) review(since int64, v *View, judge func()) {
	for i := range m.Endings {
		e := &m.Endings[i]
		if e.End >= since && len(e.Failures) > 0 && v.Session.LastTrip(ValidationCascade).precedes(e.Failures[len(e.Failures)-1].Time) {
			v.offerEnding(e)
			judge()
		}
	}
}

func (*CascadeMemory) judged(*Evidence, *Config, bool) {}

var endingBytes, failureBytes = compact.SizeOf[RunEnded](), compact.SizeOf[Failure]()

func (m *CascadeMemory) bytes() int {
	bytes := cap(m.Endings) * endingBytes
	for i := range m.Endings {
		for _, failure := range m.Endings[i].Failures {
			bytes += failureBytes + failure.Invalid.Bytes()
		}
	}
	return bytes
}

// agentOf returns the name of a run that has ended, if that is still known.
func (m *Memories) agentOf(run SpanRef) string {
	endings := m.Own.Cascade.Endings
	if i := slices.IndexFunc(endings, func(e RunEnded) bool { return e.Span == run }); i >= 0 {
		return endings[i].Agent
	}
	return ""
}

// LastAgent returns the name of the run that the session's last span was, or the empty string.
func (v *View) LastAgent() string {
	last, _ := v.Session.LastSpan()
	return v.agentOf(last)
}
