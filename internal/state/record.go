package state

import (
	"cmp"
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/otel-runguard/runguard/internal/pricing"
)

const (
	// MaxParts is how many parts a record has before its older half is folded into one.
	MaxParts = 64
	// MaxFolded is how many folded writers are remembered, in case one is still alive.
	MaxFolded = 4 * MaxParts
)

// Record is what all collectors know of one subject. Each writes only its own part, and reads them all.
type Record[ID, Data any] struct {
	ID  ID
	Own Part[Data]
	// Others is in order of writer.
	Others []*Part[Data]
}

// Part is what one collector knows, from when it made the record until it stops or forgets it.
type Part[Data any] struct {
	Version
	// Since is the ledger's stamp when the part was started. It has nothing that was entered before.
	Since int64
	// Totals may be negative, when this part takes back what another has counted.
	Totals pricing.Totals
	Data   Data
	// Folded is set on the part that stands for all whose Seq is not above its own. It lists the latest of them.
	Folded []Folded
}

// Folded is what a writer had counted when its part was folded.
type Folded struct {
	Writer uint64
	Totals pricing.Totals
}

// Version says who wrote a part, and how new it is.
type Version struct {
	// Writer is random, so a collector that has forgotten a record never overwrites what it once wrote.
	Writer uint64
	// Seq follows the clock, so that those of different writers can be compared.
	Seq uint64
}

// Compare puts the older first.
func (v Version) Compare(o Version) int {
	return cmp.Or(cmp.Compare(v.Seq, o.Seq), cmp.Compare(v.Writer, o.Writer))
}

// Version returns the own part's.
func (r *Record[ID, Data]) Version() Version { return r.Own.Version }

// Start makes r an empty record.
func (r *Record[ID, Data]) Start(id ID, since int64) {
	*r = Record[ID, Data]{ID: id}
	r.Own.Writer, r.Own.Since = rand.Uint64(), since
}

// Changed dates the own part, later than any fold so that none seems to include it.
func (r *Record[ID, Data]) Changed(now int64) {
	r.Own.Seq = max(r.Own.Seq+1, uint64(now))
	if fold := r.fold(); fold != nil {
		r.Own.Seq = max(r.Own.Seq, fold.Seq+1)
	}
}

// Parts yields every part, the own one first.
func (r *Record[ID, Data]) Parts() iter.Seq[*Part[Data]] {
	return func(yield func(*Part[Data]) bool) {
		if !yield(&r.Own) {
			return
		}
		for _, part := range r.Others {
			if !yield(part) {
				return
			}
		}
	}
}

// Totals adds up all parts.
func (r *Record[ID, Data]) Totals() pricing.Totals {
	totals := r.Own.Totals
	for _, part := range r.Others {
		totals.Add(part.Totals)
	}
	return totals.Positive()
}

// Cost is that of Totals.
func (r *Record[ID, Data]) Cost() pricing.Nanos {
	cost := r.Own.Totals.Cost
	for _, part := range r.Others {
		cost = cost.Plus(part.Totals.Cost)
	}
	return max(cost, 0)
}

// Since returns the earliest of all parts'.
func (r *Record[ID, Data]) Since() int64 {
	since := r.Own.Since
	for _, part := range r.Others {
		since = min(since, part.Since)
	}
	return since
}

func (p *Part[Data]) lists(writer uint64) int {
	return slices.IndexFunc(p.Folded, func(f Folded) bool { return f.Writer == writer })
}

func (r *Record[ID, Data]) fold() *Part[Data] {
	for _, part := range r.Others {
		if part.Folded != nil {
			return part
		}
	}
	return nil
}

// obsolete reports whether the record's fold has taken the part's place.
func (r *Record[ID, Data]) obsolete(part *Part[Data]) bool {
	fold := r.fold()
	switch {
	case fold == nil || fold.Version == part.Version:
		return false
	case part.Folded != nil:
		return part.Compare(fold.Version) < 0
	}
	return part.Seq <= fold.Seq || fold.lists(part.Writer) >= 0
}

// Merge takes in a part, and reports whether that was news. It can be repeated and reordered safely.
func (r *Record[ID, Data]) Merge(part *Part[Data]) bool {
	if part.Writer == r.Own.Writer {
		// Only a collector that restarted from an older save meets a newer self.
		newer := part.Seq > r.Own.Seq
		if newer {
			r.Own = *part
		}
		return newer
	}
	at, found := slices.BinarySearchFunc(r.Others, part.Writer, func(p *Part[Data], writer uint64) int { return cmp.Compare(p.Writer, writer) })
	switch {
	case r.obsolete(part), found && r.Others[at].Seq >= part.Seq:
		return false
	case found:
		r.Others[at] = part
	default:
		r.Others = slices.Insert(r.Others, at, part)
	}
	if part.Folded != nil {
		only := Record[ID, Data]{Others: []*Part[Data]{part}}
		r.Others = slices.DeleteFunc(r.Others, only.obsolete)
	}
	return true
}

// Rebase carries on under a new writer, with only what the fold lacks, if the own part has been
// folded. It reports whether it was. sent is the Seq that the server was last seen to have of it.
func (r *Record[ID, Data]) Rebase(sent uint64, now int64) bool {
	if r.Own.Seq == 0 || !r.obsolete(&r.Own) {
		return false
	}
	fold := r.fold()
	if i := fold.lists(r.Own.Writer); i >= 0 {
		r.Own.Totals = r.Own.Totals.Minus(fold.Folded[i].Totals)
	} else if sent == r.Own.Seq && len(fold.Folded) == MaxFolded {
		r.Own.Totals = pricing.Totals{}
	}
	r.Own.Writer = rand.Uint64()
	r.Changed(now)
	return true
}

// Fold returns one part that stands for the older ones, or nil if there are few. The parts must be all
// that the server had at one moment, so that any collector would make the same. keep adds what must
// outlast a part to the fold's data.
func Fold[Data any](parts []*Part[Data], keep func(fold *Data, old *Part[Data])) *Part[Data] {
	if len(parts) <= MaxParts {
		return nil
	}
	parts = slices.SortedFunc(slices.Values(parts), func(a, b *Part[Data]) int { return a.Compare(b.Version) })
	fold := &Part[Data]{Version: Version{Seq: parts[len(parts)-MaxParts/2].Seq}, Since: parts[0].Since}
	for _, old := range parts {
		if old.Seq <= fold.Seq {
			fold.Writer ^= old.Writer
			fold.Since = min(fold.Since, old.Since)
			fold.Totals.Add(old.Totals)
			keep(&fold.Data, old)
			fold.Folded = append(append(fold.Folded, old.Folded...), Folded{old.Writer, old.Totals})
		}
	}
	fold.Folded = fold.Folded[max(0, len(fold.Folded)-MaxFolded):]
	return fold
}
