package ledger

import (
	"cmp"
	"slices"

	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// transfer is the changed rows that one session had, and that it or another is to have.
type transfer struct {
	from, to *tracetree.Key
	rows     []*earlierRow
	// gain is what the rows' cost has gone up by.
	gain pricing.Nanos
}

// postChanges withdraws the earlier rows that have changed, and charges them as they are now.
func (c *Clerk) postChanges() {
	if len(c.earlier) == 0 {
		return
	}
	transfers := c.transfers()
	// Cost that goes comes before cost that takes its place, so that no session ever has both.
	slices.SortStableFunc(transfers, func(a, b *transfer) int { return cmp.Compare(a.gain, b.gain) })
	for _, t := range transfers {
		first := len(c.charges)
		var withdrawn pricing.Totals
		for _, was := range t.rows {
			if was.counts() {
				charge := c.charge(&was.Row, was.place)
				withdrawn.Add(charge.Totals)
				charge.Totals, charge.Forgiven, charge.Withdrawal = charge.Totals.Negated(), -charge.Forgiven, true
			}
		}
		c.book.addCredit(withdrawn)
		for _, was := range t.rows {
			row := &c.book.Rows[was.index]
			row.Entered = c.Stamp
			if row.counts() {
				c.book.meter(c.charge(row, c.book.placeOf(row)))
			}
			if gain := row.Totals().Cost - was.Totals().Cost; gain != 0 && row.Node != 0 {
				c.Tree.AddCost(row.Node, gain)
			}
		}
		c.emit(t.from, t.to, c.charges[first:])
	}
}

func (c *Clerk) transfers() (all []*transfer) {
	bySessions := map[[2]uint64]*transfer{}
	for i := range c.earlier {
		was := &c.earlier[i]
		row := &c.book.Rows[was.index]
		row.Flags &^= changed
		place := c.book.placeOf(row)
		sameFigures := row.Totals() == was.Totals() && row.Source == was.Source && row.is(Forgiven) == was.is(Forgiven)
		if sameFigures && place.paysLike(was.place) || !row.counts() && !was.counts() {
			continue
		}
		from, to := was.place.Payer(), place.Payer()
		t := bySessions[[2]uint64{from.Hash, to.Hash}]
		if t == nil {
			t = &transfer{from: from, to: to}
			bySessions[[2]uint64{from.Hash, to.Hash}] = t
			all = append(all, t)
		}
		t.rows = append(t.rows, was)
		t.gain += row.Totals().Cost - was.Totals().Cost
	}
	return all
}
