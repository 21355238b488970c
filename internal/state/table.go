// Package state keeps records of any kind in bounded memory. A Table evicts
// them fairly and knows which have changed, and a Record merges what several
// collectors know of one subject.
package state

import (
	"cmp"
	"iter"
	"math/bits"
	"slices"
	"sync"
)

const (
	maxShards = 16
	// Each shard has an equal part of a limit, so it must be large enough to fill evenly and to hold the largest record.
	leastRecords, leastSpans, leastBytes = 2048, 40_000, 8 << 20
)

// Size is the room that records take. As a limit, a zero means none.
type Size struct{ Records, Spans, Bytes int }

// Standing is what a table needs to know of a record to choose what to forget.
type Standing struct {
	Owner Owner
	// Tier is below Tiers. An owner's lower tiers go first.
	Tier int
	// Used orders the records of one tier.
	Used int64
	// Spans and Bytes leave out the Entry itself.
	Spans, Bytes int
}

// Entry is a record and its place in a table. Only its holder may use it.
type Entry[K comparable, V any] struct {
	Key   K
	Value V

	mu sync.Mutex
	// The rest is guarded by the shard, and changes only while the entry is held or has no holders.
	used         int64
	spans, bytes int32
	holders      int32
	tier         uint8
	unread       Readers
	// stored is set once storage may have a copy, which must go when the entry does.
	stored, gone bool
	owner        *holding[K, V]
	links        [2]link[K, V]
}

// Used returns the time given when the entry was last put.
func (e *Entry[K, V]) Used() int64 { return e.used }

// Tier returns the tier given when the entry was last put.
func (e *Entry[K, V]) Tier() int { return int(e.tier) }

// Owner returns the owner given when the entry was last put.
func (e *Entry[K, V]) Owner() Owner { return e.owner.name }

// Table is safe for concurrent use. Whoever holds several entries at once must take them in order of key.
type Table[K comparable, V any] struct {
	hash   func(K) uint64
	shards []*shard[K, V]
}

// NewTable returns a table that keeps track of changes for the given readers.
func NewTable[K comparable, V any](limit Size, readers Readers, hash func(K) uint64) *Table[K, V] {
	count := maxShards
	for _, bound := range [...][2]int{{limit.Records, leastRecords}, {limit.Spans, leastSpans}, {limit.Bytes, leastBytes}} {
		if bound[0] > 0 {
			count = min(count, max(1, bound[0]/bound[1]))
		}
	}
	t := &Table[K, V]{hash: hash}
	for range count {
		t.shards = append(t.shards, newShard[K, V](Size{limit.Records / count, limit.Spans / count, limit.Bytes / count}, readers))
	}
	return t
}

func (t *Table[K, V]) shardOf(key K) *shard[K, V] {
	number, _ := bits.Mul64(t.hash(key), uint64(len(t.shards)))
	return t.shards[number]
}

// Hold waits for the key's entry, or returns nil if there is none. A held entry
// is never evicted. The hold ends with Release, Put or Drop.
func (t *Table[K, V]) Hold(key K) *Entry[K, V] { return t.hold(key, false) }

// HoldOrAdd is Hold, but adds an entry with a zero value if need be. That one stays only if it is Put.
func (t *Table[K, V]) HoldOrAdd(key K) *Entry[K, V] { return t.hold(key, true) }

func (t *Table[K, V]) hold(key K, add bool) *Entry[K, V] {
	for s := t.shardOf(key); ; {
		s.Lock()
		e := s.entries[key]
		if e == nil {
			if add {
				e = s.add(key)
			}
			s.Unlock()
			return e
		}
		e.holders++
		s.Unlock()
		e.mu.Lock()
		if !e.gone {
			return e
		}
		e.mu.Unlock()
	}
}

// Release ends a hold that changed nothing.
func (t *Table[K, V]) Release(e *Entry[K, V]) {
	t.letGo(e, func(s *shard[K, V]) {
		if e.owner == nil {
			s.remove(e)
		}
	})
}

// Drop ends a hold and forgets the entry.
func (t *Table[K, V]) Drop(e *Entry[K, V]) { t.letGo(e, func(s *shard[K, V]) { s.remove(e) }) }

// Put ends a hold that changed the record for the given readers. evict is lent each entry
// that must go to make room, with only the figure of the limit that was exceeded.
func (t *Table[K, V]) Put(e *Entry[K, V], standing Standing, changedFor Readers, evict func(e *Entry[K, V], limit Size)) {
	t.letGo(e, func(s *shard[K, V]) {
		s.place(e, &standing)
		s.markChanged(e, changedFor)
		s.makeRoom(evict)
	})
}

func (t *Table[K, V]) letGo(e *Entry[K, V], first func(*shard[K, V])) {
	s := t.shardOf(e.Key)
	s.Lock()
	defer s.Unlock()
	first(s)
	e.holders--
	e.mu.Unlock()
}

// With calls use while it holds the key's entry, and reports whether there was one.
func (t *Table[K, V]) With(key K, use func(*Entry[K, V])) bool {
	e := t.Hold(key)
	if e == nil {
		return false
	}
	defer t.Release(e)
	use(e)
	return true
}

// Has reports whether the key has an entry, without waiting for it.
func (t *Table[K, V]) Has(key K) bool {
	s := t.shardOf(key)
	s.Lock()
	defer s.Unlock()
	return s.entries[key] != nil
}

// Len returns the number of records.
func (t *Table[K, V]) Len() (n int) {
	for _, s := range t.shards {
		s.Lock()
		n += s.size.Records
		s.Unlock()
	}
	return n
}

// UsedBy returns the keys of a tier's records that were last used at the given time or before, oldest first.
func (t *Table[K, V]) UsedBy(tier int, time int64) []K {
	type dated struct {
		key  K
		used int64
	}
	var found []dated
	for _, s := range t.shards {
		s.Lock()
		for e := s.tiers.lists[tier].oldest; e != nil && e.used <= time; e = e.links[inShard].newer {
			found = append(found, dated{e.Key, e.used})
		}
		s.Unlock()
	}
	slices.SortStableFunc(found, func(a, b dated) int { return cmp.Compare(a.used, b.used) })
	keys := make([]K, len(found))
	for i := range found {
		keys[i] = found[i].key
	}
	return keys
}

// Keys yields every key. Nothing is held meanwhile.
func (t *Table[K, V]) Keys() iter.Seq[K] {
	return t.keys(func(s *shard[K, V], keys []K) []K {
		for key := range s.entries {
			keys = append(keys, key)
		}
		return keys
	})
}

func (t *Table[K, V]) keys(gather func(*shard[K, V], []K) []K) iter.Seq[K] {
	return func(yield func(K) bool) {
		var keys []K
		for _, s := range t.shards {
			s.Lock()
			keys = gather(s, keys[:0])
			s.Unlock()
			for _, key := range keys {
				if !yield(key) {
					return
				}
			}
		}
	}
}
