package ledger

import (
	"time"

	"github.com/zeebo/xxh3"
)

// Spans with one response id are one call if they overlap. Otherwise one is taken for a cache's hit, which
// repeats the id. But two services' clocks may disagree, so there the spans' lengths decide as well.

const (
	// maxSkew is how far two services' clocks may differ.
	maxSkew = int64(5 * time.Minute)
	// longestHit is the most that a cache is taken to need for an answer.
	longestHit = int64(250 * time.Millisecond)
)

// timing is what one service says of a call.
type timing struct {
	start, end int64
	// service is a digest, and output is in tokens, or zero if that is not known.
	service, output uint32
}

func (r *Row) timing(service string) timing {
	t := timing{start: r.Start, end: r.End, service: short(xxh3.HashString(service))}
	if r.whole() {
		t.output = uint32(r.Usage.Output) //nolint:gosec // It is only compared.
	}
	return t
}

// fitsButForClocks reports whether two spans with one response id would be one call if their clocks agreed.
func (t timing) fitsButForClocks(o timing) bool {
	shorter, longer := min(t.end-t.start, o.end-o.start), max(t.end-t.start, o.end-o.start)
	sameOutput := t.output == o.output || t.output == 0 || o.output == 0
	return t.service != o.service && sameOutput && shorter > max(longestHit, longer/2) && max(t.end-o.end, o.end-t.end) <= maxSkew
}
