package tracetree

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/compact"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
	st "github.com/otel-runguard/runguard/internal/spantest"
)

func TestPackingKeepsEveryField(t *testing.T) {
	want, got := *st.Filled[Tree](), Tree{}
	// The table that holds a packed tree knows its id.
	got.ID = want.ID
	// A packable tree has none of these.
	want.Asked, want.Unended, want.Nodes[0].Run = nil, nil, nil
	for _, key := range []*Key{want.Fallback, want.RootKey, want.Nodes[0].Key, want.Groups[0].Key, want.Groups[0].Session} {
		key.Hash = HashKey(key.Scope, key.ID)
	}
	w := new(compact.Codec)
	w.Reset()
	want.Pack(w)
	packer{compact.Reader(w.Written())}.tree(&got)
	assert.Equal(t, want, got)
}

func TestAnUnpackedTreeGoesOnAsIfItHadNotBeenPacked(t *testing.T) {
	packed := 0
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 1))
		var spans []*Span
		for id := uint64(1); id < 20; id++ {
			kind := []genai.Kind{genai.Run, genai.ModelCall, genai.ToolCall, genai.Other}[rng.IntN(4)]
			s := span(kind, id, rng.Uint64N(id), []string{"", "", "a", "b"}[rng.IntN(4)], pricing.Nanos(rng.IntN(5)))
			if rng.IntN(5) == 0 {
				s.Labels = &Labels{{"team", []string{"red", "blue"}[rng.IntN(2)]}}
			}
			spans = append(spans, s)
		}
		rng.Shuffle(len(spans), func(i, j int) { spans[i], spans[j] = spans[j], spans[i] })
		plain, tree := newTree(), newTree()
		for batch := range slices.Chunk(spans, 2) {
			require.ElementsMatch(t, add(plain, slices.Clone(batch)...), add(tree, batch...), "seed %d", seed)
			new(Builder).Quiet(plain)
			new(Builder).Quiet(tree)
			if tree.Packable() {
				w := new(compact.Codec)
				w.Reset()
				origins := tree.Pack(w)
				tree, packed = Unpack(compact.Reader(w.Written()), tree.ID, origins), packed+1
			}
		}
	}
	assert.Greater(t, packed, 100)
}
