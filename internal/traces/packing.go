package traces

import (
	"github.com/otel-runguard/runguard/internal/compact"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// packedTrace is a tree and its book in a fifth of the room. Most traces
// have ended, and only wait for a resent or late span that never comes.
type packedTrace struct {
	bytes   string
	origins []*tracetree.Origin
	// extraBytes is the tree's.
	extraBytes int
}

// dropOrigins lets go of all but the bytes, and returns about how much memory that was.
func (p *packedTrace) dropOrigins() (bytes int) {
	bytes = 8*cap(p.origins) + p.extraBytes
	p.origins, p.extraBytes = nil, 0
	return bytes
}

var detailBytes = compact.SizeOf[ledger.Detail]()

func (t *Trace) isPacked() bool { return t.packed.bytes != "" }

func (t *Trace) packable() bool {
	return t.tier != tierActive && t.Tree.Packable() && t.Book.Pages() <= 1
}

// pack replaces the tree and book with bytes, if it can.
func (t *Trace) pack(c *compact.Codec) {
	t.packed = packedTrace{}
	if t.packable() {
		c.Reset()
		origins := t.Tree.Pack(c)
		t.Book.Pack(c)
		t.packed = packedTrace{c.Written(), origins, t.Tree.ExtraBytes}
		t.Tree, t.Book = nil, nil
	}
}

// bytes returns about how much memory the trace keeps alive.
func (t *Trace) bytes() (bytes int) {
	if t.waiting != nil {
		bytes = cap(*t.waiting) * detailBytes
	}
	if t.isPacked() {
		return bytes + len(t.packed.bytes) + 8*cap(t.packed.origins) + t.packed.extraBytes
	}
	return bytes + t.Tree.Bytes() + t.Book.Bytes()
}

// unpack gives a packed trace a copy of its tree and book, unless it has one. If it is not packed again, dropCopy must follow.
func (t *Trace) unpack(id detect.TraceID) {
	if t.Tree == nil && t.isPacked() {
		c := compact.Reader(t.packed.bytes)
		t.Tree = tracetree.Unpack(c, id, t.packed.origins)
		t.Book = ledger.Unpack(c, t.Tree)
	}
}

func (t *Trace) dropCopy() {
	if t.isPacked() {
		t.Tree, t.Book = nil, nil
	}
}
