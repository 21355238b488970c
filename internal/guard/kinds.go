package guard

import (
	"fmt"
	"math"

	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/state"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// kind is a kind of record that collectors keep together, with its table.
type kind[ID, Data any] struct {
	name string
	// limit is the one that is hit when the table has too many records.
	limit int
	hash  func(ID) uint64
	// appraise says where a record stands that was last used at the given time.
	appraise func(b *batch, r *state.Record[ID, Data], used int64) appraisal
	// keep adds what must outlast an old part to the fold that replaces it.
	keep func(fold *Data, old *state.Part[Data])
	// rebased, if set, follows a change of writer that a fold has caused.
	rebased func(r *state.Record[ID, Data], earlierWriter uint64)
	// judgeAgain, if set, judges what was added from a span time on, with other collectors' parts in view.
	judgeAgain func(b *batch, e *entry[ID, Data], since int64)
	// loss, if set, says what goes with an evicted record.
	loss func(b *batch, r *state.Record[ID, Data]) Forgotten
	// partLifetime, if set, is when a part that is not written again is dropped.
	partLifetime int64
	// shortestLife spares a record that was used since then the question whether it has expired.
	shortestLife int64

	table *state.Table[uint64, kept[ID, Data]]
}

type appraisal struct {
	state.Standing
	// until is when the record expires if nothing more happens to it.
	until int64
	// everywhere is set if every collector must hold the record, and empty if nothing is left of it.
	everywhere, empty bool
}

// kept is a record in a table.
type kept[ID, Data any] struct {
	state.Record[ID, Data]
	peers peerState
}

type entry[ID, Data any] = state.Entry[uint64, kept[ID, Data]]

// peerState is what a record needs for keeping in step with other collectors.
type peerState struct {
	// origin and route are the latest span's, for trips that come of a merge.
	origin *tracetree.Origin
	route  any
	// unjudged is the span time of the oldest evidence that has not been held against other collectors'.
	unjudged int64
	// sent is the sequence of this collector's part as the server was last seen to have it.
	sent uint64
	// urgent is set while a trip or an operator's act has not been sent.
	urgent bool
	// offered is set once the server may have this collector's part, and lost while it lacks another's.
	offered, lost bool
}

// Forgotten is what went with a record that there was no room for.
type Forgotten struct {
	// What is "session" or "budget", and Name the session's id or the budget's name.
	What, Name     string
	Service, Scope string
	Spend          pricing.Nanos
	// Ordered is set if an operator's order went too.
	Ordered bool
}

func (k kind[ID, Data]) with(room state.Size, readers state.Readers) *kind[ID, Data] {
	k.table = state.NewTable[uint64, kept[ID, Data]](room, readers, func(hash uint64) uint64 { return hash })
	return &k
}

func (k *kind[ID, Data]) subject(hash uint64) Subject { return Subject{k.name, hash} }

// Subject is a record that collectors keep together, as they name it to each other.
type Subject struct {
	// Kind is one of those below.
	Kind string
	Hash uint64
}

// The kinds of Subject.
const (
	SessionKind = "session"
	ToolKind    = "tool"
	BudgetKind  = "budget"
	TripKind    = "trip"
)

// Name is that of the subject's Record.
func (s Subject) Name() string { return fmt.Sprintf("%s/%016x", s.Kind, s.Hash) }

// hold returns a record, which is empty if it is new or has expired. It must be put.
func (k *kind[ID, Data]) hold(b *batch, id ID) *entry[ID, Data] { return k.holdAt(b, id, k.hash(id)) }

func (k *kind[ID, Data]) holdAt(b *batch, id ID, hash uint64) *entry[ID, Data] {
	e := k.table.HoldOrAdd(hash)
	if e.Value.Own.Writer == 0 || k.expired(b, e) {
		e.Value.start(id, b.newStamp())
	} else if b.stamp != 0 {
		// A batch with a later stamp may have made the record.
		e.Value.Own.Since = min(e.Value.Own.Since, b.stamp)
	}
	return e
}

func (k *kept[ID, Data]) start(id ID, since int64) {
	k.Start(id, since)
	k.peers = peerState{unjudged: math.MaxInt64}
}

func (k *kind[ID, Data]) expired(b *batch, e *entry[ID, Data]) bool {
	return b.now-e.Used() >= k.shortestLife && k.appraise(b, &e.Value.Record, e.Used()).until <= b.now
}

// read calls use with a record that has not expired, and reports whether there was one.
func (k *kind[ID, Data]) read(b *batch, hash uint64, use func(*entry[ID, Data])) (found bool) {
	k.table.With(hash, func(e *entry[ID, Data]) {
		if found = !k.expired(b, e); found {
			use(e)
		}
	})
	return found
}

// put ends a hold in which this collector changed its part.
func (k *kind[ID, Data]) put(b *batch, e *entry[ID, Data]) {
	e.Value.Changed(b.now)
	k.place(b, e, b.now, state.Storage|state.Peers)
}

func (k *kind[ID, Data]) place(b *batch, e *entry[ID, Data], used int64, changedFor state.Readers) {
	var now appraisal
	// Other collectors must hear that a part is now empty.
	if !b.survives(func() { now = k.appraise(b, &e.Value.Record, used) }) || now.empty && (!e.Value.peers.offered || changedFor&state.Peers == 0) {
		k.table.Drop(e)
		return
	}
	if changedFor&state.Peers != 0 && e.Value.peers.urgent {
		changedFor |= state.Urgent
	}
	now.Used = used
	for _, evicted := range k.table.Put(e, now.Standing, changedFor) {
		b.countEviction(evicted.Limit, k.limit)
		if k.loss == nil {
			continue
		}
		if loss := k.loss(b, &evicted.Value.Record); loss.Spend > 0 || loss.Ordered {
			b.g.forgotAt.Store(b.at)
			if tell := b.g.options.OnForget; tell != nil {
				b.afterwards = append(b.afterwards, func() { tell(loss) })
			}
		}
	}
}

// sweep looks at the records that have been idle for so long. It forgets those that have expired, and moves others to their tier.
func (k *kind[ID, Data]) sweep(b *batch, idle int64) {
	for tier := range state.Tiers {
		for _, hash := range k.table.UsedBy(tier, b.now-idle) {
			e := k.table.Hold(hash)
			if e == nil {
				continue
			}
			if now := k.appraise(b, &e.Value.Record, e.Used()); now.until <= b.now {
				k.table.Drop(e)
			} else if now.Tier != e.Tier() && idle == 0 {
				k.place(b, e, e.Used(), 0)
			} else {
				k.table.Release(e)
			}
		}
	}
}

// noteSource remembers where a trip that comes of a later merge would belong.
func (p *peerState) noteSource(b *batch, from cause, since int64) {
	if b.g.options.Synced && from.Change != nil {
		if p.unjudged = min(p.unjudged, since); from.Origin != nil {
			p.origin, p.route = from.Origin, from.trace.route
		}
	}
}
