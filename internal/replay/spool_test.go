package replay

import (
	"cmp"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func filledSpool(numbers []int) *spool[int] {
	s := &spool[int]{compare: func(a, b *int) int { return cmp.Compare(*a, *b) }}
	for _, n := range numbers {
		s.add(&n)
	}
	return s
}

func TestSpoolSortsMoreThanItHoldsAndLeavesNoFile(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	numbers := rand.New(rand.NewPCG(1, 2)).Perm(3*spoolRun + 7)
	s := filledSpool(numbers)
	assert.Len(t, s.items, 7)
	for range 2 {
		var got []int
		for n := range s.sorted() {
			got = append(got, *n)
		}
		assert.True(t, slices.Equal(slices.Sorted(slices.Values(numbers)), got))
	}
	require.NoError(t, s.failure())
	s.close()
	left, err := os.ReadDir(folder)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestSpoolSaysWhenItCannotWrite(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	assert.ErrorContains(t, filledSpool(make([]int, spoolRun)).failure(), "TMPDIR")
}
