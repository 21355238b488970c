package state

import (
	"hash/maphash"
	"iter"
	"math/bits"
	"runtime"
)

const leastSlots = 8

// index finds a shard's entries by key. Tables are far larger than the CPU's cache, and unlike
// a map it can wait for the memory of many keys at once. It is a hash table with linear probing.
type index[K comparable, V any] struct {
	// seed is random, so that keys cannot be chosen to collide.
	seed maphash.Seed
	// slots is made half full, and again whenever it is over three quarters or under an eighth full.
	slots []slot[K, V]
	count int
}

type slot[K comparable, V any] struct {
	hash  uint64
	entry *Entry[K, V]
}

func newIndex[K comparable, V any]() index[K, V] {
	return index[K, V]{seed: maphash.MakeSeed(), slots: make([]slot[K, V], leastSlots)}
}

// home returns the first slot that is tried for a hash.
func (x *index[K, V]) home(hash uint64) int {
	at, _ := bits.Mul64(hash, uint64(len(x.slots)))
	return int(at) //nolint:gosec // It is below a length.
}

func (x *index[K, V]) next(at int) int {
	if at+1 == len(x.slots) {
		return 0
	}
	return at + 1
}

func (x *index[K, V]) distance(from, to int) int {
	if to < from {
		to += len(x.slots)
	}
	return to - from
}

// find returns where the key is, or would go.
func (x *index[K, V]) find(key K, hash uint64) int {
	for at := x.home(hash); ; at = x.next(at) {
		if s := &x.slots[at]; s.entry == nil || s.hash == hash && s.entry.Key == key {
			return at
		}
	}
}

// get returns nil if the key has no entry.
func (x *index[K, V]) get(key K) *Entry[K, V] {
	return x.slots[x.find(key, maphash.Comparable(x.seed, key))].entry
}

// add takes an entry whose key has none.
func (x *index[K, V]) add(e *Entry[K, V]) {
	x.count++
	if 4*x.count > 3*len(x.slots) {
		x.resize()
	}
	x.put(slot[K, V]{maphash.Comparable(x.seed, e.Key), e})
}

func (x *index[K, V]) resize() {
	old := x.slots
	x.slots = make([]slot[K, V], max(leastSlots, 2*x.count))
	for _, s := range old {
		if s.entry != nil {
			x.put(s)
		}
	}
}

func (x *index[K, V]) put(s slot[K, V]) {
	at := x.home(s.hash)
	for x.slots[at].entry != nil {
		at = x.next(at)
	}
	x.slots[at] = s
}

// remove takes an entry that is in the index. Later ones that had to pass its slot move up.
func (x *index[K, V]) remove(e *Entry[K, V]) {
	gap := x.find(e.Key, maphash.Comparable(x.seed, e.Key))
	for at := x.next(gap); x.slots[at].entry != nil; at = x.next(at) {
		if x.distance(x.home(x.slots[at].hash), at) >= x.distance(gap, at) {
			x.slots[gap], gap = x.slots[at], at
		}
	}
	x.slots[gap] = slot[K, V]{}
	x.count--
	if 8*x.count < len(x.slots) && len(x.slots) > leastSlots {
		x.resize()
	}
}

func (x *index[K, V]) keys() iter.Seq[K] {
	return func(yield func(K) bool) {
		for _, s := range x.slots {
			if s.entry != nil && !yield(s.entry.Key) {
				return
			}
		}
	}
}

// prefetch reads the keys' slots, and then their entries. No read in a loop depends on the one before.
func (x *index[K, V]) prefetch(keys []K) {
	hashes, found := make([]uint64, 0, prefetchedKeys), make([]*Entry[K, V], 0, prefetchedKeys)
	for _, key := range keys {
		hashes = append(hashes, maphash.Comparable(x.seed, key))
	}
	for _, hash := range hashes {
		runtime.KeepAlive(x.slots[x.home(hash)].entry)
	}
	for _, hash := range hashes {
		at := x.home(hash)
		for x.slots[at].entry != nil && x.slots[at].hash != hash {
			at = x.next(at)
		}
		found = append(found, x.slots[at].entry)
	}
	for _, e := range found {
		// Nobody can be writing to an entry without holders.
		if e != nil && e.holders == 0 {
			runtime.KeepAlive(e.Value)
		}
	}
}
