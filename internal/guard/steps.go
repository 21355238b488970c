package guard

import (
	"slices"

	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/reuse"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// step is a change for a session.
type step struct {
	cause
	// old is the session that spans or money come from, or else the same.
	session, old *heldSession
}

// stepSorter sorts a batch's steps by session.
type stepSorter struct {
	// sessions and byHash have those that are in room. last had the last step.
	sessions reuse.List[*heldSession]
	byHash   map[uint64]*heldSession
	room     reuse.List[heldSession]
	last     *heldSession

	added, ordered reuse.List[step]
}

func (s *stepSorter) session(key *tracetree.Key) *heldSession {
	if s.last != nil && s.last.key.Hash == key.Hash {
		return s.last
	}
	s.last = s.byHash[key.Hash]
	if s.last == nil {
		s.last = s.room.Add()
		s.last.key = key
		s.byHash[key.Hash] = s.last
		s.sessions = append(s.sessions, s.last)
	}
	return s.last
}

func (s *stepSorter) add(from cause) {
	next := s.added.Add()
	next.cause, next.session = from, s.session(from.Session)
	next.session.steps++
	next.session.coming.Count(from.What)
	next.old = next.session
	if old := oldSession(from.What); old != nil {
		next.old = s.session(old)
		next.session.moves, next.old.moves = true, true
	}
}

// oldSession returns the one that a change takes spans or money from, or nil.
func oldSession(change any) *tracetree.Key {
	switch what := change.(type) {
	case *tracetree.Moved:
		return what.From
	case *ledger.Entry:
		return what.From
	}
	return nil
}

// inOrder returns the steps session by session, which keeps each in the CPU's cache and leaves little to sort.
// The sessions that spans move between come last, and as one.
func (s *stepSorter) inOrder() []step {
	apart := 0
	for _, session := range s.sessions {
		if !session.moves {
			session.next, apart = apart, apart+session.steps
		}
	}
	s.ordered = slices.Grow(s.ordered, len(s.added))[:len(s.added)]
	together := s.ordered[apart:apart]
	for _, next := range s.added {
		if next.session.moves {
			together = append(together, next)
		} else {
			s.ordered[next.session.next] = next
			next.session.next++
		}
	}
	byTime := func(a, b step) int { return a.Compare(b.cause) }
	for _, session := range s.sessions {
		if !session.moves {
			slices.SortFunc(s.ordered[session.next-session.steps:session.next], byTime)
		}
	}
	slices.SortFunc(together, byTime)
	return s.ordered
}

func (s *stepSorter) clear() {
	s.sessions.Clear()
	s.room.Clear()
	s.added.Clear()
	s.ordered.Clear()
	clear(s.byHash)
	s.last = nil
}
