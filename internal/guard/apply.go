package guard

import (
	"cmp"
	"slices"

	"github.com/otel-runguard/runguard/internal/tracetree"
)

// cause is a change that waits to be applied, or is being. It is zero for what comes of a merge.
type cause struct {
	*tracetree.Change
	trace *Trace
	// number is its place in the batch.
	number int
}

func (c cause) compare(o cause) int {
	if c.Time != o.Time {
		return cmp.Compare(c.Time, o.Time)
	}
	return c.number - o.number
}

// step is a change for a session.
type step struct {
	cause
	session *heldSession
}

// apply gives the queued changes to their sessions, and then to tools and budgets. Each gets its own in order of time.
func (b *batch) apply() {
	first, latest := len(b.trips), b.distribute()
	b.holdSessions()
	steps := b.inOrder()
	b.each(len(steps), func(i int) {
		step := &steps[i]
		b.follow(step.cause)
		// A step that panicked may have left some.
		b.news.Evidence.Clear()
		if moved, ok := step.What.(*tracetree.Moved); ok {
			b.move(b.sessions[moved.From.Hash], step.session, moved, step.cause)
			b.queueMovedFailures(moved.Service, step.cause)
			b.judge(step.session, step.cause)
		} else {
			b.change(step.session, step.cause)
		}
	})
	if latest.Change != nil {
		b.follow(latest)
	}
	b.putSessions()
	b.updateTools()
	b.charge()
	slices.SortStableFunc(b.trips[first:], func(a, b Trip) int { return cmp.Compare(a.found, b.found) })
	b.causes.Clear()
	b.steps.Clear()
	b.ordered.Clear()
	b.builder.Clear()
}

// distribute queues each change for its kind of record, and returns the latest.
func (b *batch) distribute() (latest cause) {
	var last *heldSession
	for _, from := range b.causes {
		if latest.Change == nil || from.Time >= latest.Time {
			latest = from
		}
		switch what := from.What.(type) {
		case *tracetree.ToolUsed:
			b.queueToolUse(what, from)
			continue
		case *tracetree.Charged:
			b.queueCharges(what, from)
			continue
		case *tracetree.Moved:
			b.wantSession(what.From).moves, b.wantSession(from.Session).moves = true, true
		}
		if last == nil || last.key.Hash != from.Session.Hash {
			last = b.wantSession(from.Session)
		}
		next := b.steps.Add()
		next.cause, next.session = from, last
		last.steps++
		last.coming.Count(from.Change)
	}
	return latest
}

func (b *batch) wantSession(key *tracetree.Key) *heldSession {
	s := b.sessions[key.Hash]
	if s == nil {
		s = b.sessionRoom.Add()
		s.key, b.sessions[key.Hash], b.held = key, s, append(b.held, s)
	}
	return s
}

// inOrder returns the steps session by session, which keeps each in the CPU's cache and leaves little to sort.
// The sessions that spans move between come last, and as one.
func (b *batch) inOrder() []step {
	apart := 0
	for _, s := range b.held {
		if !s.moves {
			s.next, apart = apart, apart+s.steps
		}
	}
	b.ordered = slices.Grow(b.ordered, len(b.steps))[:len(b.steps)]
	together := b.ordered[apart:apart]
	for _, next := range b.steps {
		if s := next.session; s.moves {
			together = append(together, next)
		} else {
			b.ordered[s.next] = next
			s.next++
		}
	}
	byTime := func(a, b step) int { return a.compare(b.cause) }
	for _, s := range b.held {
		if !s.moves {
			slices.SortFunc(b.ordered[s.next-s.steps:s.next], byTime)
		}
	}
	slices.SortFunc(together, byTime)
	return b.ordered
}

func (b *batch) follow(from cause) {
	if b.followSpans {
		b.at = from.Time
	}
}

func (b *batch) holdSessions() {
	slices.SortFunc(b.held, func(a, b *heldSession) int { return cmp.Compare(a.key.Hash, b.key.Hash) })
	b.hashes = b.hashes[:0]
	for _, s := range b.held {
		b.hashes = append(b.hashes, s.key.Hash)
	}
	b.g.sessions.table.Prefetch(b.hashes)
	for _, s := range b.held {
		s.take(b.g.sessions.hold(b, s.key))
		s.Expect(s.coming, &b.news)
	}
}

// putSessions lets the sessions go, in the order in which they were last used.
func (b *batch) putSessions() {
	slices.SortFunc(b.held, func(a, b *heldSession) int {
		return cmp.Or(cmp.Compare(a.Own.Data.LastEnd, b.Own.Data.LastEnd), cmp.Compare(a.key.Hash, b.key.Hash))
	})
	b.each(len(b.held), func(i int) {
		if s := b.held[i]; s.turnsChanged.Change != nil {
			b.follow(s.turnsChanged)
			s.Corrected(&b.news)
			b.judge(s, s.turnsChanged)
		}
	})
	for _, s := range b.held {
		b.g.sessions.put(b, s.entry)
	}
	b.held.Clear()
	b.sessionRoom.Clear()
	clear(b.sessions)
}
