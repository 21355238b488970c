package guard

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/otel-runguard/runguard/internal/tracetree"
)

func TestStepsGoSessionBySessionUnlessSpansMoveBetweenThem(t *testing.T) {
	key := func(id string) *tracetree.Key { return tracetree.NewKey("", id, 0) }
	spent := &tracetree.Seen{}
	sorter := stepSorter{byHash: map[uint64]*heldSession{}}
	for range 2 {
		for number, change := range []tracetree.Change{
			{What: spent, Session: key("caller"), Time: 9},
			{What: spent, Session: key("a"), Time: 5},
			{What: spent, Session: key("b"), Time: 1},
			{What: spent, Session: key("helper"), Time: 7},
			{What: &tracetree.Moved{From: key("helper")}, Session: key("caller"), Time: 7},
			{What: spent, Session: key("helper"), Time: 8},
			{What: spent, Session: key("a"), Time: 2},
		} {
			sorter.add(cause{Change: &change, Number: number})
		}
		var order []string
		for _, step := range sorter.inOrder() {
			order = append(order, fmt.Sprint(step.session.key.ID, step.Time))
		}
		assert.Equal(t, []string{"a2", "a5", "b1", "helper7", "caller7", "helper8", "caller9"}, order)
		sorter.clear()
	}
}
