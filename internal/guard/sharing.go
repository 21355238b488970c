package guard

import (
	"math"

	"github.com/otel-runguard/runguard/internal/session"
)

// Subject is a session or a tool, as collectors name it to each other.
type Subject struct {
	// Session is nil for a tool.
	Session       *session.Key
	Service, Tool string
}

// Hash is the subject's identity among those of its kind.
func (s Subject) Hash() uint64 {
	if s.Session != nil {
		return s.Session.Hash
	}
	return session.HashKey(s.Service, s.Tool)
}

// Pending is what a change still needs once it has been shared.
type Pending struct {
	// Urgent marks a trip or an operator's act, which every collector must hear of.
	Urgent bool
	// reviewFrom is zero when there is no new evidence.
	reviewFrom int64
}

// Change is this collector's part of a subject. One of the two parts is set.
type Change struct {
	Subject Subject
	Part    *session.Part
	Health  *session.HealthPart
	Pending Pending
}

func (s *sharing) take() Pending {
	pending := Pending{Urgent: s.urgent}
	if s.reviewFrom != math.MaxInt64 {
		pending.reviewFrom = s.reviewFrom
	}
	s.urgent, s.reviewFrom = false, math.MaxInt64
	return pending
}

func (s *sharing) giveBack(p Pending) {
	if s.urgent = s.urgent || p.Urgent; p.reviewFrom != 0 {
		s.reviewFrom = min(s.reviewFrom, p.reviewFrom)
	}
}

// Unshared visits the parts that have changed since it last did. visit runs
// under a lock: it must copy or encode the part, and do no I/O.
//
// Write each part, then read the subject's parts and pass them to Merge with
// the change's Pending. Of two collectors that complete a pattern together, the
// one that writes second then sees all of it.
func (g *Guard) Unshared(visit func(Change)) {
	for _, shard := range g.sessions.shards {
		shard.drain(forPeers, func(_ uint64, e *sessionEntry) {
			s := &e.Value.state
			visit(Change{Subject: Subject{Session: s.Key}, Part: &s.Own, Pending: s.take()})
		})
	}
	for _, shard := range g.tools.shards {
		shard.drain(forPeers, func(_ uint64, e *toolEntry) {
			h := &e.Value.state
			visit(Change{Subject: Subject{Service: h.Service, Tool: h.Tool}, Health: &h.Own, Pending: h.take()})
		})
	}
}

// Reshare makes Unshared visit a subject again, after a failed attempt.
func (g *Guard) Reshare(subject Subject, pending Pending) {
	hash := subject.Hash()
	if subject.Session != nil {
		reshare(g.sessions.shard(hash), hash, func(s *liveSession) { s.giveBack(pending) })
	} else {
		reshare(g.tools.shard(hash), hash, func(h *liveTool) { h.giveBack(pending) })
	}
}

func reshare[V any](s *shard[uint64, V], hash uint64, prepare func(*V)) {
	s.with(hash, func(e *entry[uint64, V]) {
		if e != nil {
			prepare(&e.Value.state)
			s.markChanged(e, forPeers)
		}
	})
}

// ReshareAll makes Unshared visit everything, after the server may have lost its data or this collector some news.
func (g *Guard) ReshareAll() {
	for _, s := range g.sessions.shards {
		s.Lock()
		for e := range s.All() {
			e.Value.state.urgent = e.Value.state.urgent || e.Tier() == tierTripped
			s.markChanged(e, forPeers)
		}
		s.Unlock()
	}
	for _, s := range g.tools.shards {
		s.Lock()
		for e := range s.All() {
			s.markChanged(e, forPeers)
		}
		s.Unlock()
	}
}

// HoldsSession reports whether this collector knows the session, and so wants others' changes to it.
func (g *Guard) HoldsSession(hash uint64) (held bool) {
	g.sessions.shard(hash).with(hash, func(e *sessionEntry) { held = e != nil })
	return held
}

// MergeSession takes in parts that have passed their Check, adding the session
// if it is new here, and returns the trips that they complete.
func (g *Guard) MergeSession(key *session.Key, parts []*session.Part, pending Pending) []Trip {
	b := g.begin()
	e := b.findSession(key.Hash)
	if e == nil {
		e = b.addSession(key)
	}
	s := &e.Value.state.Session
	changed := mergeAll(b, parts, s.Merge)
	if pending.reviewFrom != 0 && len(s.Others) > 0 {
		s.Review(pending.reviewFrom, b)
	}
	if len(b.trips) > 0 {
		b.Unlock(s)
	} else if changed {
		b.sessionShard.Touch(e, b.tierOf(s), b.now)
		b.sessionShard.markChanged(e, forStorage)
	}
	return b.end()
}

// MergeTool is MergeSession for a tool's health.
func (g *Guard) MergeTool(service, tool string, parts []*session.HealthPart, pending Pending) []Trip {
	b := g.begin()
	e := b.lockTool(service, tool)
	h := &e.Value.state
	var changedFor readers
	if mergeAll(b, parts, h.Merge) {
		changedFor = forStorage
	}
	if streak := h.Own.Streak; pending.reviewFrom != 0 && len(h.Others) > 0 && len(streak) > 0 && b.judgeTool(e, streak[len(streak)-1].End) {
		changedFor = forStorage | forPeers
	}
	b.unlockTool(e, changedFor)
	return b.end()
}

func mergeAll[P any](b *batch, parts []P, merge func(P) (changed, full bool)) (anyChanged bool) {
	for _, part := range parts {
		changed, full := merge(part)
		if anyChanged = anyChanged || changed; full {
			b.counts.limitHits[limitWriters]++
		}
	}
	return anyChanged
}
