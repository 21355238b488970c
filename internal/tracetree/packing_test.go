package tracetree

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/compact"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// fill gives every exported field a value of its own, so that a new one is not forgotten.
func fill(v reflect.Value, next *int64) {
	*next++
	switch {
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				fill(value, next)
			}
		}
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), next)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), next)
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.Kind() != reflect.Array:
		v.Set(reflect.ValueOf(*next).Convert(v.Type()))
	}
}

func TestPackingKeepsEveryField(t *testing.T) {
	var want, got Tree
	fill(reflect.ValueOf(&want).Elem(), new(int64))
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
