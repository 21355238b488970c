package ledger

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/otel-runguard/runguard/internal/compact"
	st "github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

func TestPackingKeepsEveryField(t *testing.T) {
	want, got := st.Filled[Book](), &Book{}
	place := want.Places[0]
	for _, key := range []*tracetree.Key{place.Session, place.Key, place.Lent} {
		key.Hash = tracetree.HashKey(key.Scope, key.ID)
	}
	var w compact.Codec
	w.Reset()
	want.Pack(&w)
	got.Pack(compact.Reader(w.Written()))
	assert.Equal(t, want, got)
}
