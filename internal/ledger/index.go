package ledger

import (
	"cmp"
	"slices"

	"github.com/otel-runguard/runguard/internal/tracetree"
)

// index finds a book's rows.
type index struct {
	// byEnd has the model calls' rows, in order of end.
	byEnd []int32
	// byNode has each node's row, from 1.
	byNode []int32
}

func (b *Book) indexed() *index {
	if b.index == nil {
		b.index = &index{}
		for i := range b.Rows {
			b.index.add(b.Rows, i)
		}
	}
	return b.index
}

func (x *index) add(rows []Row, i int) {
	row := &rows[i]
	if !row.is(OfRun) && row.Span != 0 {
		x.byEnd = slices.Insert(x.byEnd, x.rank(rows, row), int32(i))
	}
	if missing := int(row.Node) + 1 - len(x.byNode); missing > 0 {
		x.byNode = append(x.byNode, make([]int32, missing)...)
	}
	x.byNode[row.Node] = int32(i + 1)
}

// rank returns where a row is in byEnd, or would go.
func (x *index) rank(rows []Row, row *Row) int {
	at, _ := slices.BinarySearchFunc(x.byEnd, row, func(other int32, self *Row) int {
		return cmp.Or(cmp.Compare(rows[other].End, self.End), cmp.Compare(rows[other].Span, self.Span))
	})
	return at
}

// rowAt returns the index of a node's row, or -1.
func (b *Book) rowAt(n tracetree.Ref) int {
	if byNode := b.indexed().byNode; n != 0 && int(n) < len(byNode) {
		return int(byNode[n]) - 1
	}
	return -1
}
