package tracetree

import (
	"slices"

	"github.com/otel-runguard/runguard/internal/compact"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// Packable is false for a tree that still has a run, or would be slow to unpack.
func (t *Tree) Packable() bool {
	hasRun := func(n Node) bool { return n.run() != nil }
	return t.Pages() == 1 && t.Earlier == nil && t.details == nil && len(t.Asked) == 0 && !slices.ContainsFunc(t.Nodes, hasRun)
}

// Pack writes a Packable tree, and returns what Unpack needs beside the bytes.
func (t *Tree) Pack(c *compact.Codec) []*Origin {
	packer{c}.tree(t)
	return t.origins
}

// Unpack returns a copy of the tree that was packed.
func Unpack(c *compact.Codec, id detect.TraceID, origins []*Origin) *Tree {
	t := &Tree{ID: id, origins: slices.Clip(origins)}
	packer{c}.tree(t)
	t.rebuild()
	return t
}

// packer lists the fields that rebuild cannot work out. Those that are mostly zero stand together.
type packer struct{ *compact.Codec }

func (p packer) tree(t *Tree) {
	compact.List(p.Codec, &t.Nodes, p.node)
	compact.List(p.Codec, &t.Groups, p.group)
	compact.Pointer(p.Codec, &t.Fallback, p.key)
	compact.Pointer(p.Codec, &t.Credit, func(credit *pricing.Totals) { credit.Pack(p.Codec) })
	p.Texts(&t.Scope)
	p.Flags(&t.Hooked, &t.HasRuns, &t.quiet)
	p.Times(&t.LastReply)
	compact.Numbers(p.Codec, &t.ToolsWithSpans)
	compact.Numbers(p.Codec, &t.ExtraBytes)
	compact.Numbers(p.Codec, &t.Root)
}

func (p packer) node(n *Node) {
	name := n.Name()
	if p.Texts(&name); p.Reading() {
		n.SetName(name)
	}
	compact.Numbers(p.Codec, &n.ID)
	compact.Numbers(p.Codec, &n.Parent)
	compact.Numbers(p.Codec, &n.Kind)
	compact.Numbers(p.Codec, &n.Flags)
	compact.Numbers(p.Codec, &n.origin)
	compact.Pointer(p.Codec, &n.Key, p.key)
	compact.Numbers(p.Codec, &n.Offers, &n.Counted, &n.Below)
	compact.Numbers(p.Codec, &n.Quotes)
	compact.Pointer(p.Codec, &n.Labels, p.labels)
	compact.Pointer(p.Codec, &n.Account, p.account)
	compact.Pointer(p.Codec, &n.Branch, func(b *Branch) { compact.Numbers(p.Codec, &b.Deepest) })
	compact.Numbers(p.Codec, &n.Cost)
	compact.Numbers(p.Codec, &n.InputTokens, &n.OutputTokens)
	compact.Pointer(p.Codec, &n.Bill, p.bill)
}

func (p packer) bill(b *Bill) {
	p.Times(&b.Start, &b.End)
	compact.Numbers(p.Codec, &b.Source)
	compact.Numbers(p.Codec, &b.Recorder, &b.Agent, &b.Response)
	compact.Numbers(p.Codec, &b.Fresh, &b.Attributes, &b.SameAs)
	p.Flags(&b.Truncated)
	compact.Pointer(p.Codec, &b.Owed, func(o *Owed) {
		compact.Numbers(p.Codec, &o.Cost)
		compact.Numbers(p.Codec, &o.Input, &o.Output, &o.Size)
	})
}

func (p packer) group(g *Group) {
	compact.Pointer(p.Codec, &g.Key, p.key)
	compact.Pointer(p.Codec, &g.Home, p.key)
	p.Texts(&g.Service)
	p.Times(&g.End, &g.Start)
	g.Tally.Totals.Pack(p.Codec)
	g.Given.Pack(p.Codec)
	compact.Numbers(p.Codec, &g.GivenTurn.Span)
	compact.Numbers(p.Codec, &g.GivenTurn.Cost)
	compact.Numbers(p.Codec, &g.GivenTurn.Calls, &g.Tally.Replies, &g.Turn, &g.Outer, &g.Last, &g.Top, &g.Tally.Quotes)
	p.Flags(&g.changed)
	compact.Pointer(p.Codec, &g.Limits, p.limits)
	compact.List(p.Codec, &g.Accounts, func(a **Account) { compact.Pointer(p.Codec, a, p.account) })
}

func (p packer) key(k *Key) {
	p.Texts(&k.ID, &k.Scope)
	if compact.Numbers(p.Codec, &k.Rank); p.Reading() {
		k.Hash = HashKey(k.Scope, k.ID)
	}
}

func (p packer) labels(l *Labels) {
	compact.List(p.Codec, l, func(label *Label) { p.Texts(&label.Name, &label.Value) })
}

func (p packer) account(a *Account) {
	p.Texts(&a.Service)
	p.Times(&a.End)
	for _, labels := range [...]**Labels{&a.Labels, &a.Root, &a.Resource} {
		compact.Pointer(p.Codec, labels, p.labels)
	}
}

func (p packer) limits(l *genai.Limits) {
	p.Float(&l.CostDriftRatio)
	compact.Numbers(p.Codec, &l.Budget)
	compact.Numbers(p.Codec, &l.ValidationFailures, &l.ToolRepeats, &l.MaxDepth)
}
