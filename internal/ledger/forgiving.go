package ledger

import "github.com/otel-runguard/runguard/internal/tracetree"

// A reset forgives the rows that its session has at that moment. It does not visit them: a row
// finds out before it next changes, and keeps the mark wherever it goes after that.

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

// noteCovered keeps, for each new row whose usage takes the place of estimates, whether all of those were forgiven.
func (c *Clerk) noteCovered(covers map[*Row]bool, cover *Row, estimated int) map[*Row]bool {
	if c.book.rowAt(cover.Node) < c.known {
		return covers
	}
	if covers == nil {
		covers = map[*Row]bool{}
	}
	soFar, noted := covers[cover]
	covers[cover] = (soFar || !noted) && c.isForgiven(c.book, estimated)
	return covers
}
