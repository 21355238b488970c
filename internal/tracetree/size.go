package tracetree

import (
	"slices"

	"github.com/otel-runguard/runguard/internal/compact"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
)

const (
	// MaxSpans and maxGroups are the sizes at which a tree is full.
	MaxSpans  = 20_000
	maxGroups = 2_000
	// maxAwaited bounds the spans that a tree waits for on behalf of the one before it.
	maxAwaited = maxGroups
	// PageNodes is how many nodes are saved together. maxPages has room for an overfull tree.
	PageNodes = 256
	maxPages  = 192
	// spanBytes is how much other memory counts as one span.
	spanBytes = 256
	// keyBytes is about what a Key and its id take, and indexBytes a node's slot in the index.
	keyBytes, indexBytes = 96, 32
	// maxOrigins bounds the resources that a tree keeps for its trips.
	maxOrigins = 256
)

var (
	treeBytes, nodeBytes, branchBytes, groupBytes = compact.SizeOf[Tree](), compact.SizeOf[Node](), compact.SizeOf[Branch](), compact.SizeOf[Group]()
	runBytes, replyBytes, callBytes, failureBytes = compact.SizeOf[Run](), compact.SizeOf[Reply](), compact.SizeOf[detect.Call](), compact.SizeOf[Failure]()
	askedBytes, briefBytes                        = compact.SizeOf[genai.Tool](), compact.SizeOf[Brief]()
)

// Spans returns the tree's weight in spans. A bare id counts as a sixteenth.
func (t *Tree) Spans() int {
	return len(t.Nodes) + len(t.Earlier)/16 + t.ExtraBytes/spanBytes
}

// Bytes returns about how much memory the tree keeps alive.
func (t *Tree) Bytes() int {
	return treeBytes + cap(t.Nodes)*nodeBytes + len(t.index)*indexBytes + t.branches*branchBytes + t.runBytes +
		cap(t.Asked)*askedBytes + cap(t.Groups)*(groupBytes+keyBytes) + 8*cap(t.Earlier) + t.ExtraBytes
}

// hasRoomFor lets a full tree take the parents that it waits for, up to twice its size, so that its runs can end.
func (t *Tree) hasRoomFor(id uint64) bool {
	return t.Spans() < MaxSpans && len(t.Groups) < maxGroups || !t.overfull() && t.Awaits(id)
}

func (t *Tree) overfull() bool { return t.Spans() >= 2*MaxSpans || len(t.Groups) >= 2*maxGroups }

// weigh charges the tree for what a span keeps alive beyond its node, so that
// limits.max_spans bounds memory however large that is.
func (t *Tree) weigh(span *Span) {
	t.ExtraBytes += span.Tool.Words.Bytes()
	for i := range span.Quoted {
		t.ExtraBytes += callBytes + span.Quoted[i].Words.Bytes()
	}
	if span.Invalid != nil {
		t.ExtraBytes += span.Invalid.Bytes()
	}
	if span.Labels != nil {
		t.ExtraBytes += keyBytes
	}
}

// keepOrigin returns what Node.origin must be.
func (t *Tree) keepOrigin(origin *Origin) uint16 {
	i := slices.Index(t.origins, origin)
	if i < 0 && origin != nil && len(t.origins) < maxOrigins {
		i = len(t.origins)
		t.origins = append(t.origins, origin)
		if !origin.weighed.Swap(true) {
			t.ExtraBytes += len(origin.Resource)
		}
	}
	return uint16(i + 1)
}

func (t *Tree) weighRun(r *Run) {
	bytes := runBytes + cap(r.Replies)*replyBytes + cap(r.Calls)*callBytes + cap(r.Failures)*failureBytes
	if r.Brief != nil {
		bytes += briefBytes
	}
	t.runBytes += bytes - r.bytes
	r.bytes = bytes
}
