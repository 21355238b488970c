package recent

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAMapKeepsWhatIsInUseAndStaysBounded(t *testing.T) {
	const inUse, unused = 0, 1
	var m Map[uint64]
	for key := range uint64(5 * MapSize) {
		m.Put(key, key)
		m.Get(inUse)
	}
	for key, want := range map[uint64]bool{inUse: true, unused: false, 4*MapSize + 1: true} {
		_, found := m.Get(key)
		assert.Equal(t, want, found, key)
	}
	assert.LessOrEqual(t, len(m.newer)+len(m.older), 2*MapSize)
}
