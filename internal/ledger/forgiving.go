package ledger

import (
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// A reset forgives the rows that its session has at that moment. It does not visit them: a row
// finds out before it next changes, and keeps the mark wherever it goes after that.

// forgiven returns the part of the row's cost that a reset is known to have forgiven.
func (r *Row) forgiven(cost pricing.Nanos) pricing.Nanos {
	if r.is(Forgiven) {
		return cost
	}
	return min(r.ForgivenPart, cost)
}

// isForgiven is for a row that has not changed since it was entered.
func (c *Clerk) isForgiven(book *Book, i int) bool {
	row := &book.Rows[i]
	if row.is(Forgiven) || !row.counts() || row.Entered == c.Stamp {
		return row.is(Forgiven)
	}
	if session := book.placeOf(row).Payer(); !tracetree.SameSession(session, c.lastAsked) {
		c.lastAsked, c.lastReset = session, c.ResetAt(session)
	}
	return row.Entered < c.lastReset
}

// passOnForgiveness marks the rows that have taken the place of a forgiven one above them.
func (c *Clerk) passOnForgiveness() {
	for i := 0; c.book.forgives && i < len(c.book.Rows); i++ {
		if row := &c.book.Rows[i]; row.counts() && !row.is(Forgiven) && c.replacesForgiven(row) {
			c.edit(i).Flags |= Forgiven
		}
	}
}

func (c *Clerk) replacesForgiven(row *Row) bool {
	for above := range c.rowsAbove(row) {
		if above.is(Forgiven) && !above.is(Pays) && tracetree.SameSession(c.book.placeOf(above).Payer(), c.book.placeOf(row).Payer()) {
			return true
		}
	}
	return false
}

// passOnToCover gives a new row whose usage replaces an estimate what was forgiven of that.
// covers has, for each such row, whether all its estimates were.
func (c *Clerk) passOnToCover(covers map[*Row]bool, cover *Row, estimated int) {
	if c.book.rowAt(cover.Node) < c.known {
		return
	}
	forgiven := c.isForgiven(c.book, estimated)
	if forgiven {
		cover.ForgivenPart += c.book.Rows[estimated].Cost
	}
	soFar, noted := covers[cover]
	covers[cover] = forgiven && (soFar || !noted)
}
