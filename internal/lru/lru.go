// Package lru is a map that keeps its entries in order of last use, in a few
// tiers, so that its owner can expire and evict them by its own rules.
package lru

import "iter"

// Tiers is how many separate orders a Map keeps.
const Tiers = 3

// Entry is a value and its place in a Map.
type Entry[K comparable, V any] struct {
	Key K
	// Used is the time given at the last Touch.
	Used       int64
	prev, next *Entry[K, V]
	tier       uint8
	Value      V
}

// Tier returns the tier that the entry is in.
func (e *Entry[K, V]) Tier() int { return int(e.tier) }

type list[K comparable, V any] struct {
	oldest, newest *Entry[K, V]
	len            int
}

// Map is not safe for concurrent use. Its zero value is empty.
type Map[K comparable, V any] struct {
	entries map[K]*Entry[K, V]
	tiers   [Tiers]list[K, V]
}

// Get returns the entry for key, or nil. It does not count as a use.
func (m *Map[K, V]) Get(key K) *Entry[K, V] { return m.entries[key] }

// Add puts e, whose key must be absent, at the new end of tier.
func (m *Map[K, V]) Add(e *Entry[K, V], tier int, now int64) {
	if m.entries == nil {
		m.entries = map[K]*Entry[K, V]{}
	}
	m.entries[e.Key] = e
	e.Used = now
	m.push(e, tier)
}

// Touch moves e to the new end of tier.
func (m *Map[K, V]) Touch(e *Entry[K, V], tier int, now int64) {
	e.Used = now
	if m.tiers[tier].newest != e {
		m.unlink(e)
		m.push(e, tier)
	}
}

// Remove takes e out of the map.
func (m *Map[K, V]) Remove(e *Entry[K, V]) {
	delete(m.entries, e.Key)
	m.unlink(e)
}

// Oldest returns the least recently used entry of tier, or nil.
func (m *Map[K, V]) Oldest(tier int) *Entry[K, V] { return m.tiers[tier].oldest }

// Len returns the number of entries.
func (m *Map[K, V]) Len() int { return len(m.entries) }

// TierLen returns the number of entries in tier.
func (m *Map[K, V]) TierLen(tier int) int { return m.tiers[tier].len }

// InTier yields the entries of tier, oldest first. The one just yielded may be removed.
func (m *Map[K, V]) InTier(tier int) iter.Seq[*Entry[K, V]] {
	return func(yield func(*Entry[K, V]) bool) {
		for e := m.tiers[tier].oldest; e != nil; {
			next := e.next
			if !yield(e) {
				return
			}
			e = next
		}
	}
}

// All yields every entry, tier by tier. The one just yielded may be removed.
func (m *Map[K, V]) All() iter.Seq[*Entry[K, V]] {
	return func(yield func(*Entry[K, V]) bool) {
		for tier := range Tiers {
			for e := range m.InTier(tier) {
				if !yield(e) {
					return
				}
			}
		}
	}
}

func (m *Map[K, V]) push(e *Entry[K, V], tier int) {
	l := &m.tiers[tier]
	e.tier, e.prev, e.next = uint8(tier), l.newest, nil
	if l.newest == nil {
		l.oldest = e
	} else {
		l.newest.next = e
	}
	l.newest = e
	l.len++
}

func (m *Map[K, V]) unlink(e *Entry[K, V]) {
	l := &m.tiers[e.tier]
	if e.prev == nil {
		l.oldest = e.next
	} else {
		e.prev.next = e.next
	}
	if e.next == nil {
		l.newest = e.prev
	} else {
		e.next.prev = e.prev
	}
	e.prev, e.next = nil, nil
	l.len--
}
