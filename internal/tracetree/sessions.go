package tracetree

import (
	"cmp"

	"github.com/otel-runguard/runguard/internal/detect"
)

// sessionFor returns the session of a span with the given key in the given turn.
func (t *Tree) sessionFor(key *Key, turn Ref) *Key {
	if branch := t.Nodes[turn].Branch; key == nil && branch != nil {
		key = branch.named
	}
	if named := cmp.Or(key, t.named, t.RootKey); named != nil {
		return named
	}
	if t.Fallback == nil {
		t.Fallback = TraceKey(t.Scope, t.ID)
	}
	return t.Fallback
}

// sessionAt gives a path that has not reached the root the root's key too, since a span between them may never come.
func (t *Tree) sessionAt(p *path) *Key {
	if p.top != 0 {
		return t.sessionFor(t.underRoot(p.key), p.turnNode())
	}
	return t.sessionFor(p.key, p.turnNode())
}

// underRoot leaves alone a key that the app chose, since the missing span may show it to be a job's.
func (t *Tree) underRoot(key *Key) *Key {
	if key == nil || key.Chosen {
		return key
	}
	return BestKey(key, t.RootKey)
}

func (t *Tree) sessionOf(n Ref) *Key { return t.sessionAt(new(t.resolve(n))) }

// Belongs reports whether span is one of this tree's, and is now in the given session.
func (t *Tree) Belongs(span detect.SpanRef, session *Key) bool {
	if span.Trace != t.ID {
		return false
	}
	n := t.find(span.Span)
	return n != 0 && SameSession(t.sessionOf(n), session)
}

// nameTurns gives each turn, and the trace, the best key among its groups, and of equals the outermost.
func (t *Tree) nameTurns() {
	better := func(g, best *Group) bool {
		if best != nil && g.Job != best.Job {
			return best.Job
		}
		return best == nil || g.Key.Rank < best.Key.Rank || g.Key.Rank == best.Key.Rank &&
			(t.outside(g.outermost(), best.outermost()) || !t.outside(best.outermost(), g.outermost()) && g.Key.Hash < best.Key.Hash)
	}
	var ofTrace *Group
	ofTurn := map[Ref]*Group{}
	for i := range t.Groups {
		g := &t.Groups[i]
		if g.Key == nil {
			continue
		}
		if turn := g.path().turnNode(); better(g, ofTurn[turn]) {
			ofTurn[turn], t.branch(turn).named = g, t.sessionAt(g.path())
		}
		if better(g, ofTrace) {
			ofTrace, t.named = g, t.sessionAt(g.path())
		}
	}
}

// sessionInTrace is a session's outermost group, and when the first of its groups began.
type sessionInTrace struct {
	outer *Group
	since int64
}

// refreshContexts works out each group's context, and fills in the sessions that the trace is now in.
func (t *Tree) refreshContexts(sessions map[uint64]sessionInTrace) {
	for i := range t.Groups {
		g := &t.Groups[i]
		hash := t.sessionAt(g.path()).Hash
		s, seen := sessions[hash]
		if !seen || t.outside(g.outermost(), s.outer.outermost()) {
			s.outer = g
		}
		s.since = min(cmp.Or(s.since, g.Start), g.Start)
		sessions[hash] = s
	}
	for i := range t.Groups {
		g := &t.Groups[i]
		s := sessions[t.sessionAt(g.path()).Hash]
		context := Context{Service: s.outer.Service, Since: s.since, Rooted: s.outer.Top == 0}
		g.context, g.newContext = context, context != g.context
	}
}

// moveGroups moves the groups whose session has changed, and tells the others' of a new context.
func (b *Builder) moveGroups() {
	sessions := map[uint64]sessionInTrace{}
	b.refreshContexts(sessions)
	for i := range b.Groups {
		g := &b.Groups[i]
		switch from, to := g.Session, b.sessionAt(g.path()); {
		case from == nil:
			g.Session = to
		case !SameSession(from, to):
			b.withdrawTurn(g)
			_, stays := sessions[from.Hash]
			g.Session, g.changed = to, true
			moved := &Moved{From: from, Left: !stays}
			b.describe(&moved.Seen, g, b.toolCalls(g.Tally))
			b.Emit(to, moved)
			b.left = append(b.left, from)
		case g.newContext:
			b.tellOfGroup(g, 0)
		}
	}
}

// Sessions returns the sessions that a request made in this trace may be part of.
// outermost is the trace's own, and running says that its run has not ended.
// unfinished is the latest sessions of other runs that have not.
func (t *Tree) Sessions() (outermost *Key, running bool, unfinished []*Key) {
	const most = 16
	outermost = t.sessionFor(nil, 0)
	for i := len(t.Groups) - 1; i >= 0; i-- {
		switch g := &t.Groups[i]; {
		case g.Turn != 0 || g.Top == 0 && t.HasRuns:
		case SameSession(g.Session, outermost):
			running = true
		case len(unfinished) < most:
			unfinished = append(unfinished, g.Session)
		}
	}
	return outermost, running, unfinished
}

// Unnamed returns how many of the trace's model calls no span gives a session id, and their service.
func (t *Tree) Unnamed() (service string, calls int64) {
	for i := range t.Groups {
		if g := &t.Groups[i]; g.Session.IsTraceID() {
			service, calls = g.Service, calls+int64(g.Tally.Calls)
		}
	}
	return service, calls
}
