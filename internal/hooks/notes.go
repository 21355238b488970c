package hooks

import (
	"sync"
	"time"
)

// notesKept is how many entries of a memory are sure to outlast one. There are at most twice as many.
const notesKept = 100_000

// note is what one hook leaves for a later one. It holds none of the agent's words.
type note struct {
	start, end time.Time
	digest     key
	failed     bool
	cancelled  bool
}

type notes = memory[note]

// memory forgets the older half of what it holds when it is full. Nothing depends on an entry being found.
type memory[V any] struct {
	mutex      sync.Mutex
	newer, old map[key]V
	// weight is that of newer, in entries of a usual size.
	weight int
}

func (m *memory[V]) get(k key) (V, bool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.find(k)
}

func (m *memory[V]) put(k key, value V) { m.swap(k, value) }

// swap stores an entry and returns the one that it replaces.
func (m *memory[V]) swap(k key, value V) (V, bool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	before, found := m.find(k)
	m.store(k, value, 1)
	return before, found
}

func (m *memory[V]) store(k key, value V, weight int) {
	if m.newer == nil || m.weight >= notesKept {
		m.newer, m.old, m.weight = map[key]V{}, m.newer, 0
	}
	m.newer[k] = value
	m.weight += weight
}

func (m *memory[V]) find(k key) (V, bool) {
	value, found := m.newer[k]
	if !found {
		value, found = m.old[k]
	}
	return value, found
}
