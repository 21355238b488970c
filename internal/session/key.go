// Package session turns facts into runs, turns and sessions, in bounded memory.
//
// A Trace rebuilds one span tree as its spans arrive, and posts what it learns
// to Sessions through a Ledger. Nothing here takes a lock or reads a clock.
// Fields with a cbor tag are the stored format: a number is never reused.
package session

import (
	"encoding/hex"
	"math/bits"
	"strings"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/otel-runguard/runguard/internal/detect"
)

// rankOfTraceID is worse than the rank of any attribute.
const rankOfTraceID = 255

// Key names a session. It is never changed, so it is shared freely.
type Key struct {
	ID string `cbor:"1,keyasint"`
	// Scope is the values of the session.scope attributes.
	Scope string `cbor:"2,keyasint,omitempty"`
	// Hash is HashKey(Scope, ID), and is the session's identity.
	Hash uint64 `cbor:"3,keyasint"`
	// Rank is that of the attribute that gave the id. Lower is better.
	Rank uint8 `cbor:"4,keyasint,omitempty"`
}

// HashKey returns the identity of a session, which is the same on every collector.
func HashKey(scope, id string) uint64 {
	if scope == "" {
		return xxh3.HashString(id)
	}
	return xxh3.HashString(id) ^ bits.RotateLeft64(xxh3.HashString(scope), 17)
}

// NewKey returns a key with its own copy of id.
func NewKey(scope, id string, rank uint8) *Key {
	// Most ids, UUIDs among them, share the key's allocation.
	type withID struct {
		Key
		bytes [48]byte
	}
	key := Key{Scope: scope, Hash: HashKey(scope, id), Rank: rank}
	if len(id) > len(withID{}.bytes) {
		key.ID = strings.Clone(id)
		return new(key)
	}
	both := &withID{Key: key}
	both.ID = unsafe.String(&both.bytes[0], copy(both.bytes[:], id))
	return &both.Key
}

// TraceKey returns the session of a trace that has no session id.
func TraceKey(scope string, trace detect.TraceID) *Key {
	var digits [2 * len(trace)]byte
	hex.Encode(digits[:], trace[:])
	return NewKey(scope, string(digits[:]), rankOfTraceID)
}

// IsTraceID reports whether the session is named after a trace for want of an id.
func (k *Key) IsTraceID() bool { return k.Rank == rankOfTraceID }

// BestKey returns the better-ranked key, and on a tie the outer one. Either may be nil.
func BestKey(inner, outer *Key) *Key {
	if outer != nil && (inner == nil || outer.Rank <= inner.Rank) {
		return outer
	}
	return inner
}

func sameSession(a, b *Key) bool { return a == b || a != nil && b != nil && a.Hash == b.Hash }

// Origin is the resource that a span came from. Many traces share one.
type Origin struct {
	Service string
	// Scope is the values of the session.scope attributes.
	Scope string
	// Resource is an encoded copy, for trip spans. It is empty if that was too large.
	Resource []byte

	// weighed is set by the first trace to keep the origin, before any other goroutine can see it.
	weighed bool
}
