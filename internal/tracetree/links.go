package tracetree

import (
	"encoding/binary"
	"math/bits"
	"sync"

	"github.com/otel-runguard/runguard/internal/detect"
)

const (
	linksPerBucket = 4
	// linkBuckets is room for about 260,000 spans.
	linkBuckets = 1 << 16
)

// Link is all that matters of a span that is not about GenAI.
type Link struct {
	Parent uint64
	Key    *Key
	Labels *Labels
	// Start and End are zero if they are not known.
	Start, End int64
}

// Link returns what a span's children need of it.
func (s *Span) Link() Link { return Link{s.Parent, s.Key, s.Labels, s.Start, s.End} }

// Span returns one that is only this link.
func (l *Link) Span(id uint64) *Span {
	return &Span{ID: id, Parent: l.Parent, Key: l.Key, Labels: l.Labels, Start: l.Start, End: l.End}
}

// Ordinary is such a span.
type Ordinary struct {
	Trace detect.TraceID
	ID    uint64
	Link
	// Publishes marks a producer's span, which does not wait for the work beneath it.
	Publishes bool
}

// Links remembers recent ordinary spans, in a table of fixed size, in case an
// agent span beneath one of them comes later. It is safe for concurrent use.
type Links struct {
	buckets [linkBuckets]linkBucket
	mu      sync.Mutex
	// marked has the keys and labels of those links that have any, by slot. It is made on first need.
	marked []Link
	// fetched only keeps the compiler from dropping the reads that fill the cache.
	fetched uint64
}

// linkBucket is one cache line, filled in rotation.
type linkBucket struct {
	tags    [linksPerBucket]uint64
	parents [linksPerBucket]uint64
}

// A tag's low bits are not part of the hash. Those of a bucket's first tag also hold its next slot.
const (
	tagCursor    = linksPerBucket - 1
	tagMarked    = linksPerBucket
	tagPublishes = 2 * linksPerBucket
	tagUsed      = 4 * linksPerBucket
	tagFlags     = tagCursor | tagMarked | tagPublishes
)

// beforeItsChildren stands in for the end of a span that publishes, since a bucket has no room for times.
const beforeItsChildren = 1

// HashTrace spreads trace ids evenly, even those with a timestamp or zeros in them.
func HashTrace(id detect.TraceID) uint64 { return hashTrace(&id) }

func hashTrace(id *detect.TraceID) uint64 {
	return mix(mix(binary.LittleEndian.Uint64(id[:8])) ^ binary.LittleEndian.Uint64(id[8:]))
}

func mix(x uint64) uint64 {
	high, low := bits.Mul64(x^0x9e3779b97f4a7c15, 0xd6e8feb86659fd93)
	return high ^ low
}

func findLink(trace *detect.TraceID, span uint64) (bucket int, tag uint64) {
	hash := mix(hashTrace(trace) ^ span)
	return int(hash >> 48), hash&^tagFlags | tagUsed
}

// Put remembers spans.
func (l *Links) Put(spans []Ordinary) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// The table is too large for the CPU's cache, and a tight loop waits for many places at once.
	for i := range spans {
		index, _ := findLink(&spans[i].Trace, spans[i].ID)
		l.fetched = l.buckets[index].tags[0]
	}
	for i := range spans {
		span := &spans[i]
		index, tag := findLink(&span.Trace, span.ID)
		bucket := &l.buckets[index]
		slot := int(bucket.tags[0] & tagCursor)
		if span.Key != nil || span.Labels != nil {
			if l.marked == nil {
				l.marked = make([]Link, linkBuckets*linksPerBucket)
			}
			l.marked[index*linksPerBucket+slot] = span.Link
			tag |= tagMarked
		}
		if span.Publishes {
			tag |= tagPublishes
		}
		bucket.tags[slot], bucket.parents[slot] = tag, span.Parent
		bucket.tags[0] = bucket.tags[0]&^tagCursor | uint64(slot+1)&tagCursor
	}
}

// Get returns what Put was told of a span, unless newer spans have pushed it out.
func (l *Links) Get(trace detect.TraceID, span uint64) (Link, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	index, tag := findLink(&trace, span)
	for slot, stored := range l.buckets[index].tags {
		switch {
		case stored&^tagFlags != tag:
		case stored&tagMarked != 0:
			return l.marked[index*linksPerBucket+slot], true
		case stored&tagPublishes != 0:
			return Link{Parent: l.buckets[index].parents[slot], End: beforeItsChildren}, true
		default:
			return Link{Parent: l.buckets[index].parents[slot]}, true
		}
	}
	return Link{}, false
}
