package state

import (
	"container/heap"
	"sync"

	"github.com/otel-runguard/runguard/internal/compact"
)

const (
	// large is the part of a limit above which an owner gives up its own records. Smaller owners count as one,
	// or a flood in which each record has its own owner would be paid for by everyone else.
	large = 0.1
	// slotBytes and ownerBytes are about what a slot of the map and an owner take.
	slotBytes, ownerBytes = 48, 320
)

// Owner is whose records these are. Room is taken from the owner that has the most, if that one is large.
type Owner struct{ Service, Scope string }

// holding is one owner's records in one shard.
type holding[K comparable, V any] struct {
	name  Owner
	tiers tiers[K, V]
	// size leaves out the last tier, and load is the largest part of a limit that it takes.
	size  Size
	load  float64
	index int
}

type shard[K comparable, V any] struct {
	sync.Mutex
	entries     map[K]*Entry[K, V]
	byName      map[Owner]*holding[K, V]
	owners      byLoad[K, V]
	tiers       tiers[K, V]
	size, limit Size
	entryBytes  int
	readers     Readers
	changed     map[Readers]map[K]struct{}
}

func newShard[K comparable, V any](limit Size, readers Readers) *shard[K, V] {
	return &shard[K, V]{
		entries: map[K]*Entry[K, V]{}, byName: map[Owner]*holding[K, V]{}, limit: limit, tiers: tiers[K, V]{link: inShard},
		entryBytes: compact.SizeOf[Entry[K, V]]() + slotBytes,
		readers:    readers, changed: map[Readers]map[K]struct{}{Storage: {}, Peers: {}, Urgent: {}},
	}
}

// add returns a held entry, which inherits the duty to delete a stored predecessor.
func (s *shard[K, V]) add(key K) *Entry[K, V] {
	e := &Entry[K, V]{Key: key, holders: 1}
	e.mu.Lock()
	if s.readers&Storage != 0 {
		_, e.stored = s.changed[Storage][key]
	}
	s.entries[key] = e
	return e
}

func (s *shard[K, V]) remove(e *Entry[K, V]) {
	if owner := e.owner; owner != nil {
		s.unlink(e)
		s.reweigh(owner)
	}
	delete(s.entries, e.Key)
	e.gone = true
	s.markGone(e)
}

func (s *shard[K, V]) place(e *Entry[K, V], standing *Standing) {
	owner, before := e.owner, e.owner
	tier, spans, bytes := uint8(standing.Tier), int32(standing.Spans), int32(standing.Bytes+s.entryBytes)
	if owner == nil || owner.name != standing.Owner {
		owner = s.byName[standing.Owner]
		if owner == nil {
			owner = &holding[K, V]{name: standing.Owner, tiers: tiers[K, V]{link: inOwner}}
			s.byName[owner.name] = owner
			s.size.Bytes += ownerBytes
			heap.Push(&s.owners, owner)
		}
	}
	if before != nil {
		s.unlink(e)
	}
	e.owner, e.tier, e.used, e.spans, e.bytes = owner, tier, standing.Used, spans, bytes
	owner.tiers.add(e)
	s.tiers.add(e)
	s.charge(e, 1)
	s.reweigh(owner)
	if before != nil && before != owner {
		s.reweigh(before)
	}
}

func (s *shard[K, V]) unlink(e *Entry[K, V]) {
	e.owner.tiers.remove(e)
	s.tiers.remove(e)
	s.charge(e, -1)
}

func (s *shard[K, V]) charge(e *Entry[K, V], sign int) {
	add := func(size *Size) {
		*size = Size{size.Records + sign, size.Spans + sign*int(e.spans), size.Bytes + sign*int(e.bytes)}
	}
	add(&s.size)
	if e.tier != LastTier {
		add(&e.owner.size)
	}
}

func (s *shard[K, V]) reweigh(owner *holding[K, V]) {
	if owner.size.Records+owner.tiers.lists[LastTier].len == 0 {
		heap.Remove(&s.owners, owner.index)
		delete(s.byName, owner.name)
		s.size.Bytes -= ownerBytes
		return
	}
	owner.load, _ = s.limit.taken(owner.size)
	heap.Fix(&s.owners, owner.index)
}

// taken returns the largest part that size takes of one of the limits, and that limit.
func (limit Size) taken(size Size) (part float64, of Size) {
	try := func(have, most int, only Size) {
		if most > 0 && float64(have) > part*float64(most) {
			part, of = float64(have)/float64(most), only
		}
	}
	try(size.Records, limit.Records, Size{Records: limit.Records})
	try(size.Spans, limit.Spans, Size{Spans: limit.Spans})
	try(size.Bytes, limit.Bytes, Size{Bytes: limit.Bytes})
	return part, of
}

// makeRoom stops early if all that could go is in use. The next Put carries on.
// The shard is free while evict runs, and whoever asks for that entry waits until it has gone.
func (s *shard[K, V]) makeRoom(evict func(*Entry[K, V], Size)) {
	for {
		part, limit := s.limit.taken(s.size)
		if part <= 1 {
			return
		}
		e := s.victim()
		if e == nil {
			return
		}
		e.holders++
		e.mu.Lock()
		s.unlocked(func() { evict(e, limit) })
		s.remove(e)
		e.mu.Unlock()
	}
}

func (s *shard[K, V]) unlocked(do func()) {
	s.Unlock()
	defer s.Lock()
	do()
}

func (s *shard[K, V]) victim() *Entry[K, V] {
	if len(s.owners) > 0 && s.owners[0].load > large {
		// If its records are all in use, they will soon be free, and others must not pay meanwhile.
		if e := s.owners[0].tiers.leastNeeded(); e != nil || s.owners[0].size.Records > 1 {
			return e
		}
	}
	if e := s.tiers.leastNeeded(); e != nil || s.size.Records-s.tiers.lists[LastTier].len > 1 {
		return e
	}
	return s.tiers.oldestIdle(LastTier)
}

// byLoad is a heap with the largest owner first.
type byLoad[K comparable, V any] []*holding[K, V]

func (h byLoad[K, V]) Len() int           { return len(h) }
func (h byLoad[K, V]) Less(i, j int) bool { return h[i].load > h[j].load }

func (h byLoad[K, V]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *byLoad[K, V]) Push(owner any) {
	owner.(*holding[K, V]).index = len(*h)
	*h = append(*h, owner.(*holding[K, V]))
}

func (h *byLoad[K, V]) Pop() any {
	last := len(*h) - 1
	(*h)[last], *h = nil, (*h)[:last]
	return nil
}
