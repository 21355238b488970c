// Package ledger keeps the money: one row for each billed call. A row says all that its call comes to, so
// setting it again changes nothing. Only the ledger subtracts: when a row changes, it hands whoever holds
// the old one a withdrawal and whoever is to hold the new one a charge. It knows no lock and no clock.
package ledger

import (
	"iter"
	"slices"

	"github.com/otel-runguard/runguard/internal/compact"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Book is the rows of one trace. It outlives the trace's tree.
type Book struct {
	// Rows is in order of arrival.
	Rows    []Row
	Places  []*Place
	Guesses []Guess
	// Credit is usage that was metered and then withdrawn, since a counter cannot go down. It is nil for none.
	Credit *pricing.Totals

	// saved is how many of the first rows are as storage has them.
	saved int
	// index is made for the few books that have duplicates, estimates or forgiven rows.
	index *index
	// lastCall is the newest row of a model call, from 1.
	lastCall int32
	// manySenders is set if any row could be another's duplicate, and forgives if one could pass on its forgiveness.
	manySenders, forgives bool
	// yields is set if a row is marked Elsewhere.
	yields bool
}

// Row is a model call, or a run that says what it used. It holds no pointers.
type Row struct {
	// Span is zero for the sum of several old rows.
	Span       uint64
	Start, End int64
	// Entered is the stamp at which its sessions and budgets were given it.
	Entered int64
	Cost    pricing.Nanos
	// ForgivenPart is what a reset had forgiven of the estimates that its usage replaced.
	ForgivenPart pricing.Nanos
	Usage        pricing.Usage
	// Response, Recorder and Agent are digests, or zero.
	Response        uint64
	Recorder, Agent uint32
	// Attributes is as in the span's fact.
	Attributes int32
	// Calls is how many model calls it counts as.
	Calls int32
	// Node is zero once the span's tree is gone.
	Node tracetree.Ref
	// Place is an index into the book's Places. Guess and SameAs are indexes from 1 into its Guesses and Rows.
	Place, Guess, SameAs int32
	Flags                Flags
	Source               pricing.Source
}

// Flags is a set of things known of a row. The values are stored.
type Flags uint16

// The flags.
const (
	// Pays is set while the row's usage counts.
	Pays Flags = 1 << iota
	// Forgiven is set once the row is known to have come before a reset of its session.
	Forgiven
	// HasUsage is set if a span said what the call used, and Truncated if that span had lost attributes.
	HasUsage
	Truncated
	Failed
	Auxiliary
	// Sums marks a run's totals, or a span that may be a wrapper.
	Sums
	// OfRun marks a row that is no model call.
	OfRun
	// Ahead marks a row whose times are those of its arrival, since its clock was wrong.
	Ahead
	// Proxied marks a call as the proxy saw it, with the provider's own counts.
	Proxied
	// Elsewhere marks a call that a span in another trace counts for.
	Elsewhere
	// changed is set while a clerk has the row as it was.
	changed
)

func (r *Row) is(flags Flags) bool { return r.Flags&flags != 0 }

func (r *Row) mark(flags Flags, on bool) {
	r.Flags &^= flags
	if on {
		r.Flags |= flags
	}
}

// counts is false for a row whose call another stands for.
func (r *Row) counts() bool { return r.Calls > 0 || r.is(Pays) }

// whole reports whether the row has all that its call used.
func (r *Row) whole() bool { return r.is(HasUsage) && !r.is(Truncated) }

// Totals returns what the row comes to.
func (r *Row) Totals() pricing.Totals {
	totals := pricing.Totals{ModelCalls: int64(r.Calls)}
	if r.is(Pays) || r.Guess != 0 && r.Calls > 0 {
		totals.Cost, totals.InputTokens, totals.CachedTokens, totals.OutputTokens = r.Cost, r.Usage.Input, r.Usage.CacheRead, r.Usage.Output
	}
	if r.Source.Guessed() {
		totals.Guessed = totals.Cost
	}
	return totals
}

// Place is who pays for some rows, and what they were for. It is never changed.
type Place struct {
	tracetree.Seat
	Service, Model string
	// OwnAgent is the agent that the call's span names, if it does.
	OwnAgent string
	// Resource has the labels that count when no span gives them.
	Resource *tracetree.Labels
	// Lent is the session of another span for the same call, or nil.
	Lent *tracetree.Key
	// KeptBy is the span in another trace that counts for this place's call, and is to hear what its ancestors name.
	KeptBy detect.SpanRef
}

// Payer returns the session that pays.
func (p *Place) Payer() *tracetree.Key { return tracetree.BestKey(p.Lent, p.Session) }

// AgentName returns the agent that made the calls, if that is known.
func (p *Place) AgentName() string {
	if p.OwnAgent != "" {
		return p.OwnAgent
	}
	return p.Agent
}

// Account returns that of a call which ended at the given time.
func (p *Place) Account(end int64) Account {
	return Account{p.Service, p.Labels, p.Root, p.Resource, end}
}

// paysLike reports whether a row could go from one place to the other without any holder noticing.
func (p *Place) paysLike(o *Place) bool {
	return p == o || tracetree.SameSession(p.Payer(), o.Payer()) && p.Service == o.Service && p.Model == o.Model && p.AgentName() == o.AgentName() &&
		p.Labels.Equal(o.Labels) && p.Root.Equal(o.Root) && p.Resource.Equal(o.Resource)
}

func (p *Place) same(o *Place) bool {
	return p.SharedWith(&o.Seat) && p.OwnAgent == o.OwnAgent && p.KeptBy == o.KeptBy && tracetree.SameSession(p.Lent, o.Lent) && p.paysLike(o)
}

// placeReach is how many of the newest places are tried before another is added. Having one twice only takes room.
const placeReach = 32

// placeFor returns the index of a place like the given one.
func (b *Book) placeFor(place *Place) int32 {
	for i := len(b.Places) - 1; i >= max(0, len(b.Places)-placeReach); i-- {
		if b.Places[i].same(place) {
			return int32(i)
		}
	}
	b.Places = append(b.Places, new(*place))
	return int32(len(b.Places) - 1)
}

func (b *Book) placeOf(r *Row) *Place { return b.Places[r.Place] }

// Add appends a row that sessions and budgets already hold, or are about to.
func (b *Book) Add(row *Row, place *Place) {
	row.Place = b.placeFor(place)
	b.Rows = append(b.Rows, *row)
	b.note(len(b.Rows) - 1)
}

// note brings what follows from the rows up to date with a new one.
func (b *Book) note(i int) {
	row := &b.Rows[i]
	if !row.is(OfRun) {
		b.manySenders = b.manySenders || b.lastCall != 0 && !b.sameSender(row, &b.Rows[b.lastCall-1])
		b.lastCall = int32(i + 1)
	}
	b.forgives = b.forgives || row.is(Forgiven)
	b.yields = b.yields || row.is(Elsewhere)
	if b.index != nil {
		b.index.add(b.Rows, i)
	}
}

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

func (b *Book) sameSender(x, y *Row) bool {
	return x.Recorder == y.Recorder && (x.Place == y.Place || b.placeOf(x).Service == b.placeOf(y).Service)
}

// find returns the index of a span's row, or -1. The rows that are asked for are mostly the newest.
func (b *Book) find(span uint64) int {
	i := len(b.Rows) - 1
	for i >= 0 && b.Rows[i].Span != span {
		i--
	}
	return i
}

var (
	bookBytes, rowBytes    = compact.SizeOf[Book](), compact.SizeOf[Row]()
	placeBytes, guessBytes = compact.SizeOf[Place](), compact.SizeOf[Guess]()
)

// Bytes returns about how much memory the book keeps alive.
func (b *Book) Bytes() int {
	bytes := bookBytes + cap(b.Rows)*rowBytes + len(b.Places)*(placeBytes+8) + cap(b.Guesses)*guessBytes
	if b.index != nil {
		bytes += 4 * (cap(b.index.byEnd) + cap(b.index.byNode))
	}
	return bytes
}
