package ledger

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/reuse"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Clerk keeps books, one at a time, and adds its entries to the changes of the tree's Builder.
// It takes Open, then Enter once spans are linked, and then Charge for each of them once it is counted.
type Clerk struct {
	Tree *tracetree.Builder
	// Stamp is the batch's.
	Stamp int64
	// ResetAt returns when a session was last reset, or zero.
	ResetAt func(*tracetree.Key) int64
	// Price is for a call whose model only an ancestor names.
	Price func(pricing.Call) (pricing.Nanos, pricing.Source)
	// Twins returns the spans in other traces that may be the same call as a span of this one. It may be nil.
	Twins func(span uint64) []Twin
	// Corrections is what Enter found for those traces. Each must be passed to Correct.
	Corrections []Correction
	// Namings are for traces that may not be held. They gather from book to book, until the owner takes them.
	Namings []Correction

	book *Book
	// known is how many rows the book had before, and next is the first that has not been charged.
	known, next int
	// earlier has those of the known rows that may have changed, as they were. places is the book's, if any was replaced.
	earlier []earlierRow
	places  []*Place
	// above has, by place, the nearest span that has just come above rows of an earlier tree.
	above map[int32]tracetree.Ref
	// takenFrom has, by new row, the session in which another span had counted the call.
	takenFrom map[int]*tracetree.Key
	// met has the twins' rows that Corrections are for.
	met map[*Row]bool
	// lastAsked and lastReset are the last answer of ResetAt.
	lastAsked *tracetree.Key
	lastReset int64

	entries reuse.List[Entry]
	charges reuse.List[Charge]
}

type earlierRow struct {
	Row
	index int
	place *Place
}

// Open takes a book in hand.
func (c *Clerk) Open(book *Book) {
	c.book, c.known, c.next = book, len(book.Rows), len(book.Rows)
	clear(c.earlier)
	c.earlier, c.places, c.takenFrom, c.lastAsked = c.earlier[:0], nil, nil, nil
	c.Corrections, c.met, c.above = nil, nil, nil
}

// Enter makes rows for the spans that were just linked, and sets the earlier rows to what those show.
func (c *Clerk) Enter(linked []*tracetree.Span) {
	if len(linked) == 0 {
		return
	}
	unnamed := c.reseat()
	c.addRows(linked)
	c.nameModels(unnamed)
	c.recount()
	c.dropDuplicates()
	c.dropBeneathYielded()
	c.passOnForgiveness()
	c.estimate()
	c.postChanges()
}

// Undo puts the book back as it was, after a bug has kept its entries from being applied.
func (c *Clerk) Undo() {
	book := c.book
	book.Rows = book.Rows[:c.known]
	for _, was := range c.earlier {
		book.Rows[was.index] = was.Row
	}
	copy(book.Places, c.places)
}

// Clear drops the entries. Nothing may point into them any more.
func (c *Clerk) Clear() {
	c.entries.Clear()
	c.charges.Clear()
	clear(c.earlier)
	c.book, c.places, c.Corrections, c.met = nil, nil, nil, nil
}

// edit returns a row that is about to change. What its holders have of it is put right by postChanges.
func (c *Clerk) edit(i int) *Row {
	row := &c.book.Rows[i]
	if i < c.known && !row.is(changed) {
		row.mark(Forgiven, c.isForgiven(c.book, i))
		c.earlier = append(c.earlier, earlierRow{*row, i, c.book.placeOf(row)})
		row.Flags |= changed
		c.book.saved = min(c.book.saved, i)
		c.book.forgives = c.book.forgives || row.is(Forgiven)
	}
	return row
}

// reseat moves the rows whose ancestors have come, or whose session has another name.
// It returns those of their places that have no model.
func (c *Clerk) reseat() (unnamed []int32) {
	if !c.Tree.Reshaped() {
		return nil
	}
	var moved map[int32]*Place
	for i, place := range c.book.Places {
		if !c.Tree.Unsettled(&place.Seat) {
			continue
		}
		if c.places == nil {
			c.places, moved = slices.Clone(c.book.Places), map[int32]*Place{}
		}
		if place.Model == "" {
			unnamed = append(unnamed, int32(i))
		}
		if place.Node == 0 && len(c.book.Guesses) > 0 {
			c.noteAbove(int32(i), c.Tree.NewlyAbove(&place.Seat))
		}
		now := new(*place)
		now.Seat = c.Tree.Reseat(&place.Seat)
		if now.paysLike(place) {
			c.book.Places[i] = now
		} else {
			moved[int32(i)] = now
			c.tellKeeper(now)
		}
	}
	if len(moved) == 0 {
		return unnamed
	}
	for i := range c.book.Rows {
		if row := &c.book.Rows[i]; row.counts() && moved[row.Place] != nil {
			c.edit(i)
		}
	}
	for i, place := range moved {
		c.book.Places[i] = place
	}
	return unnamed
}

func (c *Clerk) noteAbove(place int32, n tracetree.Ref) {
	if c.above == nil {
		c.above = map[int32]tracetree.Ref{}
	}
	c.above[place] = n
}

