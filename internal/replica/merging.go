package replica

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/otel-runguard/runguard/internal/state"
)

// expirySlack is how much sooner than here a record may expire on the server.
const expirySlack = int64(time.Second)

// Found is what the server has of a visit's subject.
type Found struct {
	// Parts are all named as the subject is.
	Parts []Part
	// Partial is set when the server also has parts that this version cannot read.
	Partial bool
}

func (k *Table[ID, Data]) outlived(w Work, part state.Version) bool {
	return k.PartLifetime != 0 && part.Seq < uint64(max(0, w.Times().Now-k.PartLifetime))
}

// Merge takes in what a visit found, and returns the writers whose parts the server need no longer keep.
func (k *Table[ID, Data]) Merge(w Work, visit Visit, found Found) (obsolete []uint64) {
	// onServer is a record of no writer's, which shows what the server's parts amount to.
	var onServer state.Record[ID, Data]
	var newest uint64
	for _, part := range found.Parts {
		r := part.(*state.Record[ID, Data])
		onServer.ID, newest = r.ID, max(newest, r.Own.Seq)
		if !k.outlived(w, r.Own.Version) {
			onServer.Merge(&r.Own)
		}
	}
	for _, part := range found.Parts {
		if writer := part.Version().Writer; seqOf(&onServer, writer) == 0 {
			obsolete = append(obsolete, writer)
		}
	}

	e := k.table.Hold(visit.Hash)
	if e != nil && k.expired(w.Times(), e) {
		k.table.Drop(e)
		e = nil
	}
	if e == nil && (!visit.Everywhere || len(onServer.Others) == 0) {
		return obsolete
	}
	if e == nil {
		e = k.Hold(w, onServer.ID)
	}
	// The newest part's time, so that the record expires on all collectors together.
	used, changedFor := max(e.Used(), int64(min(newest, uint64(w.Times().Now)))), state.Readers(0)
	w.Survives(func() { changedFor = k.catchUp(w, e, visit, &onServer, found.Partial, used) })
	for _, part := range e.Value.Others {
		// A server that has gone back to a snapshot has an older version, which must make way.
		if seq := seqOf(&onServer, part.Writer); seq != 0 && seq < part.Seq && !found.Partial {
			obsolete = append(obsolete, part.Writer)
			e.Value.Peers.lost = true
			changedFor |= state.Peers
		}
	}
	switch {
	case changedFor&state.Urgent != 0:
		k.Put(w, e)
	case changedFor != 0 || k.Appraise(w.Times(), &e.Value.Record, used).Empty:
		k.place(w, e, used, changedFor)
	default:
		k.table.Release(e)
	}
	return obsolete
}

// catchUp brings a record and the server closer, and returns who must look at it again. Urgent means that the own part has changed.
func (k *Table[ID, Data]) catchUp(w Work, e *Entry[ID, Data], visit Visit, onServer *state.Record[ID, Data], partial bool, used int64) (changedFor state.Readers) {
	r, peers := &e.Value.Record, &e.Value.Peers
	r.Others = slices.DeleteFunc(r.Others, func(p *state.Part[Data]) bool { return k.outlived(w, p.Version) })
	parts := onServer.Others
	if fold := state.Fold(parts, k.Keep); fold != nil && !partial {
		// It goes to the server as a lost part does, and the old ones are removed once it is there.
		parts = append(slices.Clip(parts), fold)
	}
	for _, part := range parts {
		if r.Merge(part) {
			changedFor = state.Storage
		}
	}
	if writer := r.Own.Writer; r.Rebase(peers.sent, w.Times().Now) {
		changedFor |= state.Storage
		if k.Rebased != nil {
			k.Rebased(r, writer)
		}
	}

	peers.sent = seqOf(onServer, r.Own.Writer)
	peers.lost = !partial && slices.ContainsFunc(r.Others, func(p *state.Part[Data]) bool { return seqOf(onServer, p.Writer) == 0 })
	if visit.Lifetime > 0 && k.Appraise(w.Times(), r, used).Until > visit.until+expirySlack {
		// The visit set an expiry without knowing of another collector's block or later span.
		peers.lost, peers.sent = true, 0
	}
	if peers.lost || peers.sent != r.Own.Seq && !k.outlived(w, r.Own.Version) {
		changedFor |= state.Peers
	}
	// Parts that are only put back may also be the first to stand beside another's spend.
	if (visit.unjudged != 0 || visit.Lifetime > 0) && len(r.Others) > 0 {
		wasUrgent := peers.Urgent
		peers.Urgent = false
		w.JudgeAgain(e, cmp.Or(visit.unjudged, math.MaxInt64))
		if peers.Urgent {
			changedFor |= state.Urgent
		}
		peers.Urgent = peers.Urgent || wasUrgent
	}
	return changedFor
}

func seqOf[ID, Data any](r *state.Record[ID, Data], writer uint64) uint64 {
	if i := slices.IndexFunc(r.Others, func(p *state.Part[Data]) bool { return p.Writer == writer }); i >= 0 {
		return r.Others[i].Seq
	}
	return 0
}
