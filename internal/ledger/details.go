package ledger

import (
	"cmp"
	"iter"

	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Detail is a span as a report shows it, with its money.
type Detail struct {
	tracetree.Detail
	Place Place
}

// Report yields the details of the book's tree.
func (b *Book) Report(tree *tracetree.Tree) iter.Seq[Detail] {
	return func(yield func(Detail) bool) {
		for span, seat := range tree.Report() {
			d := Detail{Detail: span, Place: Place{Seat: seat, Service: span.Service}}
			if at := b.rowAt(seat.Node); at >= 0 {
				row := &b.Rows[at]
				d.Totals.Add(row.Totals())
				d.Source, d.Place = row.Source, *b.placeOf(row)
				d.Session = d.Place.Payer()
				if !row.is(OfRun) {
					d.Name = cmp.Or(d.Name, d.Place.Model)
				}
			}
			if !yield(d) {
				return
			}
		}
	}
}

// Reseat brings a detail that has outlived its tree up to date.
func (d *Detail) Reseat(tree *tracetree.Tree) {
	d.Place.Seat = tree.Reseat(&d.Place.Seat)
	d.Session = d.Place.Payer()
}
