package guard

import (
	"math"
	"time"

	"github.com/otel-runguard/runguard/internal/state"
)

// anyKind is what can be done to a kind of record without knowing which it is.
type anyKind interface {
	subject(hash uint64) Subject
	unsaved(visit func(Record))
	restore(b *batch, value any, used int64)
	unsynced(b *batch, reader state.Readers, most int, visit func(Visit, Parts)) (more bool)
	merge(b *batch, visit Visit, found Found) (obsolete []uint64)
	retry(visit Visit) (held bool)
	retryAll()
}

// Visit is one trip to the server for a subject. It ends in Merge or Retry.
type Visit struct {
	Subject
	// Everywhere marks a subject that every collector must hold, such as a session whose breaker is not closed.
	Everywhere bool
	// Lifetime is how long the server must keep the subject. It is zero if nothing is to be written.
	Lifetime time.Duration
	// until is when Lifetime ends, and unjudged is zero when there is no new evidence.
	until, unjudged int64
}

// Part is a Record's value that has one collector's part as its own, and no others.
type Part interface{ Version() state.Version }

// Parts is what a visit writes.
type Parts struct {
	// Own is nil if the server has it already.
	Own Part
	// Lost is other collectors' parts, to be put back where the server has none.
	Lost []Part
}

// Unsynced visits about most of each kind's subjects that are due, urgent ones first, and
// reports whether more are. visit must encode the parts, and do no I/O.
//
// Write the parts, then read all of the subject's and pass them to Merge. Of two
// collectors that complete a pattern together, the one that writes second then sees all of it.
func (g *Guard) Unsynced(most int, visit func(Visit, Parts)) (more bool) {
	b := g.begin()
	defer b.end()
	for _, k := range g.kinds {
		more = k.unsynced(b, state.Urgent, most, visit) || k.unsynced(b, state.Peers, most, visit) || more
	}
	return more
}

func (k *kind[ID, Data]) unsynced(b *batch, reader state.Readers, most int, visit func(Visit, Parts)) bool {
	return k.table.Drain(reader, most, func(hash uint64, e *entry[ID, Data]) {
		if e == nil {
			return
		}
		r, peers := &e.Value.Record, &e.Value.peers
		now := k.appraise(b, r, e.Used())
		v := Visit{Subject: k.subject(hash), Everywhere: now.everywhere || peers.urgent && k.name != ToolKind, until: now.until}
		if peers.unjudged != math.MaxInt64 {
			v.unjudged = peers.unjudged
		}
		peers.urgent, peers.unjudged = false, math.MaxInt64
		var parts Parts
		if v.until > b.now && r.Own.Seq != peers.sent && !k.outlived(b, r.Own.Version) {
			parts.Own, peers.offered = &state.Record[ID, Data]{ID: r.ID, Own: r.Own}, true
		}
		for i := 0; v.until > b.now && peers.lost && i < len(r.Others); i++ {
			parts.Lost = append(parts.Lost, &state.Record[ID, Data]{ID: r.ID, Own: *r.Others[i]})
		}
		if parts.Own != nil || len(parts.Lost) > 0 {
			v.Lifetime = time.Duration(v.until - b.now)
		}
		visit(v, parts)
	})
}

func (g *Guard) kindOf(subject Subject) anyKind {
	for _, k := range g.kinds {
		if k.subject(subject.Hash) == subject {
			return k
		}
	}
	return nil
}

// Retry makes a visit's subject due, and reports whether this collector holds it.
// It takes a failed visit, or a new one for a subject that another collector has changed.
func (g *Guard) Retry(visit Visit) (held bool) { return g.kindOf(visit.Subject).retry(visit) }

func (k *kind[ID, Data]) retry(visit Visit) bool {
	return k.table.With(visit.Hash, func(e *entry[ID, Data]) {
		peers, readers := &e.Value.peers, state.Peers
		if visit.unjudged != 0 {
			peers.unjudged = min(peers.unjudged, visit.unjudged)
		}
		if visit.Everywhere && k.name == SessionKind {
			peers.urgent, readers = true, state.Peers|state.Urgent
		}
		k.table.MarkChanged(e, readers)
	})
}

// RetryAll makes everything due, after the server may have lost its data or this collector some news.
func (g *Guard) RetryAll() {
	for _, k := range g.kinds {
		k.retryAll()
	}
}

func (k *kind[ID, Data]) retryAll() {
	for hash := range k.table.Keys() {
		k.table.With(hash, func(e *entry[ID, Data]) {
			readers := state.Peers
			if e.Tier() >= tierTripped {
				readers |= state.Urgent
			}
			k.table.MarkChanged(e, readers)
		})
	}
}
