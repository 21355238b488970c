package recent

// MapSize is how many entries a Map takes before it ages.
const MapSize = 4096

// Map keeps at least the last MapSize entries that were used, and at most twice as many. The zero value is empty.
type Map[V any] struct {
	newer, older map[uint64]V
}

// Get returns a key's value, if that is still kept.
func (m *Map[V]) Get(key uint64) (V, bool) {
	if value, found := m.newer[key]; found {
		return value, true
	}
	value, found := m.older[key]
	if found {
		m.Put(key, value)
	}
	return value, found
}

// Put sets a key's value.
func (m *Map[V]) Put(key uint64, value V) {
	if len(m.newer) >= MapSize {
		m.Age()
	}
	if m.newer == nil {
		m.newer = map[uint64]V{}
	}
	m.newer[key] = value
}

// Age forgets the entries that have not been used since it last did.
func (m *Map[V]) Age() {
	clear(m.older)
	m.newer, m.older = m.older, m.newer
}
