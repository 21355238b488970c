package compact

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type sample struct {
	Numbers []int64
	Texts   []string
	Times   []int64
	Ratio   *float64
	Again   *float64
	Flag    bool
}

func (s *sample) fields(c *Codec) {
	List(c, &s.Numbers, func(n *int64) { Numbers(c, n) })
	List(c, &s.Texts, func(text *string) { c.Texts(text) })
	List(c, &s.Times, func(t *int64) { c.Times(t) })
	Pointer(c, &s.Ratio, c.Float)
	Pointer(c, &s.Again, c.Float)
	c.Flags(&s.Flag)
}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	edges := []int64{1, -1, withBytes - 1, withBytes, math.MaxInt64, math.MinInt64}
	for range 300 {
		want := sample{Flag: rng.IntN(2) == 0}
		for range rng.IntN(200) {
			n := int64(rng.Uint64() >> rng.IntN(64))
			want.Numbers = append(want.Numbers, n, edges[rng.IntN(len(edges))])
			want.Numbers = append(want.Numbers, want.Numbers[rng.IntN(len(want.Numbers))])
			want.Numbers = append(want.Numbers, make([]int64, rng.IntN(2)*rng.IntN(130))...)
			want.Times = append(want.Times, n, edges[rng.IntN(len(edges))])
			want.Texts = append(want.Texts, strings.Repeat("\x00\xff", rng.IntN(2)*rng.IntN(200)))
			want.Ratio = new(rng.NormFloat64())
		}
		want.Again = want.Ratio
		w, got := newWriter(), sample{}
		want.fields(w)
		got.fields(Reader(w.Written()))
		require.Equal(t, want, got)
		require.Same(t, got.Ratio, got.Again)
	}
}

func TestZerosAndRepeatsTakeLittleRoom(t *testing.T) {
	w, long, name := newWriter(), uint64(math.MaxUint64), "lookup"
	Numbers(w, new(0), new(0), new(0))
	Numbers(w, &long, &long)
	w.Texts(&name, &name)
	assert.Len(t, w.Written(), 1+(9+1)+(2+len(name)+1))
}

func newWriter() *Codec {
	c := &Codec{}
	c.Reset()
	return c
}
