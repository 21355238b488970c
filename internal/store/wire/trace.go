package wire

import (
	"cmp"
	"errors"
	"slices"

	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/session"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// traceRecord has the first page of nodes, and lists in Pages all that there are. Without Pages it has the whole
// trace and no receipts, and its groups include unused ones. Keys 4 here, 16 in node and 15 in group are no longer written.
type traceRecord struct {
	ID             [16]byte    `cbor:"1,keyasint" live:"Tree.ID"`
	Nodes          []node      `cbor:"2,keyasint" live:"Tree.Nodes"`
	Groups         []group     `cbor:"3,keyasint" live:"Tree.Groups"`
	Fallback       *key        `cbor:"5,keyasint,omitempty" live:"Tree.Fallback"`
	Scope          string      `cbor:"6,keyasint,omitempty" live:"Tree.Scope"`
	Unended        []int32     `cbor:"7,keyasint,omitempty" live:"Tree.Unended"`
	LastReply      int64       `cbor:"8,keyasint,omitempty" live:"Tree.LastReply"`
	ToolsWithSpans uint64      `cbor:"9,keyasint,omitempty" live:"Tree.ToolsWithSpans"`
	HasRuns        bool        `cbor:"10,keyasint,omitempty" live:"Tree.HasRuns"`
	Gated          bool        `cbor:"11,keyasint,omitempty"`
	Earlier        []uint64    `cbor:"12,keyasint,omitempty" live:"Tree.Earlier"`
	Credit         totals      `cbor:"13,keyasint,omitzero" live:"Tree.Credit"`
	ExtraBytes     int         `cbor:"14,keyasint,omitempty" live:"Tree.ExtraBytes"`
	Receipts       []receipt   `cbor:"15,keyasint,omitempty"`
	Pages          []int       `cbor:"16,keyasint,omitempty" live:"-"`
	Root           int32       `cbor:"17,keyasint,omitempty" live:"Tree.Root"`
	Asked          []askedCall `cbor:"18,keyasint,omitempty" live:"Tree.Asked"`
}

type page struct {
	Nodes   []node   `cbor:"1,keyasint,omitempty"`
	Earlier []uint64 `cbor:"2,keyasint,omitempty"`
}

type node struct {
	ID           uint64   `cbor:"1,keyasint"`
	Parent       int32    `cbor:"2,keyasint,omitempty"`
	Kind         uint8    `cbor:"3,keyasint,omitempty"`
	Flags        uint8    `cbor:"4,keyasint,omitempty"`
	Offers       uint8    `cbor:"5,keyasint,omitempty"`
	Below        uint8    `cbor:"6,keyasint,omitempty"`
	Counted      uint8    `cbor:"7,keyasint,omitempty"`
	Quotes       uint8    `cbor:"8,keyasint,omitempty"`
	Name         string   `cbor:"9,keyasint,omitempty" live:"-"`
	Key          *key     `cbor:"10,keyasint,omitempty"`
	Cost         int64    `cbor:"11,keyasint,omitempty"`
	InputTokens  int64    `cbor:"12,keyasint,omitempty"`
	OutputTokens int64    `cbor:"13,keyasint,omitempty"`
	Run          *run     `cbor:"14,keyasint,omitempty"`
	Deepest      int32    `cbor:"17,keyasint,omitempty"`
	Labels       []label  `cbor:"18,keyasint,omitempty"`
	Account      *account `cbor:"19,keyasint,omitempty"`
	Bill         *bill    `cbor:"20,keyasint,omitempty"`
}

type bill struct {
	Start      int64  `cbor:"1,keyasint"`
	End        int64  `cbor:"2,keyasint"`
	Owed       *owed  `cbor:"3,keyasint,omitempty"`
	Recorder   uint32 `cbor:"4,keyasint,omitempty"`
	Response   uint32 `cbor:"5,keyasint,omitempty"`
	Agent      uint32 `cbor:"6,keyasint,omitempty"`
	Fresh      int32  `cbor:"7,keyasint,omitempty"`
	Attributes int32  `cbor:"8,keyasint,omitempty"`
	SameAs     int32  `cbor:"9,keyasint,omitempty"`
	Source     uint8  `cbor:"10,keyasint,omitempty"`
	Truncated  bool   `cbor:"11,keyasint,omitempty"`
}

type owed struct {
	Cost   int64 `cbor:"1,keyasint,omitempty"`
	Input  int64 `cbor:"2,keyasint,omitempty"`
	Output int64 `cbor:"3,keyasint,omitempty"`
	Size   int64 `cbor:"4,keyasint,omitempty"`
}

func (n *node) save(live any) { n.Name = live.(*tracetree.Node).Name() }
func (n *node) load(live any) { live.(*tracetree.Node).SetName(n.Name) }

type run struct {
	Agent    string       `cbor:"1,keyasint,omitempty"`
	Start    int64        `cbor:"2,keyasint,omitempty"`
	Replies  []reply      `cbor:"3,keyasint,omitempty"`
	Calls    []call       `cbor:"4,keyasint,omitempty"`
	Failures []runFailure `cbor:"5,keyasint,omitempty"`
	Brief    *brief       `cbor:"6,keyasint,omitempty"`
}

type reply struct {
	Start         int64  `cbor:"1,keyasint"`
	End           int64  `cbor:"2,keyasint"`
	Node          int32  `cbor:"3,keyasint"`
	Prompt        uint32 `cbor:"4,keyasint,omitempty"`
	AskedForTools bool   `cbor:"5,keyasint,omitempty"`
	Task          uint32 `cbor:"6,keyasint,omitempty"`
}

type runFailure struct {
	Node    int32       `cbor:"1,keyasint"`
	At      int64       `cbor:"2,keyasint"`
	End     int64       `cbor:"3,keyasint"`
	Invalid *validation `cbor:"4,keyasint"`
	Reply   int64       `cbor:"5,keyasint"`
	InInput bool        `cbor:"6,keyasint,omitempty"`
}

type group struct {
	Top       int32      `cbor:"1,keyasint,omitempty"`
	Turn      int32      `cbor:"2,keyasint,omitempty"`
	Key       *key       `cbor:"3,keyasint,omitempty"`
	Tally     tally      `cbor:"5,keyasint"`
	Service   string     `cbor:"6,keyasint,omitempty"`
	Start     int64      `cbor:"7,keyasint,omitempty"`
	Last      int32      `cbor:"8,keyasint,omitempty"`
	End       int64      `cbor:"9,keyasint,omitempty"`
	Limits    *appLimits `cbor:"10,keyasint,omitempty"`
	Home      *key       `cbor:"11,keyasint,omitempty"`
	Given     totals     `cbor:"12,keyasint,omitzero"`
	GivenTurn turnCost   `cbor:"13,keyasint,omitzero"`
	Outer     int32      `cbor:"14,keyasint,omitempty"`
	Accounts  []*account `cbor:"16,keyasint,omitempty"`
}

type tally struct {
	Totals  totals `cbor:"1,keyasint,omitzero"`
	Quotes  int32  `cbor:"2,keyasint,omitempty"`
	Replies int32  `cbor:"3,keyasint,omitempty"`
}

type turnCost struct {
	Span  uint64 `cbor:"1,keyasint,omitempty"`
	Cost  int64  `cbor:"2,keyasint,omitempty"`
	Calls int32  `cbor:"3,keyasint,omitempty"`
}

type receipt struct {
	Session  uint64 `cbor:"1,keyasint"`
	Writer   uint64 `cbor:"2,keyasint,omitempty"`
	Given    totals `cbor:"3,keyasint,omitzero"`
	Forgiven int64  `cbor:"4,keyasint,omitempty"`
	ResetAt  int64  `cbor:"5,keyasint,omitempty"`
	OrderAt  int64  `cbor:"6,keyasint,omitempty"`
}

func saveTrace(live *guard.Trace) *traceRecord {
	head, tree := *live, *live.Tree
	head.Tree, tree.Nodes, tree.Earlier = &tree, nodesOf(live.Tree, 0), nil
	stored := save[*traceRecord](&head)
	for number := range live.Tree.Pages() {
		stored.Pages = append(stored.Pages, number)
	}
	if live.Tree.Earlier != nil {
		stored.Pages = append(stored.Pages, tracetree.EarlierPage)
	}
	return stored
}

func nodesOf(tree *tracetree.Tree, page int) []tracetree.Node {
	return tree.Nodes[page*tracetree.PageNodes : min(len(tree.Nodes), (page+1)*tracetree.PageNodes)]
}

// Pages returns the numbers of the records that a trace has beside this one.
func (r *Record) Pages() []int {
	if r.Trace == nil || len(r.Trace.Pages) == 0 {
		return nil
	}
	return r.Trace.Pages[1:]
}

// SavePage returns one of those records.
func SavePage(tree *tracetree.Tree, number int) *Record {
	if number == tracetree.EarlierPage {
		return &Record{Page: &page{Earlier: tree.Earlier}}
	}
	return &Record{Page: &page{Nodes: save[[]node](nodesOf(tree, number))}}
}

// AddPage takes the next of a trace's pages, which may be nil if it was not found.
func (r *Record) AddPage(next *Record) error {
	if next == nil || next.Page == nil {
		return errors.New("a page of the trace is missing")
	}
	r.Trace.Nodes, r.Trace.Earlier = append(r.Trace.Nodes, next.Page.Nodes...), append(r.Trace.Earlier, next.Page.Earlier...)
	return nil
}

func loadTrace(stored *traceRecord) (*guard.Trace, error) {
	stored.Groups = slices.DeleteFunc(stored.Groups, func(g group) bool { return g.Last == 0 })
	live, paged := load[guard.Trace](stored), len(stored.Pages) > 0
	live.Tree = cmp.Or(live.Tree, &tracetree.Tree{})
	for i := 0; !paged && i < len(live.Tree.Groups); i++ {
		g := &live.Tree.Groups[i]
		if g.Outer = g.Last; g.Home == nil {
			continue
		}
		if at := slices.IndexFunc(live.Receipts, func(r session.Receipt) bool { return r.Session == g.Home.Hash }); at >= 0 {
			live.Receipts[at].Given.Add(g.Given)
		} else {
			live.Receipts = append(live.Receipts, session.Receipt{Session: g.Home.Hash, Given: g.Given})
		}
	}
	return live, live.Tree.Restore(paged)
}
