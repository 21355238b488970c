package replica

import (
	"math"

	"github.com/otel-runguard/runguard/internal/state"
)

// Saved is one piece of state.
type Saved struct {
	// Name is its kind, a slash, and its identity in hex.
	Name string
	// Used is when it was last used, in Unix nanoseconds on the collector's clock.
	Used int64
	// Value is a *state.Record or a trace. It is nil if that is gone.
	Value any
}

// Unsaved visits the records that have changed since it last did.
func (k *Table[ID, Data]) Unsaved(visit func(Saved)) {
	k.table.Drain(state.Storage, math.MaxInt, func(hash uint64, e *Entry[ID, Data]) {
		record := Saved{Name: k.subject(hash).Name()}
		if e != nil {
			record.Used, record.Value = e.Used(), &e.Value.Record
		}
		visit(record)
	})
}

// Restore takes in a record that was saved, if it is of this kind.
func (k *Table[ID, Data]) Restore(w Work, saved Saved) {
	r, ok := saved.Value.(*state.Record[ID, Data])
	if !ok {
		return
	}
	k.stamps.Pass(r.Own.Since, w.Times().Now)
	e := k.Hold(w, r.ID)
	e.Value.Record = *r
	// The server is read before it is written, since it may be ahead of the disk.
	e.Value.Peers.sent, e.Value.Peers.offered = r.Own.Seq, k.shared
	k.place(w, e, saved.Used, state.Loaded|state.Peers)
}
