// Package replica keeps a kind of record that collectors have together: in memory,
// in step with the others' through a server, and across restarts. It knows no kind's rules.
package replica

import (
	"iter"
	"math"

	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/state"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// UrgentTier is the lowest whose records go first when everything is due.
const UrgentTier = 2

// Kind is what is particular to a kind of record.
type Kind[ID, Data any] struct {
	Name string
	Hash func(ID) uint64
	// Appraise says where a record stands that was last used at the given time.
	Appraise func(t Times, r *state.Record[ID, Data], used int64) Appraisal
	// Keep adds what must outlast an old part to the fold that replaces it.
	Keep func(fold *Data, old *state.Part[Data])
	// Rebased, if set, follows a change of writer that a fold has caused.
	Rebased func(r *state.Record[ID, Data], earlierWriter uint64)
	// Spreads is set if an urgent change goes to every collector, even those that do not hold the record.
	Spreads bool
	// PartLifetime, if set, is when a part that is not written again is dropped.
	PartLifetime int64
	// ShortestLife spares a record that was used since then the question whether it has expired.
	ShortestLife int64
}

// Appraisal is where a record stands.
type Appraisal struct {
	state.Standing
	// Until is when the record expires if nothing more happens to it.
	Until int64
	// Everywhere is set if every collector must hold the record, and Empty if nothing is left of it.
	Everywhere, Empty bool
}

// Times is the collector's clock at the start of some work, in Unix nanoseconds.
type Times struct {
	// Now ages state and At runs breakers. They differ only in a replay, where At follows the spans.
	Now, At int64
	// Stamp is the ledger's while it is making entries, and otherwise zero.
	Stamp int64
}

// Work is the call of the engine that changes records.
type Work interface {
	Times() Times
	// Survives runs do, and reports false if that had a bug.
	Survives(do func()) bool
	// Panicked is told of such a bug.
	Panicked(cause any)
	// JudgeAgain is given a held *Entry now that other collectors' parts are in view, to judge what it has from a span time on.
	JudgeAgain(entry any, since int64)
	// Evicted is given a *state.Record that had to go, and the limit that was exceeded.
	Evicted(record any, limit state.Size)
}

// Table has the records of one kind. It is safe for concurrent use.
type Table[ID, Data any] struct {
	Kind[ID, Data]
	table  *state.Table[uint64, Kept[ID, Data]]
	stamps *ledger.Stamps
	shared bool
}

// Kept is a record in a table.
type Kept[ID, Data any] struct {
	state.Record[ID, Data]
	Peers PeerState
}

// Entry is a record while it is held.
type Entry[ID, Data any] = state.Entry[uint64, Kept[ID, Data]]

// PeerState is what a record needs for keeping in step with other collectors.
type PeerState struct {
	// Origin and Route are the latest span's, for trips that come of a merge.
	Origin *tracetree.Origin
	Route  any
	// unjudged is the span time of the oldest evidence that has not been held against other collectors'.
	unjudged int64
	// sent is the sequence of this collector's part as the server was last seen to have it.
	sent uint64
	// Urgent is set while a trip or an operator's act has not been sent.
	Urgent bool
	// offered is set once the server may have this collector's part, and lost while it lacks another's.
	offered, lost bool
}

// NoteEvidence has what was added from a span time on judged again after the next merge.
func (p *PeerState) NoteEvidence(since int64) { p.unjudged = min(p.unjudged, since) }

// NewTable returns an empty table that keeps track of changes for the given readers.
func NewTable[ID, Data any](kind Kind[ID, Data], room state.Size, readers state.Readers, stamps *ledger.Stamps) *Table[ID, Data] {
	table := state.NewTable[uint64, Kept[ID, Data]](room, readers, func(hash uint64) uint64 { return hash })
	return &Table[ID, Data]{kind, table, stamps, readers&state.Peers != 0}
}

// KindName is that of the table's subjects.
func (k *Table[ID, Data]) KindName() string { return k.Name }

func (k *Table[ID, Data]) subject(hash uint64) Subject { return Subject{k.Name, hash} }

// Len returns the number of records.
func (k *Table[ID, Data]) Len() int { return k.table.Len() }

// Hashes yields every record's, with nothing held.
func (k *Table[ID, Data]) Hashes() iter.Seq[uint64] { return k.table.Keys() }

// HashesIn returns those of the records in some tiers.
func (k *Table[ID, Data]) HashesIn(tiers ...int) (hashes []uint64) {
	for _, tier := range tiers {
		hashes = append(hashes, k.table.UsedBy(tier, math.MaxInt64)...)
	}
	return hashes
}

// Hold returns a record, which is empty if it is new or has expired. It must be Put.
func (k *Table[ID, Data]) Hold(w Work, id ID) *Entry[ID, Data] { return k.HoldAt(w, id, k.Hash(id)) }

// HoldAt is Hold for an id whose hash is known.
func (k *Table[ID, Data]) HoldAt(w Work, id ID, hash uint64) *Entry[ID, Data] {
	e, t := k.table.HoldOrAdd(hash), w.Times()
	if e.Value.Own.Writer == 0 || k.expired(t, e) {
		k.StartAfresh(t, e, id)
	} else if t.Stamp != 0 {
		// A batch with a later stamp may have made the record.
		e.Value.Own.Since = min(e.Value.Own.Since, t.Stamp)
	}
	return e
}

// StartAfresh empties a held record.
func (k *Table[ID, Data]) StartAfresh(t Times, e *Entry[ID, Data], id ID) {
	if t.Stamp == 0 {
		t.Stamp = k.stamps.Next(t.Now)
	}
	e.Value.Start(id, t.Stamp)
	e.Value.Peers = PeerState{unjudged: math.MaxInt64}
}

func (k *Table[ID, Data]) expired(t Times, e *Entry[ID, Data]) bool {
	return t.Now-e.Used() >= k.ShortestLife && k.Appraise(t, &e.Value.Record, e.Used()).Until <= t.Now
}

// Read calls use with a record that has not expired and the time of its last use, and reports whether there was one.
func (k *Table[ID, Data]) Read(t Times, hash uint64, use func(r *state.Record[ID, Data], used int64)) (found bool) {
	k.table.With(hash, func(e *Entry[ID, Data]) {
		found = !k.expired(t, e)
		if found {
			use(&e.Value.Record, e.Used())
		}
	})
	return found
}

// Put ends a hold in which this collector changed its part.
func (k *Table[ID, Data]) Put(w Work, e *Entry[ID, Data]) {
	now := w.Times().Now
	e.Value.Changed(now)
	k.place(w, e, now, state.Storage|state.Peers)
}

func (k *Table[ID, Data]) place(w Work, e *Entry[ID, Data], used int64, changedFor state.Readers) {
	now, sound := k.appraiseSafely(w, e, used)
	// Other collectors must hear that a part is now empty.
	if !sound || now.Empty && (!e.Value.Peers.offered || changedFor&state.Peers == 0) {
		k.table.Drop(e)
		return
	}
	if changedFor&state.Peers != 0 && e.Value.Peers.Urgent {
		changedFor |= state.Urgent
	}
	now.Used = used
	k.table.Put(e, now.Standing, changedFor, func(gone *Entry[ID, Data], limit state.Size) { w.Evicted(&gone.Value.Record, limit) })
}

// appraiseSafely makes no closure for Work, which would cost every record an allocation.
func (k *Table[ID, Data]) appraiseSafely(w Work, e *Entry[ID, Data], used int64) (now Appraisal, sound bool) {
	defer func() {
		if !sound {
			w.Panicked(recover())
		}
	}()
	return k.Appraise(w.Times(), &e.Value.Record, used), true
}

// Sweep looks at the records that have been idle for so long. It forgets those that have expired, and moves others to their tier.
func (k *Table[ID, Data]) Sweep(w Work, idle int64) {
	t := w.Times()
	for tier := range state.Tiers {
		for _, hash := range k.table.UsedBy(tier, t.Now-idle) {
			e := k.table.Hold(hash)
			if e == nil {
				continue
			}
			if now := k.Appraise(t, &e.Value.Record, e.Used()); now.Until <= t.Now {
				k.table.Drop(e)
			} else if now.Tier != e.Tier() && idle == 0 {
				k.place(w, e, e.Used(), 0)
			} else {
				k.table.Release(e)
			}
		}
	}
}
