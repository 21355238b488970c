package query

import (
	"sync/atomic"

	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// alias is a session that the proxy made up, and the one that an app's own span named for its latest call.
type alias struct {
	guessed uint64
	named   *tracetree.Key
}

// aliases is not saved, and one may take another's slot. Each call that the app traces renews its own.
type aliases [1 << 15]atomic.Pointer[alias]

func (a *aliases) slot(guessed *tracetree.Key) *atomic.Pointer[alias] {
	return &a[guessed.Hash%uint64(len(a))]
}

func (a *aliases) of(guessed *tracetree.Key) *tracetree.Key {
	found := a.slot(guessed).Load()
	if found == nil || found.guessed != guessed.Hash {
		return nil
	}
	return found.named
}

// NoteMove says that a call has gone from one session to another. The proxy still asks about the first.
func (v *View) NoteMove(from, to *tracetree.Key) {
	if from.Rank == genai.GuessedRank && to.Rank < from.Rank {
		v.aliases.slot(from).Store(&alias{from.Hash, to})
	}
}

// SameAs returns the id that an app's own spans have given the query's first session, if the proxy made that up.
func (v *View) SameAs(q Query) string {
	if len(q.SessionIDs) == 0 {
		return ""
	}
	if named := v.aliases.of(v.KeyOf(q.Scope, q.SessionIDs[0])); named != nil {
		return named.ID
	}
	return ""
}
