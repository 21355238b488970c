package tracetree

import (
	"encoding/hex"
	"math/bits"
	"strings"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/otel-runguard/runguard/internal/detect"
)

// rankOfTraceID is worse than the rank of any attribute.
const rankOfTraceID = 255

// Key names a session. It is never changed, so anyone may keep it.
type Key struct {
	ID string
	// Scope is the values of the session.scope attributes.
	Scope string
	// Hash is HashKey(Scope, ID), and is the session's identity.
	Hash uint64
	// Rank is that of the attribute that gave the id. Lower is better.
	Rank uint8
	// Chosen is set for an attribute that apps fill in, and not for one that a framework may make up.
	Chosen bool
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
	return &Key{ID: strings.Clone(id), Scope: scope, Hash: HashKey(scope, id), Rank: rank}
}

// TraceKey returns the session of a trace that has no session id.
func TraceKey(scope string, trace detect.TraceID) *Key {
	return NewKey(scope, hex.EncodeToString(trace[:]), rankOfTraceID)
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

// SameSession reports whether two keys, which may be nil, name one session.
func SameSession(a, b *Key) bool { return a == b || a != nil && b != nil && a.Hash == b.Hash }

// Origin is the resource that a span came from. Many traces point to one.
type Origin struct {
	Service string
	// Scope is the values of the session.scope attributes.
	Scope string
	// Resource is an encoded copy, for trip spans. It is empty if that was too large.
	Resource []byte
	Labels   *Labels

	// weighed is set by the first tree to keep the origin.
	weighed atomic.Bool
}
