package state

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/pricing"
)

// parts returns parts that cost 1 each, and whose data is their number.
func parts(n int) (all []*Part[int]) {
	for i := range n {
		all = append(all, &Part[int]{Version: Version{Writer: uint64(i+1) * 0x9e3779b97f4a7c15, Seq: uint64(10 + i)}, Since: int64(5 + i), Totals: pricing.Totals{Cost: 1}, Data: i})
	}
	return all
}

func highest(fold *int, old *Part[int]) { *fold = max(*fold, old.Data) }

func TestFewPartsAreNotFolded(t *testing.T) { assert.Nil(t, Fold(parts(MaxParts), highest)) }

func TestAFoldReplacesItsPartsInAnyOrder(t *testing.T) {
	all, rng := parts(MaxParts+1), rand.New(rand.NewPCG(1, 2))
	fold := Fold(all, highest)
	assert.Equal(t, len(fold.Folded)-1, fold.Data)
	all = append(append(all, fold), all...)
	for range 20 {
		var r Record[string, int]
		r.Start("id", 999)
		rng.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		for _, part := range all {
			r.Merge(part)
		}
		require.EqualValues(t, MaxParts+1, r.Totals().Cost)
		require.Len(t, r.Others, MaxParts/2)
		require.EqualValues(t, 5, r.Since())
	}
}

func TestAWriterThatWasFoldedCarriesOnWithWhatTheFoldLacks(t *testing.T) {
	all := parts(MaxParts + 1)
	for name, c := range map[string]struct {
		own  Part[int]
		adds pricing.Nanos
	}{
		"idle":              {*all[0], 0},
		"busy meanwhile":    {Part[int]{Version: Version{all[0].Writer, 999}, Totals: pricing.Totals{Cost: 5}}, 4},
		"never on a server": {Part[int]{Version: Version{7, 1}, Totals: pricing.Totals{Cost: 5}}, 5},
	} {
		fold, r := Fold(all, highest), Record[string, int]{Own: c.own}
		r.Merge(fold)
		require.True(t, r.Rebase(0, 2), name)
		assert.Equal(t, fold.Totals.Cost+c.adds, r.Totals().Cost, name)
		assert.False(t, r.obsolete(&r.Own), name)
	}
}
