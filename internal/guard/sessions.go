package guard

import (
	"math"
	"math/rand/v2"
	"sync"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/lru"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/session"
)

// A session's tier, in the order of eviction.
const (
	tierHealthy = iota
	tierSpender
	tierTripped
)

const (
	// spenderFraction is the part of its budget from which a session outlives healthy ones.
	spenderFraction = 0.1
	// reservedFraction is the part of the table that a lower tier keeps, so that new sessions live long enough to trip.
	reservedFraction = 0.1
)

// sharing is what a record needs for talking to other collectors.
type sharing struct {
	// origin and route are the latest span's, for trips that come of a merge.
	origin *session.Origin
	route  any
	// reviewFrom is the span time of the oldest evidence that has not been held against other collectors'.
	reviewFrom int64
	// sharedSeq is the sequence of this collector's part as the server was last seen to have it.
	sharedSeq uint64
	// urgent is set while a trip or an operator's act has not been shared.
	urgent bool
	// offered is set once the server may have this collector's part, and lost while it lacks another's.
	offered, lost bool
}

type liveSession struct {
	session.Session
	sharing
}

type sessionEntry = entry[uint64, liveSession]

var spareSessions = sync.Pool{New: func() any { return new(sessionEntry) }}

func (b *batch) noteSource(s *sharing) {
	if b.g.options.Shared && b.origin != nil {
		s.origin, s.route = b.origin, b.route()
	}
}

func (b *batch) route() any {
	if b.trace != nil && (b.trace.Value.state.route != nil) {
		return b.trace.Value.state.route
	}
	return b.from.Route
}

// Lock implements session.Ledger.
func (b *batch) Lock(key *session.Key) *session.Session {
	e := b.session
	if e == nil || e.Key != key.Hash {
		b.leaveSession()
		if e = b.findSession(key.Hash); e == nil {
			e = b.addSession(key)
		}
	}
	b.noteSource(&e.Value.state.sharing)
	return &e.Value.state.Session
}

// findSession locks the session's shard, and returns the session or nil.
func (b *batch) findSession(hash uint64) *sessionEntry {
	s := b.g.sessions.shard(hash)
	s.lockSoon()
	b.sessionShard, b.session = s, s.Get(hash)
	if b.session != nil && b.expired(b.session) {
		dropSession(s, b.session)
		b.session = nil
	}
	return b.session
}

func (b *batch) releaseSession() {
	b.sessionShard.Unlock()
	b.sessionShard, b.session = nil, nil
}

func (b *batch) expired(e *sessionEntry) bool {
	s, idle := &e.Value.state, b.now-e.Used
	if b.g.options.SpanTime && b.trace != nil && s.Own.Last.Trace != b.trace.Key && s.Own.LastEnd != 0 {
		idle = max(idle, b.at-s.Own.LastEnd)
	}
	if idle < b.g.idleTimeout {
		return false
	}
	status := s.Breaker().Status(b.at, b.g.cooldown)
	return !status.Blocked && !status.Exempt
}

func (b *batch) addSession(key *session.Key) *sessionEntry {
	b.makeRoom(b.sessionShard)
	e := spareSessions.Get().(*sessionEntry)
	e.Key = key.Hash
	s := &e.Value.state
	s.Key, s.Own.Version.Writer, s.reviewFrom = key, rand.Uint64(), math.MaxInt64
	b.sessionShard.add(e, tierHealthy, b.now)
	b.session = e
	return e
}

func dropSession(s *shard[uint64, liveSession], e *sessionEntry) {
	s.drop(e)
	e.Value.state.Release()
	*e = sessionEntry{}
	spareSessions.Put(e)
}

func (b *batch) makeRoom(s *shard[uint64, liveSession]) {
	if s.Len() < s.limit {
		return
	}
	b.counts.limitHits[limitSessions]++
	for tier := range lru.Tiers {
		if float64(s.TierLen(tier)) > reservedFraction*float64(s.limit) {
			dropSession(s, s.Oldest(tier))
			return
		}
	}
}

// Unlock implements session.Ledger.
func (b *batch) Unlock(*session.Session) {
	if !b.keepsSession {
		b.leaveSession()
	}
}

// leaveSession unlocks the session in hand, if any, and takes it to have changed.
func (b *batch) leaveSession() {
	shard, e := b.sessionShard, b.session
	if e == nil {
		return
	}
	s := &e.Value.state.Session
	// Other collectors must hear that a part is now empty.
	if !e.Value.state.offered && s.Empty() {
		dropSession(shard, e)
	} else {
		bump(&s.Own.Version, b.now)
		shard.Touch(e, b.tierOf(s), b.now)
		shard.markChanged(e, forStorage|forPeers)
	}
	b.releaseSession()
}

// bump follows the clock, so that a part restored from an older save overtakes its shared copy at its first change.
func bump(v *session.Version, now int64) { v.Seq = max(v.Seq+1, uint64(now)) }

func (b *batch) tierOf(s *session.Session) int {
	record := s.Breaker()
	if status := record.Status(b.at, b.g.cooldown); status.State != breaker.Closed || status.Exempt {
		return tierTripped
	}
	if record.Spend(s.Totals().Cost).USD() >= spenderFraction*b.settings(s).Budget.SessionUSD {
		return tierSpender
	}
	return tierHealthy
}

// settings returns the session's detector settings, which last until the next call.
func (b *batch) settings(s *session.Session) *detect.Config {
	settings := &b.g.policies.of(s.Service()).detectors
	limits, tightened := s.Limits()
	if !tightened {
		return settings
	}
	b.tightened = *settings
	b.tightened.Tighten(&limits)
	return &b.tightened
}

// Windows implements session.Ledger.
func (b *batch) Windows() (run, session int) { return b.g.runWindow, b.g.sessionWindow }

// Budget implements session.Ledger.
func (b *batch) Budget(s *session.Session) pricing.Nanos {
	return pricing.FromUSD(b.settings(s).Budget.SessionUSD)
}

// TurnEnded implements session.Ledger.
func (b *batch) TurnEnded(s *session.Session, start int64) {
	record := s.Breaker()
	// The turn that tripped proves nothing by ending after the cooldown.
	if status := record.Status(b.at, b.g.cooldown); status.State == breaker.HalfOpen && start >= status.Cause.Finding.Time {
		s.OwnBreaker().RecoveredAt = record.Next(b.at)
	}
}

func (b *batch) sweepSessions(s *shard[uint64, liveSession]) {
	s.Lock()
	defer s.Unlock()
	for tier := range lru.Tiers {
		for e := range s.InTier(tier) {
			if b.now-e.Used < b.g.idleTimeout {
				break
			}
			if b.expired(e) {
				dropSession(s, e)
			}
		}
	}
}
