package ledger

import (
	"errors"
	"slices"

	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// PageRows is how many rows are saved together.
const PageRows = 256

// Pages returns how many pages of rows the book has.
func (b *Book) Pages() int { return (len(b.Rows) + PageRows - 1) / PageRows }

// Edited reports whether a page has changed since Saved.
func (b *Book) Edited(page int) bool { return b.saved < min(len(b.Rows), (page+1)*PageRows) }

// Saved marks every page as unchanged.
func (b *Book) Saved() { b.saved = len(b.Rows) }

var errUnsound = errors.New("the ledger contradicts its trace")

// Restore checks a book whose exported fields were loaded, and rebuilds the rest.
func (b *Book) Restore(tree *tracetree.Tree) error {
	if slices.ContainsFunc(b.Places, func(p *Place) bool { return p == nil || !tree.RestoreSeat(&p.Seat) || p.Lent != nil && !p.Lent.Sound() }) {
		return errUnsound
	}
	within := func(i int32, length int) bool { return i >= 0 && int(i) < length }
	hasRow := make([]bool, len(tree.Nodes))
	for i := range b.Rows {
		row := &b.Rows[i]
		if !within(row.Node, len(tree.Nodes)) || !within(row.Place, len(b.Places)) || !within(row.Guess, len(b.Guesses)+1) ||
			!within(row.SameAs, len(b.Rows)+1) || row.Source >= pricing.Sources || row.Flags >= changed {
			return errUnsound
		}
		hasRow[row.Node] = true
		b.note(i)
	}
	for n := range tree.Nodes {
		if tree.Billable(tracetree.Ref(n)) && !hasRow[n] {
			return errUnsound
		}
	}
	return nil
}
