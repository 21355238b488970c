package ledger

import (
	"iter"
	"slices"
)

// Billed yields the rows of the model calls that count, the newest first. A duplicate does not.
func (b *Book) Billed() iter.Seq[*Row] {
	return func(yield func(*Row) bool) {
		for i := range slices.Backward(b.Rows) {
			if row := &b.Rows[i]; row.Calls > 0 && !row.is(OfRun) && !yield(row) {
				return
			}
		}
	}
}
