package detect

import (
	"slices"

	"github.com/otel-runguard/runguard/internal/recent"
	"github.com/otel-runguard/runguard/internal/reuse"
)

// tracker is one detector's state for one session. It turns events into evidence for the detector's rule.
type tracker interface {
	// take is given every event, and passes over those that it has no use for.
	take(event any, v *View)
	// review offers again, piece by piece, what it has taken in from a span time on. It calls judge after each piece.
	review(since int64, v *View, judge func())
	// judged is called for each piece of evidence that it offered, once the rule has seen them all.
	judged(e *Evidence, settings *Config, loopHeld bool)
	// bytes is about how much memory it keeps alive beyond itself.
	bytes() int
}

// Memory is what the detectors on one collector remember of a session.
type Memory struct {
	Storm    StormMemory
	Cascade  CascadeMemory
	Progress Progress
	Drift    DriftMemory
}

func (m *Memory) trackers() [5]tracker {
	return [...]tracker{&m.Storm, &m.Cascade, &m.Progress, &m.Drift, depthTracker{}}
}

// Empty reports whether nothing is left that would show on the session's page or carry into its next run.
func (m *Memory) Empty() bool {
	return len(m.Storm.Calls)+len(m.Cascade.Endings)+len(m.Drift.Turns) == 0
}

// Bytes returns about how much memory m keeps alive beyond itself.
func (m *Memory) Bytes() (bytes int) {
	for _, t := range m.trackers() {
		bytes += t.bytes()
	}
	return bytes
}

// Coming counts what a batch has for a session.
type Coming struct{ calls, replies int }

// Count takes in an event.
func (c *Coming) Count(event any) {
	switch event := event.(type) {
	case *Called:
		c.calls += len(event.New)
	case *Replied:
		c.replies++
	}
}

// Reserve grows the lists once for a batch, and not again and again.
func (m *Memory) Reserve(c Coming, callWindow int) {
	m.Storm.Calls = recent.Reserve(m.Storm.Calls, c.calls, callWindow)
	m.Progress.Replies = recent.Reserve(m.Progress.Replies, c.replies, usualReplies)
}

// Memories is all collectors' memories of a session. Only Own may be changed.
type Memories struct {
	Own    *Memory
	Others []*Memory
}

// gather returns all collectors' items in order, for reading only.
func gather[T any](m *Memories, of func(*Memory) []T, order func(a, b T) int) []T {
	if len(m.Others) == 0 {
		return of(m.Own)
	}
	all := slices.Clone(of(m.Own))
	for _, other := range m.Others {
		all = append(all, of(other)...)
	}
	slices.SortStableFunc(all, order)
	return all
}

// LastTrip is a detector's latest trip in a session. Finding is nil if there has been none.
type LastTrip struct {
	*Finding
	Action Action
	// Lifted is set if it turned out not to hold, and Reset if an operator has reset the session since.
	Lifted, Reset bool
}

// stands reports whether new evidence could lift the trip.
func (t LastTrip) stands() bool { return t.Finding != nil && !t.Lifted && !t.Reset }

// precedes reports whether evidence that ended at a time is later than any that has tripped.
func (t LastTrip) precedes(end int64) bool { return t.Finding == nil || end > t.Time }

// Session is what the detectors may ask of a session beside their own memories.
type Session interface {
	LastTrip(Detector) LastTrip
	// LastSpan returns the span that ended last on this collector, and when.
	LastSpan() (SpanRef, int64)
}

// View gives a session's events to the detectors, and collects the evidence that their rules
// must then look at. It is pointed at one session after another.
type View struct {
	Session Session
	Memories
	// CallWindow is how many tool calls a session keeps.
	CallWindow int

	Evidence reuse.List[Evidence]
	// MovedFailures are failed tool calls that turn out to be this session's.
	MovedFailures []Call

	runCalls []Call
}

// Take gives an event to every detector. The evidence must be judged, and Judged called.
func (v *View) Take(event any) {
	for _, t := range v.Own.trackers() {
		t.take(event, v)
	}
}

// Review has this collector's evidence judged again from a span time on, now that others' is
// in view. Theirs never counts as fresh: they do the same.
func (v *View) Review(since int64, judge func()) {
	for _, t := range v.Own.trackers() {
		t.review(since, v, judge)
	}
}

// Offer adds evidence for the caller to complete.
func (v *View) Offer(detector Detector) *Evidence {
	e := v.Evidence.Add()
	e.Detector = detector
	return e
}

func (v *View) offerFrom(t tracker, detector Detector) *Evidence {
	e := v.Offer(detector)
	e.from = t
	return e
}

// Judged makes the evidence old. loopHeld says that a loop's trip holds the breaker open.
func (v *View) Judged(settings *Config, loopHeld bool) {
	for i := range v.Evidence {
		if e := &v.Evidence[i]; e.from != nil && !e.Corrects {
			e.from.judged(e, settings, loopHeld)
		}
	}
	v.Evidence.Clear()
	v.MovedFailures = nil
}
