package tracetree

import (
	"slices"

	"github.com/otel-runguard/runguard/internal/compact"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
)

// Packable is false for a tree that still has a run, or would be slow to unpack.
func (t *Tree) Packable() bool {
	hasRun := func(n Node) bool { return n.run() != nil }
	return t.Pages() == 1 && len(t.Earlier) <= PageNodes && t.details == nil && len(t.Asked) == 0 && !slices.ContainsFunc(t.Nodes, hasRun)
}

// DropRuns forgets what the runs have done lately, and the details. What is left can still place a span.
func (t *Tree) DropRuns() {
	for i := range t.Nodes {
		if t.Nodes[i].run() != nil {
			t.takeRun(Ref(i))
		}
	}
	t.Asked, t.Unended, t.details = nil, nil, nil
}

// Pack writes a Packable tree, and returns what Unpack needs beside the bytes.
func (t *Tree) Pack(c *compact.Codec) []*Origin {
	packer{c}.tree(t)
	return t.origins
}

// Unpack returns a copy of the tree that was packed. The origins may be left out.
func Unpack(c *compact.Codec, id detect.TraceID, origins []*Origin) *Tree {
	t := &Tree{ID: id, origins: slices.Clip(origins)}
	packer{c}.tree(t)
	for i := 0; origins == nil && i < len(t.Nodes); i++ {
		t.Nodes[i].origin = 0
	}
	t.rebuild()
	return t
}

// packer lists the fields that rebuild cannot work out. Those that are mostly zero stand together.
type packer struct{ *compact.Codec }

func (p packer) tree(t *Tree) {
	compact.List(p.Codec, &t.Nodes, p.node)
	compact.List(p.Codec, &t.Groups, p.group)
	compact.List(p.Codec, &t.Earlier, func(id *uint64) { compact.Numbers(p.Codec, id) })
	PackKeys(p.Codec, &t.Fallback, &t.RootKey)
	PackLabels(p.Codec, &t.RootLabels)
	p.Texts(&t.Scope)
	p.Flags(&t.Rooted, &t.HasRuns, &t.Hooked, &t.quiet)
	p.Times(&t.LastReply)
	compact.Numbers(p.Codec, &t.ToolsWithSpans)
	compact.Numbers(p.Codec, &t.ExtraBytes)
}

func (p packer) node(n *Node) {
	name := n.Name()
	p.Texts(&name)
	if p.Reading() {
		n.SetName(name)
	}
	compact.Numbers(p.Codec, &n.ID)
	compact.Numbers(p.Codec, &n.Parent)
	p.Times(&n.Start, &n.End)
	compact.Numbers(p.Codec, &n.Kind)
	compact.Numbers(p.Codec, &n.Flags)
	compact.Numbers(p.Codec, &n.origin)
	PackKeys(p.Codec, &n.Key)
	compact.Numbers(p.Codec, &n.Offers, &n.Counted, &n.Below)
	compact.Numbers(p.Codec, &n.Quotes)
	compact.Numbers(p.Codec, &n.SameAs)
	PackLabels(p.Codec, &n.Labels)
	compact.Pointer(p.Codec, &n.Branch, func(b *Branch) { compact.Numbers(p.Codec, &b.Deepest) })
}

func (p packer) group(g *Group) {
	PackKeys(p.Codec, &g.Key, &g.Session)
	p.Texts(&g.Service)
	p.Times(&g.End, &g.Start)
	compact.Numbers(p.Codec, &g.ToldTurn.Span)
	compact.Numbers(p.Codec, &g.Tally.Cost, &g.ToldTurn.Cost)
	compact.Numbers(p.Codec, &g.ToldTurn.Calls, &g.Tally.Calls, &g.Tally.Replies, &g.Tally.Tools, &g.Turn, &g.Outer, &g.Last, &g.Top, &g.Tally.Quotes)
	p.Flags(&g.changed, &g.Job)
	compact.Pointer(p.Codec, &g.Limits, p.limits)
}

// PackKeys writes keys that may be nil, or reads them.
func PackKeys(c *compact.Codec, keys ...**Key) {
	for _, key := range keys {
		compact.Pointer(c, key, func(k *Key) {
			c.Texts(&k.ID, &k.Scope)
			c.Flags(&k.Chosen)
			compact.Numbers(c, &k.Rank)
			if c.Reading() {
				k.Hash = HashKey(k.Scope, k.ID)
			}
		})
	}
}

// PackLabels is PackKeys for labels.
func PackLabels(c *compact.Codec, all ...**Labels) {
	for _, labels := range all {
		compact.Pointer(c, labels, func(l *Labels) {
			compact.List(c, l, func(label *Label) { c.Texts(&label.Name, &label.Value) })
		})
	}
}

func (p packer) limits(l *genai.Limits) {
	p.Float(&l.CostDriftRatio)
	compact.Numbers(p.Codec, &l.Budget)
	compact.Numbers(p.Codec, &l.ValidationFailures, &l.ToolRepeats, &l.MaxDepth)
}
