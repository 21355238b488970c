package state

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestIndexAgreesWithAMap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	// Few keys keep the table small, so that probes often run past its end.
	for _, keys := range []int{5, 10, 40, 3000} {
		x, want := newIndex[int, int](), map[int]*Entry[int, int]{}
		for range 20_000 {
			key := rng.IntN(keys)
			x.prefetch([]int{key, key + 1})
			if got := x.get(key); got != want[key] {
				t.Fatalf("key %d of %d has entry %v, not %v", key, keys, got, want[key])
			}
			if want[key] == nil {
				want[key] = &Entry[int, int]{Key: key}
				x.add(want[key])
			} else if rng.IntN(3) == 0 {
				x.remove(want[key])
				delete(want, key)
			}
		}
		require.Equal(t, slices.Sorted(maps.Keys(want)), slices.Sorted(x.keys()))
		require.LessOrEqual(t, len(x.slots), 2*keys)
		for key, e := range want {
			require.Same(t, e, x.get(key))
			x.remove(e)
		}
		require.Len(t, x.slots, leastSlots, "the room is given back")
	}
}
