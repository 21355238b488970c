package session

import (
	"encoding/binary"
	"math/bits"

	"github.com/otel-runguard/runguard/internal/detect"
)

const linksPerBucket = 4

// Links remembers the parents of recent ordinary spans, in a table of fixed
// size, in case an agent span beneath one of them comes later.
type Links struct {
	buckets []linkBucket
	// keys has the session keys of those links that have one, by slot. It is made on first need.
	keys []*Key
	// fetched only keeps the compiler from dropping Prefetch.
	fetched uint64
}

// linkBucket is one cache line, filled in rotation.
type linkBucket struct {
	tags    [linksPerBucket]uint64
	parents [linksPerBucket]uint64
}

// A tag's low bits are not part of the hash. Those of a bucket's first tag also hold its next slot.
const (
	tagCursor = linksPerBucket - 1
	tagKeyed  = linksPerBucket
	tagUsed   = 2 * linksPerBucket
	tagFlags  = tagCursor | tagKeyed
)

// NewLinks returns a table for about size spans.
func NewLinks(size int) Links {
	return Links{buckets: make([]linkBucket, max(1, size/linksPerBucket))}
}

// HashTrace spreads trace ids evenly, even those with a timestamp or zeros in them.
func HashTrace(id detect.TraceID) uint64 {
	return mix(mix(binary.LittleEndian.Uint64(id[:8])) ^ binary.LittleEndian.Uint64(id[8:]))
}

func mix(x uint64) uint64 {
	high, low := bits.Mul64(x^0x9e3779b97f4a7c15, 0xd6e8feb86659fd93)
	return high ^ low
}

func (l *Links) find(traceHash, span uint64) (bucket int, tag uint64) {
	hash := mix(traceHash ^ span)
	index, _ := bits.Mul64(mix(hash), uint64(len(l.buckets)))
	return int(index), hash&^tagFlags | tagUsed
}

// Prefetch readies a span's place for Put. The table is too large for the CPU's
// cache, and a tight loop of these waits for many places at once.
func (l *Links) Prefetch(traceHash, span uint64) {
	index, _ := l.find(traceHash, span)
	l.fetched = l.buckets[index].tags[0]
}

// Put remembers a span of the trace with the given HashTrace.
func (l *Links) Put(traceHash, span, parent uint64, key *Key) {
	index, tag := l.find(traceHash, span)
	bucket := &l.buckets[index]
	slot := int(bucket.tags[0] & tagCursor)
	if key != nil {
		if l.keys == nil {
			l.keys = make([]*Key, len(l.buckets)*linksPerBucket)
		}
		l.keys[index*linksPerBucket+slot] = key
		tag |= tagKeyed
	}
	bucket.tags[slot], bucket.parents[slot] = tag, parent
	bucket.tags[0] = bucket.tags[0]&^tagCursor | uint64(slot+1)&tagCursor
}

// Get returns what Put was told of a span, unless newer spans have pushed it out.
func (l *Links) Get(traceHash, span uint64) (parent uint64, key *Key, found bool) {
	index, tag := l.find(traceHash, span)
	bucket := &l.buckets[index]
	for slot, stored := range bucket.tags {
		if stored&^tagFlags == tag {
			if stored&tagKeyed != 0 {
				key = l.keys[index*linksPerBucket+slot]
			}
			return bucket.parents[slot], key, true
		}
	}
	return 0, nil, false
}