func (c *Clerk) addRows(linked []*tracetree.Span) {
	count := 0
	for _, span := range linked {
		if c.Tree.Billable(span.Node()) {
			count++
		}
	}
	c.book.Rows = slices.Grow(c.book.Rows, count)
	for _, span := range linked {
		if c.Tree.Billable(span.Node()) {
			c.addRow(span)
		}
	}
}

func (c *Clerk) addRow(span *tracetree.Span) {
	var row Row
	row.describe(span)
	row.Entered, row.Node = c.Stamp, span.Node()
	if span.Unmetered {
		c.book.Guesses = append(c.book.Guesses, Guess{span.Price, span.Guess.Input, span.Guess.Output, int64(span.GuessedInput)})
		row.Guess = int32(len(c.book.Guesses))
	}
	c.followTree(&row)
	c.book.Add(&row, &Place{
		Seat: c.Tree.SeatOfSpan(span), Service: span.Origin.Service, Model: span.Model, OwnAgent: span.Agent, Resource: span.Origin.Labels,
	})
	c.hideForgottenParent(len(c.book.Rows) - 1)
}

// describe fills in what the span itself says.
func (r *Row) describe(span *tracetree.Span) {
	r.Span, r.Start, r.End = span.ID, span.Start, span.End
	r.Cost, r.Usage, r.Source, r.Attributes = span.Price, span.Usage, span.Source, span.Attributes
	r.Response, r.Recorder, r.Agent = uint64(span.Response), short(uint64(span.Recorder)), short(xxh3.HashString(span.Agent))
	r.mark(HasUsage, span.HasUsage())
	r.mark(Truncated, span.Truncated)
	r.mark(Ahead, span.Ahead)
	r.mark(Proxied, span.Proxied)
	r.mark(Failed, span.Failed)
	r.mark(Auxiliary, span.Auxiliary)
	r.mark(Sums, span.Presumed || span.Kind == genai.Run)
	r.mark(OfRun, span.Kind == genai.Run)
}

// short keeps zero for none.
func short(digest uint64) uint32 { return uint32(digest>>32) | uint32(min(digest, 1)) }

// followTree has a row count what its span does.
func (c *Clerk) followTree(row *Row) {
	call, usage := c.Tree.StandsFor(row.Node)
	row.mark(Pays, usage)
	row.Calls = 0
	if call {
		row.Calls = 1
	}
}

// recount follows the tree for the spans that others have hidden.
func (c *Clerk) recount() {
	for _, n := range c.Tree.Recount() {
		if c.Tree.Billable(n) {
			c.followTree(c.edit(c.book.rowAt(n)))
		}
	}
}

// hideForgottenParent does for a span of an earlier tree what this tree would do, had it the span.
func (c *Clerk) hideForgottenParent(i int) {
	row := &c.book.Rows[i]
	awaited := c.book.placeOf(row).Awaits
	if !row.is(Pays) || !c.Tree.HadEarlier(awaited) {
		return
	}
	at := c.book.find(awaited)
	if at < 0 {
		return
	}
	above := &c.book.Rows[at]
	sameCall := c.Tree.Outer(row.Node) == 0 && !row.is(OfRun|Failed|Auxiliary)
	if above.is(Sums) || sameCall {
		c.edit(at).Calls = 0
		above.mark(Pays, false)
		row.mark(Forgiven, above.is(Forgiven))
	}
}

// Charge hands a span's new row to its holders.
func (c *Clerk) Charge(span *tracetree.Span) {
	if c.next == len(c.book.Rows) || c.book.Rows[c.next].Node != span.Node() {
		return
	}
	row, from := &c.book.Rows[c.next], c.takenFrom[c.next]
	c.next++
	span.Source, span.Unmetered = row.Source, row.Guess != 0
	if !row.counts() {
		return
	}
	first := len(c.charges)
	charge := c.charge(row, c.book.placeOf(row))
	c.book.meter(charge)
	span.Metered = charge.Metered
	c.Tree.AddCost(row.Node, charge.Totals.Cost)
	c.emit(from, charge.Payer(), c.charges[first:])
}

func (c *Clerk) charge(row *Row, place *Place) *Charge {
	charge := c.charges.Add()
	charge.Place, charge.Call.Trace, charge.Call.Span, charge.End = place, c.Tree.ID, row.Span, row.End
	charge.Totals, charge.Entered, charge.Source = row.Totals(), row.Entered, row.Source
	charge.Forgiven = row.forgiven(charge.Totals.Cost)
	return charge
}

func (c *Clerk) emit(from, to *tracetree.Key, charges []Charge) {
	entry := c.entries.Add()
	entry.Charges = charges
	if !tracetree.SameSession(from, to) {
		entry.From = from
	}
	c.Tree.Emit(to, entry)
}

// meter leaves of a charge the part that no withdrawn one has already paid for.
func (b *Book) meter(charge *Charge) {
	charge.Metered = charge.Totals
	if b.Credit != nil {
		charge.Metered = charge.Totals.Minus(*b.Credit).Positive()
		b.addCredit(charge.Totals.Negated())
	}
}

func (b *Book) addCredit(amount pricing.Totals) {
	if b.Credit != nil {
		amount.Add(*b.Credit)
	}
	b.Credit = nil
	if credit := amount.Positive(); credit != (pricing.Totals{}) {
		b.Credit = new(credit)
	}
}
