package guard

import (
	"cmp"
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/traces"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// cause is zero for what comes of a merge.
type cause = traces.Cause

// Apply implements traces.Engine. It gives changes to their sessions, and then to tools and budgets. Each gets its own in order of time.
func (b *batch) Apply(causes []cause, stamp int64) {
	b.stamp = stamp
	first := len(b.trips)
	latest := b.distribute(causes)
	b.holdSessions()
	steps := b.steps.inOrder()
	b.each(len(steps), func(i int) {
		step := &steps[i]
		b.follow(step.cause)
		// A step that panicked may have left some.
		b.news.Evidence.Clear()
		switch what := step.What.(type) {
		case *tracetree.Moved:
			b.move(step.old, step.session, what, step.cause)
		case *ledger.Entry:
			b.post(step.old, step.session, what, step.cause)
		default:
			b.change(step.session, step.cause)
		}
	})
	b.follow(latest)
	b.putSessions()
	b.updateTools()
	b.chargeBudgets()
	b.Survives(func() { b.g.surges.Post(b, &b.tally) })
	slices.SortStableFunc(b.trips[first:], func(a, b Trip) int { return cmp.Compare(a.Found, b.Found) })
	b.stamp = 0
	b.steps.clear()
}

// distribute queues each change for its kind of record, and returns the latest.
func (b *batch) distribute(causes []cause) (latest cause) {
	b.each(len(causes), func(i int) {
		from := causes[i]
		if latest.Change == nil || from.Time >= latest.Time {
			latest = from
		}
		switch what := from.What.(type) {
		case *tracetree.ToolUsed:
			b.queueToolUse(what, from)
		case *ledger.Entry:
			b.queueEntry(what, from)
			b.steps.add(from)
		default:
			b.steps.add(from)
		}
	})
	return latest
}

func (b *batch) follow(from cause) {
	if b.followSpans {
		b.at = from.Time
	}
}

func (b *batch) holdSessions() {
	held := b.steps.sessions
	slices.SortFunc(held, func(a, b *heldSession) int { return cmp.Compare(a.key.Hash, b.key.Hash) })
	for _, s := range held {
		s.take(b.g.tables.Sessions.Hold(b, s.key))
		s.Own.Data.Memory.Reserve(s.coming, b.news.CallWindow)
	}
}

// putSessions lets the sessions go, in the order in which they were last used.
func (b *batch) putSessions() {
	held := b.steps.sessions
	slices.SortFunc(held, func(a, b *heldSession) int {
		return cmp.Or(cmp.Compare(a.Own.Data.LastEnd, b.Own.Data.LastEnd), cmp.Compare(a.key.Hash, b.key.Hash))
	})
	b.each(len(held), func(i int) {
		s := held[i]
		// What a correction takes back, the next change mostly adds again.
		if s.tookBack {
			s.LiftUnspent()
		}
		if s.turnsChanged.Change != nil {
			b.follow(s.turnsChanged)
			s.Tell(&detect.TurnsCorrected{}, &b.news)
			b.judge(s, s.turnsChanged)
		}
	})
	for _, s := range held {
		b.g.tables.Sessions.Put(b, s.entry)
	}
}
