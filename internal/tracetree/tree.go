// Package tracetree rebuilds one trace's span tree as its spans arrive, in any
// order, and says whose each fact is. Facts go in, and a list of changes comes
// out. It knows no session's state, no rule, no price, no lock and no clock.
package tracetree

import (
	"slices"
	"unique"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// indexFrom is the size from which nodes are searched through a map.
const indexFrom = 48

// Span is a span with its fact. The strings that a Tree keeps from it (Agent,
// Model and the tools' names) must not point into the request.
type Span struct {
	genai.Fact
	ID, Parent uint64
	Start, End int64
	// Key is the best on the span or its resource, or nil.
	Key *Key
	// Labels are the span's own.
	Labels *Labels
	Origin *Origin
	// Price is the cost of Usage.
	Price  pricing.Nanos
	Source pricing.Source
	// Guess is what Price is the cost of, if the span is unmetered.
	Guess pricing.Usage

	// Silent marks a call whose messages another span tells of, in another trace or by another clock.
	Silent bool

	// Arrival is set by Link, and Metered is what the span has added to the metrics.
	Arrival Arrival
	Metered pricing.Totals

	node  Ref
	group int
	// path is set, on a span that counts, once all of the batch are linked.
	path path
}

// Node returns where the span was linked.
func (s *Span) Node() Ref { return s.node }

// HasUsage reports whether the span says what it used or cost.
func (s *Span) HasUsage() bool { return s.Usage != (pricing.Usage{}) || s.Cost != 0 }

// Ref is an index into Tree.Nodes. Node 0 stands above the root and never arrives, so 0 also means "none".
type Ref = int32

// Node is a span that has arrived, or a parent that is still awaited.
type Node struct {
	ID uint64
	// Start and End are zero if they are not known.
	Start, End int64
	Parent     Ref
	// SameAs is the span beside this one that stands for the same model call.
	SameAs                 Ref
	Kind                   genai.Kind
	Flags                  Flags
	Offers, Below, Counted Counts
	Quotes                 uint8
	// origin is an index from 1 into Tree.origins.
	origin uint16
	name   unique.Handle[string]
	Key    *Key
	Labels *Labels
	// Branch is nil for most leaves, to keep them small.
	*Branch
}

// Branch is what only some nodes have.
type Branch struct {
	// Run is set on a run, and on an awaited parent, which may turn out to be one.
	Run *Run
	// Deepest is the deepest run beneath an awaited parent.
	Deepest Ref
	// named is the session of this turn's spans that name none.
	named *Key
	path  path
}

// Flags is a set of things known of a node. The values are stored.
type Flags uint8

const (
	arrived Flags = 1 << iota
	recorded
	remote
	refused
	// wrapsItself marks a tool call that another span beneath it has already told of.
	wrapsItself
	// knownTurn marks a run that a client knows to have no run above it.
	knownTurn
	// failedBeneath marks a span that a child has reported as failed.
	failedBeneath
)

// Name returns the agent's or the tool's.
func (n *Node) Name() string {
	if n.name == (unique.Handle[string]{}) {
		return ""
	}
	return n.name.Value()
}

// SetName keeps one copy of each name.
func (n *Node) SetName(name string) {
	if name != "" {
		n.name = unique.Make(name)
	}
}

func (n *Node) is(flags Flags) bool { return n.Flags&flags != 0 }

func (n *Node) run() *Run {
	if n.Branch == nil {
		return nil
	}
	return n.Run
}

// Tree is the state of one trace.
type Tree struct {
	ID     detect.TraceID
	Nodes  []Node
	Groups []Group
	// Fallback is the session while no span names one. It is made on first need.
	Fallback *Key
	Scope    string
	// Unended lists the awaited parents with model calls beneath them, and some that have since arrived.
	Unended []Ref
	// LastReply is the start of the model call that ended last.
	LastReply int64
	// ToolsWithSpans is a Bloom filter of the names of tool spans.
	ToolsWithSpans uint64
	// Asked is the latest calls whose results may come without them.
	Asked []genai.Tool
	// Earlier is the sorted ids of the spans in the trace's earlier trees.
	Earlier []uint64
	// ExtraBytes is about what the spans keep alive beyond their nodes.
	ExtraBytes int
	// RootKey and RootLabels are those of the first span without a parent, and Rooted is set once that has come.
	RootKey         *Key
	RootLabels      *Labels
	Rooted, HasRuns bool
	// Hooked is set when the spans were made from a program's hooks. Each of them says so, so it is not stored.
	Hooked bool

	quiet bool
	// branches and runBytes are kept up to date, so that Bytes need not walk the tree.
	branches, runBytes int
	// named is the session of the trace's spans that name none.
	named   *Key
	origins []*Origin
	index   map[uint64]Ref
	// edited has a bit for each page of nodes that has changed.
	edited  [maxPages / 64]uint64
	details *[]Detail
}

// New returns an empty tree with room for so many spans.
func New(id detect.TraceID, scope string, spans int) *Tree {
	return &Tree{ID: id, Scope: scope, Nodes: slices.Grow([]Node(nil), 1+min(spans, MaxSpans))[:1]}
}

// Continue returns the tree that follows t. It keeps the trace's session, what the root named, and
// the ids of its spans but for those that failed to be added. It forgets the rest.
func (t *Tree) Continue(failed []*Span) *Tree {
	for _, span := range failed {
		if span.node != 0 {
			t.Nodes[span.node].Flags &^= arrived
		}
	}
	next := New(t.ID, t.Scope, 0)
	next.Fallback, next.HasRuns, next.ToolsWithSpans = t.sessionFor(nil, 0), t.HasRuns, t.ToolsWithSpans
	next.Rooted, next.RootKey, next.RootLabels = t.Rooted, t.RootKey, t.RootLabels
	next.Earlier = make([]uint64, 0, len(t.Nodes))
	for i := range t.Nodes {
		if n := &t.Nodes[i]; n.is(arrived) {
			next.Earlier = append(next.Earlier, n.ID)
		}
	}
	if len(next.Earlier)+len(t.Earlier) <= 2*MaxSpans {
		next.Earlier = append(next.Earlier, t.Earlier...)
	}
	slices.Sort(next.Earlier)
	next.editPage(EarlierPage)
	return next
}

// HadEarlier reports whether a span was in one of the trace's earlier trees.
func (t *Tree) HadEarlier(id uint64) bool {
	_, found := slices.BinarySearch(t.Earlier, id)
	return found
}

// Awaits reports whether a known span has id as its parent, and id has not arrived.
func (t *Tree) Awaits(id uint64) bool {
	n := t.find(id)
	return n != 0 && !t.Nodes[n].is(arrived)
}

// Locate returns the span under which a trip about id belongs, and its origin if that is known.
func (t *Tree) Locate(id uint64) (uint64, *Origin) {
	n := &t.Nodes[t.find(id)]
	if n.Kind == genai.ValidationReport && n.Parent != 0 {
		// Reports go to the gate only, so no backend has them.
		id = t.Nodes[n.Parent].ID
	}
	if n.origin == 0 {
		return id, nil
	}
	return id, t.origins[n.origin-1]
}

func (t *Tree) find(id uint64) Ref {
	if len(t.Nodes) > indexFrom {
		if t.index == nil {
			t.index = make(map[uint64]Ref, 2*len(t.Nodes))
			for i := range t.Nodes {
				t.index[t.Nodes[i].ID] = Ref(i)
			}
		}
		return t.index[id]
	}
	for i := len(t.Nodes) - 1; i > 0; i-- {
		if t.Nodes[i].ID == id {
			return Ref(i)
		}
	}
	return 0
}

func (t *Tree) add(id uint64) Ref {
	n := Ref(len(t.Nodes))
	t.Nodes = append(t.Nodes, Node{})
	t.edit(n).ID = id
	if t.index != nil {
		t.index[id] = n
	}
	return n
}

// edit returns a node that is about to change, and has it saved again.
func (t *Tree) edit(n Ref) *Node {
	t.editPage(int(n) / PageNodes)
	return &t.Nodes[n]
}

func (t *Tree) editPage(page int) { t.edited[page/64] |= 1 << (page % 64) }

// branch returns the node's Branch, which it makes if need be.
func (t *Tree) branch(n Ref) *Branch {
	self := &t.Nodes[n]
	if self.Branch == nil {
		self.Branch = &Branch{}
		self.path.start(self, n)
		t.branches++
	}
	return self.Branch
}

func (t *Tree) spanRef(n Ref) detect.SpanRef { return detect.SpanRef{Trace: t.ID, Span: t.Nodes[n].ID} }
