package state

// Readers is a set of those who follow a table's changes.
type Readers uint8

// The readers.
const (
	Storage Readers = 1 << iota
	Peers
	// Urgent is Peers too, for a change that must not wait behind others.
	Urgent
	// Loaded is no reader. Given to Put, it says that storage already has the record.
	Loaded
)

func (s *shard[K, V]) markChanged(e *Entry[K, V], of Readers) {
	e.stored = e.stored || of&Loaded != 0
	for _, reader := range [...]Readers{Storage, Peers, Urgent} {
		if of&s.readers&^e.unread&reader != 0 {
			e.unread |= reader
			s.changed[reader][e.Key] = struct{}{}
		}
	}
}

// markGone leaves a change behind only for a stored entry, so that the changes
// stay bounded however long their reader is away.
func (s *shard[K, V]) markGone(e *Entry[K, V]) {
	if s.readers == 0 {
		return
	}
	delete(s.changed[Peers], e.Key)
	delete(s.changed[Urgent], e.Key)
	if e.stored {
		s.changed[Storage][e.Key] = struct{}{}
	} else {
		delete(s.changed[Storage], e.Key)
	}
}

// MarkChanged has the readers visit a held entry.
func (t *Table[K, V]) MarkChanged(e *Entry[K, V], of Readers) {
	s := t.shardOf(e.Key)
	s.Lock()
	defer s.Unlock()
	s.markChanged(e, of)
}

// Drain visits up to about most of the keys that have changed for a reader, and
// reports whether there are more. The entry is held, or nil if it is gone.
func (t *Table[K, V]) Drain(reader Readers, most int, visit func(K, *Entry[K, V])) (more bool) {
	quota := max(1, most/len(t.shards))
	for key := range t.keys(func(s *shard[K, V], keys []K) []K {
		for key := range s.changed[reader] {
			if len(keys) == quota {
				more = true
				break
			}
			keys = append(keys, key)
		}
		return keys
	}) {
		t.visitChange(reader, key, visit)
	}
	return more
}

func (t *Table[K, V]) visitChange(reader Readers, key K, visit func(K, *Entry[K, V])) {
	// Holding even a missing key keeps a new record from coming between its deletion and this visit.
	e, s := t.HoldOrAdd(key), t.shardOf(key)
	defer t.Release(e)
	s.Lock()
	_, due := s.changed[reader][key]
	delete(s.changed[reader], key)
	exists := e.owner != nil
	e.unread &^= reader
	switch reader {
	case Storage:
		e.stored = exists
	case Urgent:
		e.unread &^= Peers
		delete(s.changed[Peers], key)
	}
	s.Unlock()
	if due && exists {
		visit(key, e)
	} else if due {
		visit(key, nil)
	}
}
