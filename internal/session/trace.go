package session

import (
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
)

const (
	// indexFrom is the size from which a list is searched through a map.
	indexFrom = 48
)

// Span is a span with its fact. The strings that a Trace keeps from it (Agent,
// Model and the tools' names) must not point into the span.
type Span struct {
	genai.Fact
	ID, Parent uint64
	Start, End int64
	// Key is the best on the span or its resource, or nil.
	Key    *Key
	Origin *Origin
	// Price is the cost of Usage.
	Price  pricing.Nanos
	Source pricing.Source

	node ref
}

// HasUsage reports whether the span says what it used or cost.
func (s *Span) HasUsage() bool { return s.Usage != (pricing.Usage{}) || s.Cost != 0 }

// ref is an index into Trace.Nodes. Node 0 stands above the root and never
// arrives, so 0 also means "none".
type ref = int32

// node is a span that has arrived, or a parent that is still awaited.
type node struct {
	ID      uint64     `cbor:"1,keyasint"`
	Parent  ref        `cbor:"2,keyasint,omitempty"`
	Kind    genai.Kind `cbor:"3,keyasint,omitempty"`
	Flags   nodeFlags  `cbor:"4,keyasint,omitempty"`
	Offers  counts     `cbor:"5,keyasint,omitempty"`
	Below   counts     `cbor:"6,keyasint,omitempty"`
	Counted counts     `cbor:"7,keyasint,omitempty"`
	Quotes  uint8      `cbor:"8,keyasint,omitempty"`
	// Name is the agent's or the tool's.
	Name         string        `cbor:"9,keyasint,omitempty"`
	Key          *Key          `cbor:"10,keyasint,omitempty"`
	Cost         pricing.Nanos `cbor:"11,keyasint,omitempty"`
	InputTokens  int64         `cbor:"12,keyasint,omitempty"`
	OutputTokens int64         `cbor:"13,keyasint,omitempty"`

	// Run is set on a run, and on an awaited parent, which may turn out to be one.
	Run *run `cbor:"14,keyasint,omitempty"`
	// Shares heads the list of those that wait on this node.
	Shares shareRef `cbor:"-"`
	// Lender is the share whose session the keyless spans of this turn take.
	Lender shareRef `cbor:"16,keyasint,omitempty"`
	// Deepest is the deepest run beneath an awaited parent.
	Deepest ref `cbor:"17,keyasint,omitempty"`

	path   path
	origin *Origin
}

type nodeFlags uint8

const (
	arrived nodeFlags = 1 << iota
	recorded
	remote
	refused
	// wrapsItself marks a tool call that another span beneath it has already told of.
	wrapsItself
	// knownTurn marks a run that the Python client knows to have no run above it.
	knownTurn
)

// Trace is the state of one trace. A batch first Links all of its spans, and
// then Records them in order of end time.
type Trace struct {
	ID    detect.TraceID `cbor:"1,keyasint"`
	Nodes []node         `cbor:"2,keyasint"`
	// Shares has an unused item 0, so that 0 can mean "none".
	Shares []share `cbor:"3,keyasint"`
	// Lender is the share whose session is the trace's.
	Lender shareRef `cbor:"4,keyasint,omitempty"`
	// Fallback is the session while no span names one. It is made on first need.
	Fallback *Key   `cbor:"5,keyasint,omitempty"`
	Scope    string `cbor:"6,keyasint,omitempty"`
	// Unended lists the awaited parents with model calls beneath them, and some that have since arrived.
	Unended []ref `cbor:"7,keyasint,omitempty"`
	// LastReply is the start of the model call that ended last.
	LastReply int64 `cbor:"8,keyasint,omitempty"`
	// ToolsWithSpans is a Bloom filter of the names of tool spans.
	ToolsWithSpans uint64 `cbor:"9,keyasint,omitempty"`
	HasRuns        bool   `cbor:"10,keyasint,omitempty"`
	// Gated is set once spans of the trace have come through the gate.
	Gated bool `cbor:"11,keyasint,omitempty"`
	// Earlier is the sorted ids of the spans that filled the trace's previous state.
	Earlier []uint64 `cbor:"12,keyasint,omitempty"`
	// Credit is usage that was metered and then withdrawn, since a counter cannot go down.
	Credit Totals `cbor:"13,keyasint,omitzero"`
	// ExtraBytes is about what the spans keep alive beyond their nodes.
	ExtraBytes int `cbor:"14,keyasint,omitempty"`

	// Details, if not nil, gets an item for each span recorded.
	Details *[]Detail `cbor:"-"`

	nodeIndex  map[uint64]ref
	shareIndex map[shareKey]shareRef
	freeShares shareRef
	keyless    int
	quiet      bool
	pending    *work
}

// Start makes t, which is new or released, an empty trace.
func (t *Trace) Start(id detect.TraceID, scope string) {
	t.ID, t.Scope, t.Nodes, t.Shares = id, scope, nodeArrays.take(8)[:1], shareArrays.take(2)[:1]
}

// Release gives up the memory of a trace that is no longer reachable.
func (t *Trace) Release() {
	for i := range t.Nodes {
		if r := t.Nodes[i].Run; r != nil {
			r.release()
		}
	}
	nodeArrays.give(t.Nodes)
	shareArrays.give(t.Shares)
	refArrays.give(t.Unended)
	*t = Trace{}
}

// Continue makes t, which is empty, the state that follows full. It keeps the trace's session and
// the latest span ids, and forgets the tree.
func (t *Trace) Continue(full *Trace) {
	t.Fallback, t.HasRuns, t.Gated, t.ToolsWithSpans = full.home(nil, 0), full.HasRuns, full.Gated, full.ToolsWithSpans
	t.Earlier = make([]uint64, 0, len(full.Nodes))
	for i := range full.Nodes {
		if n := &full.Nodes[i]; n.Flags&arrived != 0 {
			t.Earlier = append(t.Earlier, n.ID)
		}
	}
	slices.Sort(t.Earlier)
}

// Awaits reports whether a known span has id as its parent, and id has not arrived.
func (t *Trace) Awaits(id uint64) bool {
	n := t.find(id)
	return n != 0 && t.Nodes[n].Flags&arrived == 0
}

// Locate returns the span under which a trip about id belongs, and its origin if that is known.
func (t *Trace) Locate(id uint64) (uint64, *Origin) {
	n := &t.Nodes[t.find(id)]
	if n.Kind == genai.ValidationReport && n.Parent != 0 {
		// Reports go to the gate only, so no backend has them.
		return t.Nodes[n.Parent].ID, n.origin
	}
	return id, n.origin
}

func (t *Trace) find(id uint64) ref {
	if len(t.Nodes) > indexFrom {
		if t.nodeIndex == nil {
			t.nodeIndex = make(map[uint64]ref, 2*len(t.Nodes))
			for i := range t.Nodes {
				t.nodeIndex[t.Nodes[i].ID] = ref(i)
			}
		}
		return t.nodeIndex[id]
	}
	for i := len(t.Nodes) - 1; i > 0; i-- {
		if t.Nodes[i].ID == id {
			return ref(i)
		}
	}
	return 0
}

func (t *Trace) add(id uint64) ref {
	n := ref(len(t.Nodes))
	t.Nodes = nodeArrays.extend(t.Nodes)
	t.Nodes[n].ID = id
	if t.nodeIndex != nil {
		t.nodeIndex[id] = n
	}
	return n
}

func (t *Trace) spanRef(n ref) detect.SpanRef {
	return detect.SpanRef{Trace: t.ID, Span: t.Nodes[n].ID}
}
