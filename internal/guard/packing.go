package guard

import (
	"github.com/otel-runguard/runguard/internal/compact"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// packedTrace is a tree and its receipts in a fifth of the room. Most traces
// have ended, and only wait for a resent or late span that never comes.
type packedTrace struct {
	bytes   string
	origins []*tracetree.Origin
}

func (t *Trace) isPacked() bool { return t.packed.bytes != "" }

// pack replaces the tree and receipts with bytes if the trace has ended, and returns about how much memory it now keeps alive.
func (t *Trace) pack() (bytes int) {
	if t.packed = (packedTrace{}); t.tier != tierEnded || !t.Tree.Packable() {
		return t.Tree.Bytes() + cap(t.Receipts)*receiptBytes
	}
	c, extra := compact.Writer(), t.Tree.ExtraBytes
	origins := t.Tree.Pack(c)
	t.Receipts.Pack(c)
	t.waits = t.Tree.Waits()
	t.packed, t.Tree, t.Receipts = packedTrace{c.Written(), origins}, nil, nil
	return len(t.packed.bytes) + 8*cap(origins) + extra
}

// unpack gives a packed trace a copy of its tree and receipts. Unless it is packed again, dropCopy must follow.
func (t *Trace) unpack(id detect.TraceID) {
	if t.isPacked() {
		c := compact.Reader(t.packed.bytes)
		t.Tree = tracetree.Unpack(c, id, t.packed.origins)
		t.Receipts.Pack(c)
	}
}

func (t *Trace) dropCopy() {
	if t.isPacked() {
		t.Tree, t.Receipts = nil, nil
	}
}
