package ledger

import (
	"slices"
	"time"

	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

const (
	// maxOldRows bounds the rows that a book keeps from its trace's earlier trees. Past it, all but the newest wholeRows are summed.
	maxOldRows, wholeRows = tracetree.MaxSpans, 4096
	// FinestPeriod is the step at which any time zone's periods start.
	FinestPeriod = int64(15 * time.Minute)
)

// Continue returns the book for the tree that follows its own. That tree then waits for the rows' missing ancestors.
func (b *Book) Continue(next *tracetree.Tree) *Book {
	rows := slices.Clone(b.Rows)
	if len(rows) > maxOldRows {
		rows = b.sumOld(rows, next)
	}
	continued := &Book{Rows: rows, Credit: b.Credit}
	places := make([]int32, len(b.Places))
	// The newest come first, since the tree waits for only so many.
	for i := range slices.Backward(rows) {
		row := &rows[i]
		place := *b.placeOf(row)
		place.Seat = next.Inherit(place.Seat, row.is(HasUsage))
		if places[row.Place] == 0 {
			places[row.Place] = continued.placeFor(&place) + 1
		}
		row.Node, row.Place = 0, places[row.Place]-1
		row.Flags &^= changed
		if row.Guess != 0 {
			// Its estimate is not worked out again, and needs nothing but the mark.
			row.Guess, continued.Guesses = 1, b.Guesses[:1:1]
		}
	}
	for i := range rows {
		continued.note(i)
	}
	return continued
}

// sumKey is what rows must have in common for their sum to move as each would.
type sumKey struct {
	place    int32
	period   int64
	source   pricing.Source
	forgiven bool
}

// sumOld replaces old rows with sums, and drops the oldest if there are still too many. Their holders keep what they have.
func (b *Book) sumOld(rows []Row, next *tracetree.Tree) []Row {
	old, whole := rows[:len(rows)-wholeRows], rows[len(rows)-wholeRows:]
	alike := b.alikePlaces(next)
	var sums []Row
	sumAt := map[sumKey]int{}
	for i := range old {
		row := &old[i]
		if !row.counts() {
			continue
		}
		key := sumKey{alike[row.Place], row.End / FinestPeriod, row.Source, row.is(Forgiven)}
		at, found := sumAt[key]
		if !found {
			at, sumAt[key] = len(sums), len(sums)
			sums = append(sums, Row{Start: row.End, End: row.End, Place: key.place, Source: row.Source, Flags: row.Flags&Forgiven | Pays})
		}
		sums[at].add(row)
	}
	for i := range whole {
		whole[i].SameAs = 0
	}
	return slices.Concat(sums[max(0, len(sums)+wholeRows-maxOldRows):], whole)
}

func (r *Row) add(o *Row) {
	totals := o.Totals()
	r.Cost, r.Calls = r.Cost.Plus(totals.Cost), r.Calls+o.Calls
	r.ForgivenPart += o.forgiven(totals.Cost)
	r.Usage.Input += totals.InputTokens
	r.Usage.CacheRead += totals.CachedTokens
	r.Usage.Output += totals.OutputTokens
	// The latest stamp forgives no more than a reset did.
	r.Entered = max(r.Entered, o.Entered)
	r.Flags |= o.Flags & HasUsage
}

// alikePlaces returns for each place the first that will be the same once their tree is gone.
func (b *Book) alikePlaces(next *tracetree.Tree) []int32 {
	type rough struct {
		session, awaits uint64
		model, agent    string
	}
	first, alike := map[rough][]int32{}, make([]int32, len(b.Places))
	inherited := make([]Place, len(b.Places))
	for i := range slices.Backward(b.Places) {
		place := &inherited[i]
		*place = *b.Places[i]
		place.Seat = next.Inherit(place.Seat, false)
		key := rough{place.Payer().Hash, place.Awaits, place.Model, place.AgentName()}
		candidates := first[key][max(0, len(first[key])-placeReach):]
		if at := slices.IndexFunc(candidates, func(j int32) bool { return inherited[j].same(place) }); at >= 0 {
			alike[i] = candidates[at]
		} else {
			alike[i] = int32(i)
			first[key] = append(first[key], int32(i))
		}
	}
	return alike
}
