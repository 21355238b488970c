package session

import (
	"cmp"
	"slices"
)

// MaxWriters bounds the parts of one record.
const MaxWriters = 64

// Version says who wrote a part of a shared record, and how new it is.
type Version struct {
	// Writer is drawn at random when a collector starts its part, so a collector
	// that has forgotten a record never overwrites what it once shared.
	Writer uint64 `cbor:"1,keyasint"`
	Seq    uint64 `cbor:"2,keyasint"`
}

type versioned interface{ version() Version }

// Compare puts the older part first. Sequences follow the clock, so those of different writers can be compared.
func (v Version) Compare(o Version) int {
	return cmp.Or(cmp.Compare(v.Seq, o.Seq), cmp.Compare(v.Writer, o.Writer))
}

// mergePart keeps each writer's highest sequence, in writer order. Past
// MaxWriters it keeps those that wrote last, whatever the order of arrival.
func mergePart[P versioned](parts []P, part P) (merged []P, changed, full bool) {
	v := part.version()
	at, found := slices.BinarySearchFunc(parts, v.Writer, func(p P, writer uint64) int { return cmp.Compare(p.version().Writer, writer) })
	switch {
	case found && parts[at].version().Seq >= v.Seq:
		return parts, false, false
	case found:
		parts[at] = part
		return parts, true, false
	}
	if parts = slices.Insert(parts, at, part); len(parts) <= MaxWriters {
		return parts, true, false
	}
	oldest := slices.MinFunc(parts, func(a, b P) int { return a.version().Compare(b.version()) }).version()
	return slices.DeleteFunc(parts, func(p P) bool { return p.version() == oldest }), oldest != v, true
}

// Vacant reports whether every collector's part is Empty.
func (s *Session) Vacant() bool {
	holdsSome := func(p *Part) bool { return !(&Session{Own: *p}).Empty() }
	return !holdsSome(&s.Own) && !slices.ContainsFunc(s.Others, holdsSome)
}
