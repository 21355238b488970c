package guard

import (
	"math"
	"slices"
	"time"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/session"
)

// shortestClaim outlasts the time that collectors take to hear of a trip.
const shortestClaim = 5 * time.Second

// Subject is a session or a tool, as collectors name it to each other.
type Subject struct {
	Tool bool
	Hash uint64
}

// Name is that of the subject's Record.
func (s Subject) Name() string {
	if s.Tool {
		return toolName(s.Hash)
	}
	return sessionName(s.Hash)
}

// Errand is one visit to the server for a subject. It ends in Merge or Retry.
type Errand struct {
	Subject
	// Urgent marks a trip, an operator's act, or a breaker that is not closed. Every collector must hold such a session.
	Urgent bool
	// Lifetime is how long the server must keep the subject. It is zero if nothing is to be written.
	Lifetime time.Duration
	// until is when Lifetime ends, and reviewFrom is zero when there is no new evidence.
	until, reviewFrom int64
}

// Parts is what an errand writes. Each record has one collector's part as its own, and no others.
type Parts struct {
	// Own is nil if the server has it already.
	Own *Record
	// Lost is other collectors' parts, to be put back where the server has none.
	Lost []Record
}

// Version is that of the own part of a session's or tool's record.
func (r *Record) Version() session.Version {
	if r.Tool != nil {
		return r.Tool.Own.Version
	}
	return r.Session.Own.Version
}

// restored has the server read before it is written, since it may be ahead of the disk.
func (s *sharing) restored(own session.Version, shared bool) {
	s.sharedSeq, s.offered = own.Seq, shared
}

// Unshared visits about most of the subjects that are due, urgent ones first, and
// reports whether more are. visit runs under a lock: it must encode the parts, and do no I/O.
//
// Write the parts, then read all of the subject's and pass them to Merge. Of two
// collectors that complete a pattern together, the one that writes second then sees all of it.
func (g *Guard) Unshared(most int, visit func(Errand, Parts)) (more bool) {
	now := g.options.Now().UnixNano()
	urgent := func(e *sessionEntry) bool { return e.Value.state.urgent || e.Tier() == tierTripped }
	moreSessions := drainDue(g.sessions.shards, most, urgent, func(e *sessionEntry) {
		s := &e.Value.state
		part := func(p *session.Part) Record { return Record{Session: &session.Session{Key: s.Key, Own: *p}} }
		errand := Errand{Subject: Subject{Hash: e.Key}, Urgent: urgent(e), until: g.keptUntil(e, now)}
		visit(setOut(&s.sharing, errand, now, s.Own.Version, &s.Own, s.Others, part))
	})
	moreTools := drainDue(g.tools.shards, most, func(e *toolEntry) bool { return e.Value.state.urgent }, func(e *toolEntry) {
		h := &e.Value.state
		part := func(p *session.HealthPart) Record {
			return Record{Tool: &session.ToolHealth{Service: h.Service, Tool: h.Tool, Own: *p}}
		}
		errand := Errand{Subject: Subject{Tool: true, Hash: e.Key}, until: now + int64(ToolLifetime)}
		visit(setOut(&h.sharing, errand, now, h.Own.Version, &h.Own, h.Others, part))
	})
	return moreSessions || moreTools
}

// keptUntil is when a session expires if nothing more happens to it.
func (g *Guard) keptUntil(e *sessionEntry, now int64) int64 {
	if status := e.Value.state.Breaker().Status(now, g.cooldown); status.Blocked || status.Exempt {
		return max(e.Used+g.idleTimeout, status.Until)
	}
	return e.Used + g.idleTimeout
}

func setOut[P any](s *sharing, errand Errand, now int64, version session.Version, own P, others []P, record func(P) Record) (Errand, Parts) {
	if s.reviewFrom != math.MaxInt64 {
		errand.reviewFrom = s.reviewFrom
	}
	s.urgent, s.reviewFrom = false, math.MaxInt64
	var parts Parts
	if errand.until <= now {
		return errand, parts
	}
	if version.Seq != s.sharedSeq {
		parts.Own, s.offered = new(record(own)), true
	}
	if s.lost {
		for _, other := range others {
			parts.Lost = append(parts.Lost, record(other))
		}
	}
	if parts.Own != nil || len(parts.Lost) > 0 {
		errand.Lifetime = time.Duration(errand.until - now)
	}
	return errand, parts
}

func drainDue[V any](shards []*shard[uint64, V], most int, urgent func(*entry[uint64, V]) bool, visit func(*entry[uint64, V])) (more bool) {
	quota := max(1, most/len(shards))
	for _, s := range shards {
		var first, rest []uint64
		s.Lock()
		due := s.changes(forPeers)
		crowded := len(due) > quota
		for key := range due {
			if crowded && urgent(s.Get(key)) {
				first = append(first, key)
			} else if len(rest) < quota {
				rest = append(rest, key)
			}
			if len(first) == quota {
				break
			}
		}
		s.Unlock()
		more = more || crowded
		keys := slices.Concat(first, rest)
		for _, key := range keys[:min(len(keys), quota)] {
			s.with(key, func(e *entry[uint64, V]) {
				if e != nil {
					delete(s.changes(forPeers), key)
					e.Value.unread &^= forPeers
					visit(e)
				}
			})
		}
	}
	return more
}

// Retry makes an errand's subject due, and reports whether this collector holds it.
// It takes a failed errand, or a new one for a subject that another collector has changed.
func (g *Guard) Retry(errand Errand) (held bool) {
	if errand.Tool {
		return retry(g.tools.shard(errand.Hash), errand, func(h *liveTool) *sharing { return &h.sharing })
	}
	return retry(g.sessions.shard(errand.Hash), errand, func(s *liveSession) *sharing { return &s.sharing })
}

func retry[V any](s *shard[uint64, V], errand Errand, sharingOf func(*V) *sharing) (held bool) {
	s.with(errand.Hash, func(e *entry[uint64, V]) {
		if held = e != nil; !held {
			return
		}
		state := sharingOf(&e.Value.state)
		if state.urgent = state.urgent || errand.Urgent; errand.reviewFrom != 0 {
			state.reviewFrom = min(state.reviewFrom, errand.reviewFrom)
		}
		s.markChanged(e, forPeers)
	})
	return held
}

// ReshareAll makes everything due, after the server may have lost its data or this collector some news.
func (g *Guard) ReshareAll() {
	markAllDue(g.sessions.shards)
	markAllDue(g.tools.shards)
}

func markAllDue[V any](shards []*shard[uint64, V]) {
	for _, s := range shards {
		s.Lock()
		for e := range s.All() {
			s.markChanged(e, forPeers)
		}
		s.Unlock()
	}
}

// ClaimLifetime is how long another collector that finds the same trip must keep quiet.
func (g *Guard) ClaimLifetime(trip *Trip) time.Duration {
	if trip.Detector == detect.Budget {
		return time.Duration(g.idleTimeout)
	}
	return max(time.Duration(g.cooldown), shortestClaim)
}
