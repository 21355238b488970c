package ledger

// fading is a map that keeps at least the last most entries that were put, and at most twice as many.
type fading[V any] struct {
	newer, older map[uint64]V
}

func (f *fading[V]) get(key uint64) (V, bool) {
	if value, found := f.newer[key]; found {
		return value, true
	}
	value, found := f.older[key]
	return value, found
}

func (f *fading[V]) put(key uint64, value V, most int) {
	if f.newer == nil || len(f.newer) >= most {
		f.newer, f.older = map[uint64]V{}, f.newer
	}
	f.newer[key] = value
}
