package replica

import (
	"math"
	"time"

	"github.com/otel-runguard/runguard/internal/state"
)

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

// Unsynced visits about most of the subjects that are due, urgent ones first, and
// reports whether more are. visit must encode the parts, and do no I/O.
//
// Write the parts, then read all of the subject's and pass them to Merge. Of two
// collectors that complete a pattern together, the one that writes second then sees all of it.
func (k *Table[ID, Data]) Unsynced(w Work, most int, visit func(Visit, Parts)) (more bool) {
	return k.unsynced(w, state.Urgent, most, visit) || k.unsynced(w, state.Peers, most, visit)
}

func (k *Table[ID, Data]) unsynced(w Work, reader state.Readers, most int, visit func(Visit, Parts)) bool {
	return k.table.Drain(reader, most, func(hash uint64, e *Entry[ID, Data]) {
		if e == nil {
			return
		}
		r, peers := &e.Value.Record, &e.Value.Peers
		now := k.Appraise(w.Times(), r, e.Used())
		v := Visit{Subject: k.subject(hash), Everywhere: now.Everywhere || peers.Urgent && k.Spreads, until: now.Until}
		if peers.unjudged != math.MaxInt64 {
			v.unjudged = peers.unjudged
		}
		peers.Urgent, peers.unjudged = false, math.MaxInt64
		var parts Parts
		if v.until > w.Times().Now && r.Own.Seq != peers.sent && !k.outlived(w, r.Own.Version) {
			parts.Own, peers.offered = &state.Record[ID, Data]{ID: r.ID, Own: r.Own}, true
		}
		for i := 0; v.until > w.Times().Now && peers.lost && i < len(r.Others); i++ {
			parts.Lost = append(parts.Lost, &state.Record[ID, Data]{ID: r.ID, Own: *r.Others[i]})
		}
		if parts.Own != nil || len(parts.Lost) > 0 {
			v.Lifetime = time.Duration(v.until - w.Times().Now)
		}
		visit(v, parts)
	})
}

// Retry makes a visit's subject due, and reports whether this collector holds it.
// It takes a failed visit, or a new one for a subject that another collector has changed.
func (k *Table[ID, Data]) Retry(visit Visit) bool {
	return k.table.With(visit.Hash, func(e *Entry[ID, Data]) {
		peers, readers := &e.Value.Peers, state.Peers
		if visit.unjudged != 0 {
			peers.unjudged = min(peers.unjudged, visit.unjudged)
		}
		if visit.Everywhere && k.Spreads {
			peers.Urgent, readers = true, state.Peers|state.Urgent
		}
		k.table.MarkChanged(e, readers)
	})
}

// RetryAll makes everything due, after the server may have lost its data or this collector some news.
func (k *Table[ID, Data]) RetryAll() {
	for hash := range k.table.Keys() {
		k.table.With(hash, func(e *Entry[ID, Data]) {
			readers := state.Peers
			if e.Tier() >= UrgentTier {
				readers |= state.Urgent
			}
			k.table.MarkChanged(e, readers)
		})
	}
}
