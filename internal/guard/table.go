package guard

import (
	"math/bits"
	"sync"

	"github.com/otel-runguard/runguard/internal/lru"
)

const (
	maxShards = 64
	// leastPerShard keeps shards large enough to fill evenly, since each has an equal part of a limit.
	leastPerShard = 2048
)

func shardsFor(limit int) int { return min(max(limit/leastPerShard, 1), maxShards) }

// readers is a set of those who follow changes to the state.
type readers uint8

const (
	forStorage readers = 1 << iota
	forPeers
)

type tracked[V any] struct {
	// unread is who has yet to see the latest change.
	unread readers
	// stored is set once storage may have a copy, which must go when the entry does.
	stored bool
	state  V
}

type entry[K comparable, V any] = lru.Entry[K, tracked[V]]

// shard is a bounded map under one lock, which knows which keys have changed.
type shard[K comparable, V any] struct {
	sync.Mutex
	lru.Map[K, tracked[V]]
	limit   int
	readers readers
	changed [2]map[K]struct{}
}

// spins is some tens of microseconds of trying.
const spins = 20_000

// lockSoon spins for longer than a Mutex does. Spans hold a shard for about
// 10 µs, and a goroutine that goes to sleep takes longer than that to wake.
func (s *shard[K, V]) lockSoon() {
	for range spins {
		if s.TryLock() {
			return
		}
	}
	s.Lock()
}

type table[K comparable, V any] struct{ shards []*shard[K, V] }

func newTable[K comparable, V any](limit, shards int, followers readers) table[K, V] {
	t := table[K, V]{make([]*shard[K, V], shards)}
	for i := range t.shards {
		t.shards[i] = &shard[K, V]{limit: limit / shards, readers: followers, changed: [2]map[K]struct{}{{}, {}}}
	}
	return t
}

func shardIndex(hash uint64, shards int) int {
	index, _ := bits.Mul64(hash, uint64(shards))
	return int(index)
}

func (t *table[K, V]) shard(hash uint64) *shard[K, V] {
	return t.shards[shardIndex(hash, len(t.shards))]
}

func (s *shard[K, V]) changes(of readers) map[K]struct{} { return s.changed[of>>1] }

func (s *shard[K, V]) markChanged(e *entry[K, V], of readers) {
	if missing := of & s.readers &^ e.Value.unread; missing != 0 {
		e.Value.unread |= missing
		for _, reader := range [...]readers{forStorage, forPeers} {
			if missing&reader != 0 {
				s.changes(reader)[e.Key] = struct{}{}
			}
		}
	}
}

// add puts in a new entry, which inherits the duty to delete a stored predecessor.
func (s *shard[K, V]) add(e *entry[K, V], tier int, now int64) {
	if s.readers&forStorage != 0 {
		_, e.Value.stored = s.changes(forStorage)[e.Key]
	}
	s.Add(e, tier, now)
}

// drop leaves a change behind only for a stored entry, so that the changes stay
// bounded however long their reader is away.
func (s *shard[K, V]) drop(e *entry[K, V]) {
	s.Remove(e)
	if s.readers == 0 {
		return
	}
	delete(s.changes(forPeers), e.Key)
	if e.Value.stored {
		s.changes(forStorage)[e.Key] = struct{}{}
	} else {
		delete(s.changes(forStorage), e.Key)
	}
}

// drain visits each changed key with its entry, or nil if that is gone. It takes
// the lock for one entry at a time, so that spans never wait long.
func (s *shard[K, V]) drain(of readers, visit func(K, *entry[K, V])) {
	s.Lock()
	keys := make([]K, 0, len(s.changes(of)))
	for key := range s.changes(of) {
		keys = append(keys, key)
	}
	s.Unlock()
	for _, key := range keys {
		s.with(key, func(e *entry[K, V]) {
			if _, still := s.changes(of)[key]; !still {
				return
			}
			delete(s.changes(of), key)
			if e != nil {
				e.Value.unread &^= of
				e.Value.stored = e.Value.stored || of == forStorage
			}
			visit(key, e)
		})
	}
}

// with calls use under the lock, with the key's entry or nil.
func (s *shard[K, V]) with(key K, use func(*entry[K, V])) {
	s.Lock()
	defer s.Unlock()
	use(s.Get(key))
}
