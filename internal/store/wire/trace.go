package wire

import (
	"cmp"
	"slices"

	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/traces"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// traceRecord has the first page of nodes and of rows, and lists in Pages all that there are. Keys 4 here,
// 16 in node and 15 in group are no longer written, and neither are the embedded structs' whose names start with old.
type traceRecord struct {
	ID             [16]byte    `cbor:"1,keyasint"`
	Nodes          []node      `cbor:"2,keyasint"`
	Groups         []group     `cbor:"3,keyasint"`
	Fallback       *key        `cbor:"5,keyasint,omitempty"`
	Scope          string      `cbor:"6,keyasint,omitempty"`
	Unended        []int32     `cbor:"7,keyasint,omitempty"`
	LastReply      int64       `cbor:"8,keyasint,omitempty"`
	ToolsWithSpans uint64      `cbor:"9,keyasint,omitempty"`
	HasRuns        bool        `cbor:"10,keyasint,omitempty"`
	Gated          bool        `cbor:"11,keyasint,omitempty"`
	Earlier        []uint64    `cbor:"12,keyasint,omitempty"`
	ExtraBytes     int         `cbor:"14,keyasint,omitempty"`
	Pages          []int       `cbor:"16,keyasint,omitempty"`
	Asked          []askedCall `cbor:"18,keyasint,omitempty"`
	Book           *book       `cbor:"19,keyasint,omitempty"`
	Began          int64       `cbor:"20,keyasint,omitempty"`
	Closed         bool        `cbor:"21,keyasint,omitempty"`
	Rooted         bool        `cbor:"22,keyasint,omitempty"`
	RootKey        *key        `cbor:"23,keyasint,omitempty"`
	RootLabels     []label     `cbor:"24,keyasint,omitempty"`
	oldTrace
}

func saveTrace(live *traces.Trace) *traceRecord {
	t := live.Tree
	stored := &traceRecord{
		ID: t.ID, Nodes: each(pageOf(t.Nodes, 0, tracetree.PageNodes), saveNode), Groups: each(t.Groups, saveGroup),
		Fallback: (*key)(t.Fallback), Scope: t.Scope, Unended: t.Unended, LastReply: t.LastReply, ToolsWithSpans: t.ToolsWithSpans,
		HasRuns: t.HasRuns, ExtraBytes: t.ExtraBytes, Asked: each(t.Asked, saveAsked),
		Rooted: t.Rooted, RootKey: (*key)(t.RootKey), RootLabels: saveLabels(t.RootLabels),
		Gated: live.Gated, Began: live.Began, Closed: live.Closed, Book: saveBook(live.Book), Pages: pagesOf(live),
	}
	if !slices.Contains(stored.Pages, tracetree.EarlierPage) {
		stored.Earlier = t.Earlier
	}
	return stored
}

func loadTree(r *traceRecord) *tracetree.Tree {
	return &tracetree.Tree{
		ID: r.ID, Nodes: each(r.Nodes, loadNode), Groups: each(r.Groups, loadGroup),
		Fallback: (*tracetree.Key)(r.Fallback), Scope: r.Scope, Unended: r.Unended, LastReply: r.LastReply, ToolsWithSpans: r.ToolsWithSpans,
		HasRuns: r.HasRuns, Earlier: r.Earlier, ExtraBytes: r.ExtraBytes, Asked: each(r.Asked, loadAsked),
		Rooted: r.Rooted, RootKey: (*tracetree.Key)(r.RootKey), RootLabels: loadLabels(r.RootLabels),
	}
}

func loadTrace(r *traceRecord) (*traces.Trace, error) {
	if r.Book == nil {
		return migrateTrace(r)
	}
	live := &traces.Trace{Tree: loadTree(r), Book: loadBook(r.Book), Gated: r.Gated, Began: r.Began, Closed: r.Closed}
	if err := live.Tree.Restore(); err != nil {
		return nil, err
	}
	live.Tree.Saved()
	live.Book.Saved()
	return live, live.Book.Restore(live.Tree)
}

type node struct {
	ID      uint64  `cbor:"1,keyasint"`
	Parent  int32   `cbor:"2,keyasint,omitempty"`
	Kind    uint8   `cbor:"3,keyasint,omitempty"`
	Flags   uint8   `cbor:"4,keyasint,omitempty"`
	Offers  uint8   `cbor:"5,keyasint,omitempty"`
	Below   uint8   `cbor:"6,keyasint,omitempty"`
	Counted uint8   `cbor:"7,keyasint,omitempty"`
	Quotes  uint8   `cbor:"8,keyasint,omitempty"`
	Name    string  `cbor:"9,keyasint,omitempty"`
	Key     *key    `cbor:"10,keyasint,omitempty"`
	Run     *run    `cbor:"14,keyasint,omitempty"`
	Deepest int32   `cbor:"17,keyasint,omitempty"`
	Labels  []label `cbor:"18,keyasint,omitempty"`
	Start   int64   `cbor:"21,keyasint,omitempty"`
	End     int64   `cbor:"22,keyasint,omitempty"`
	SameAs  int32   `cbor:"23,keyasint,omitempty"`
	oldNode
}

func saveNode(v *tracetree.Node) node {
	stored := node{
		ID: v.ID, Parent: v.Parent, Kind: uint8(v.Kind), Flags: uint8(v.Flags), Offers: uint8(v.Offers), Below: uint8(v.Below),
		Counted: uint8(v.Counted), Quotes: v.Quotes, Name: v.Name(), Key: (*key)(v.Key), Labels: saveLabels(v.Labels),
		Start: v.Start, End: v.End, SameAs: v.SameAs,
	}
	if v.Branch != nil {
		stored.Run, stored.Deepest = optional(v.Run, saveRun), v.Deepest
	}
	return stored
}

func loadNode(v *node) tracetree.Node {
	live := tracetree.Node{
		ID: v.ID, Parent: v.Parent, Kind: genai.Kind(v.Kind), Flags: tracetree.Flags(v.Flags), Offers: tracetree.Counts(v.Offers),
		Below: tracetree.Counts(v.Below), Counted: tracetree.Counts(v.Counted), Quotes: v.Quotes, Key: (*tracetree.Key)(v.Key),
		Labels: loadLabels(v.Labels), Start: v.Start, End: v.End, SameAs: v.SameAs,
	}
	live.SetName(v.Name)
	if v.Run != nil || v.Deepest != 0 {
		live.Branch = &tracetree.Branch{Run: optional(v.Run, loadRun), Deepest: v.Deepest}
	}
	return live
}

type run struct {
	Agent    string       `cbor:"1,keyasint,omitempty"`
	Start    int64        `cbor:"2,keyasint,omitempty"`
	Replies  []reply      `cbor:"3,keyasint,omitempty"`
	Calls    []call       `cbor:"4,keyasint,omitempty"`
	Failures []runFailure `cbor:"5,keyasint,omitempty"`
	Brief    *brief       `cbor:"6,keyasint,omitempty"`
}

func saveRun(v *tracetree.Run) run {
	return run{
		Agent: v.Agent, Start: v.Start, Replies: each(v.Replies, saveRunReply), Calls: each(v.Calls, saveCall),
		Failures: each(v.Failures, saveRunFailure),
		Brief:    (*brief)(v.Brief),
	}
}

func loadRun(v *run) tracetree.Run {
	return tracetree.Run{
		Agent: v.Agent, Start: v.Start, Replies: each(v.Replies, loadRunReply), Calls: each(v.Calls, loadCall),
		Failures: each(v.Failures, loadRunFailure),
		Brief:    (*tracetree.Brief)(v.Brief),
	}
}

type reply struct {
	Start         int64  `cbor:"1,keyasint"`
	End           int64  `cbor:"2,keyasint"`
	Node          int32  `cbor:"3,keyasint"`
	Prompt        uint32 `cbor:"4,keyasint,omitempty"`
	AskedForTools bool   `cbor:"5,keyasint,omitempty"`
	Task          uint32 `cbor:"6,keyasint,omitempty"`
}

func saveRunReply(v *tracetree.Reply) reply {
	return reply{Start: v.Start, End: v.End, Node: v.Node, Prompt: v.Prompt, AskedForTools: v.AskedForTools, Task: uint32(v.Task)}
}

func loadRunReply(v *reply) tracetree.Reply {
	return tracetree.Reply{Start: v.Start, End: v.End, Node: v.Node, Prompt: v.Prompt, AskedForTools: v.AskedForTools, Task: genai.Mark(v.Task)}
}

type runFailure struct {
	Node    int32       `cbor:"1,keyasint"`
	At      int64       `cbor:"2,keyasint"`
	End     int64       `cbor:"3,keyasint"`
	Invalid *validation `cbor:"4,keyasint"`
	Reply   int64       `cbor:"5,keyasint"`
	InInput bool        `cbor:"6,keyasint,omitempty"`
}

func saveRunFailure(v *tracetree.Failure) runFailure {
	return runFailure{Node: v.Node, At: v.At, End: v.End, Invalid: (*validation)(v.Invalid), Reply: v.Reply, InInput: v.InInput}
}

func loadRunFailure(v *runFailure) tracetree.Failure {
	return tracetree.Failure{Node: v.Node, At: v.At, End: v.End, Invalid: (*genai.Validation)(v.Invalid), Reply: v.Reply, InInput: v.InInput}
}

type askedCall struct {
	Name      string `cbor:"1,keyasint"`
	ID        uint64 `cbor:"2,keyasint"`
	Arguments uint64 `cbor:"3,keyasint,omitempty"`
	Wording   uint32 `cbor:"4,keyasint,omitempty"`
}

type brief struct {
	Given  genai.Sketch `cbor:"1,keyasint"`
	Passed genai.Sketch `cbor:"2,keyasint"`
}

func saveAsked(v *genai.Tool) askedCall {
	return askedCall{Name: v.Name, ID: uint64(v.ID), Arguments: uint64(v.Arguments), Wording: uint32(v.Wording)}
}

func loadAsked(v *askedCall) genai.Tool {
	return genai.Tool{Name: v.Name, ID: genai.Digest(v.ID), Arguments: genai.Digest(v.Arguments), Wording: genai.Mark(v.Wording)}
}

type group struct {
	Top      int32      `cbor:"1,keyasint,omitempty"`
	Turn     int32      `cbor:"2,keyasint,omitempty"`
	Key      *key       `cbor:"3,keyasint,omitempty"`
	Service  string     `cbor:"6,keyasint,omitempty"`
	Start    int64      `cbor:"7,keyasint,omitempty"`
	Last     int32      `cbor:"8,keyasint,omitempty"`
	End      int64      `cbor:"9,keyasint,omitempty"`
	Limits   *appLimits `cbor:"10,keyasint,omitempty"`
	Session  *key       `cbor:"11,keyasint,omitempty"`
	ToldTurn turnCost   `cbor:"13,keyasint,omitzero"`
	Outer    int32      `cbor:"14,keyasint,omitempty"`
	Tally    tally      `cbor:"17,keyasint,omitzero"`
	Job      bool       `cbor:"18,keyasint,omitempty"`
	oldGroup
}

func saveGroup(v *tracetree.Group) group {
	return group{
		Top: v.Top, Turn: v.Turn, Key: (*key)(v.Key), Service: v.Service, Start: v.Start, Last: v.Last, End: v.End, Outer: v.Outer,
		Limits: optional(v.Limits, saveLimits), Session: (*key)(v.Session), ToldTurn: turnCost(v.ToldTurn), Tally: tally(v.Tally), Job: v.Job,
	}
}

func loadGroup(v *group) tracetree.Group {
	return tracetree.Group{
		Top: v.Top, Turn: v.Turn, Key: (*tracetree.Key)(v.Key), Service: v.Service, Start: v.Start, Last: v.Last, End: v.End,
		Outer: cmp.Or(v.Outer, v.Last), Limits: optional(v.Limits, loadLimits), Session: (*tracetree.Key)(v.Session),
		ToldTurn: tracetree.TurnCost(v.ToldTurn), Tally: tracetree.Tally(v.Tally), Job: v.Job,
	}
}

type tally struct {
	Cost    pricing.Nanos `cbor:"1,keyasint,omitempty"`
	Calls   int32         `cbor:"2,keyasint,omitempty"`
	Replies int32         `cbor:"3,keyasint,omitempty"`
	Tools   int32         `cbor:"4,keyasint,omitempty"`
	Quotes  int32         `cbor:"5,keyasint,omitempty"`
}

type turnCost struct {
	Span  uint64        `cbor:"1,keyasint,omitempty"`
	Cost  pricing.Nanos `cbor:"2,keyasint,omitempty"`
	Calls int32         `cbor:"3,keyasint,omitempty"`
}
