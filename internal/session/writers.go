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

// mergePart keeps each writer's highest sequence, in writer order. Past
// MaxWriters it keeps the lowest ids, so that order of arrival never matters.
func mergePart[P versioned](parts []P, part P) (merged []P, changed, full bool) {
	v := part.version()
	at, found := slices.BinarySearchFunc(parts, v.Writer, func(p P, writer uint64) int { return cmp.Compare(p.version().Writer, writer) })
	switch {
	case found && parts[at].version().Seq >= v.Seq:
		return parts, false, false
	case found:
		parts[at] = part
		return parts, true, false
	case len(parts) < MaxWriters:
		return slices.Insert(parts, at, part), true, false
	case at == len(parts):
		return parts, false, true
	default:
		return slices.Insert(parts[:len(parts)-1], at, part), true, true
	}
}
