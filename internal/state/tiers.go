package state

const (
	// Tiers is how many tiers there are.
	Tiers = 6
	// LastTier is evicted only when nothing is left in another. Spans must not be able to fill it.
	LastTier = Tiers - 1
	// reserved is the part of the records that a lower tier keeps, so that new ones live long enough to rise.
	reserved = 0.1
)

// An entry is in its owner's tiers and in its shard's, with a link for each.
const (
	inOwner = iota
	inShard
)

type link[K comparable, V any] struct{ older, newer *Entry[K, V] }

// tiers lists entries by tier, in the order in which they were put.
type tiers[K comparable, V any] struct {
	link  int
	lists [Tiers]struct {
		oldest, newest *Entry[K, V]
		len            int
	}
}

func (t *tiers[K, V]) add(e *Entry[K, V]) {
	l := &t.lists[e.tier]
	e.links[t.link].older = l.newest
	if l.newest == nil {
		l.oldest = e
	} else {
		l.newest.links[t.link].newer = e
	}
	l.newest = e
	l.len++
}

func (t *tiers[K, V]) remove(e *Entry[K, V]) {
	l, at := &t.lists[e.tier], e.links[t.link]
	if at.older == nil {
		l.oldest = at.newer
	} else {
		at.older.links[t.link].newer = at.newer
	}
	if at.newer == nil {
		l.newest = at.older
	} else {
		at.newer.links[t.link].older = at.older
	}
	e.links[t.link] = link[K, V]{}
	l.len--
}

// leastNeeded returns the entry to evict from any tier but the last, or nil if all are in use.
func (t *tiers[K, V]) leastNeeded() *Entry[K, V] {
	records := 0
	for tier := range LastTier {
		records += t.lists[tier].len
	}
	for _, kept := range [...]float64{reserved * float64(records), 0} {
		for tier := range LastTier {
			if float64(t.lists[tier].len) > kept {
				if e := t.oldestIdle(tier); e != nil {
					return e
				}
			}
		}
	}
	return nil
}

func (t *tiers[K, V]) oldestIdle(tier int) *Entry[K, V] {
	e := t.lists[tier].oldest
	for e != nil && e.holders > 0 {
		e = e.links[t.link].newer
	}
	return e
}
