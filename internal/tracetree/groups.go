package tracetree

import (
	"cmp"
	"slices"

	"github.com/otel-runguard/runguard/internal/genai"
)

// Group is the spans of a trace that wait on the same ancestor and have the same
// session key and turn so far. Whatever arrives later applies to them alike, so
// they move between sessions as one.
type Group struct {
	Top, Turn Ref
	// Outer is the span nearest to the root, and Service sent it. Last ended last, at End.
	Outer, Last Ref
	// changed is set from a change until the turn has been looked at.
	changed, newContext bool
	// Job is set when the spans keep their key and turn, whatever is above them.
	Job        bool
	Key        *Key
	Tally      Tally
	Service    string
	Start, End int64
	Limits     *genai.Limits

	// Session has the group's spans, and has been told of ToldTurn.
	Session  *Key
	ToldTurn TurnCost
	context  Context
}

func (g *Group) path() *path { return &path{top: g.Top, turn: g.Turn, key: g.Key, job: g.Job} }

func (g *Group) isAt(p *path) bool {
	return g.Top == p.top && g.Turn == p.turn && g.Job == p.job && sameKey(g.Key, p.key)
}

func sameKey(a, b *Key) bool { return a == b || SameSession(a, b) && a.Rank == b.Rank }

// findGroup returns the first group at the end of the path, or -1.
func (t *Tree) findGroup(p *path) int {
	for i := range t.Groups {
		if t.Groups[i].isAt(p) {
			return i
		}
	}
	return -1
}

// regroup gives the groups the ancestors that have arrived and the new spans, and
// moves each to the best session that is now known.
func (b *Builder) regroup(spans []*Span) {
	var risen []int
	for i := range b.Groups {
		if g := &b.Groups[i]; b.Nodes[g.Top].is(arrived) {
			p := b.resolve(g.Last)
			g.Top, g.Turn, g.Key, g.Job = p.top, p.turn, p.key, p.job
			g.changed, b.reshaped = true, true
			risen = append(risen, i)
		}
	}
	for _, span := range spans {
		if span.counts() {
			b.enrol(span)
		}
	}
	if !b.reshaped && !b.rooted {
		return
	}
	b.nameTurns()
	b.moveGroups()
	if b.mergeGroups(risen) {
		for _, span := range spans {
			span.group = b.findGroup(&span.path)
		}
	}
}

// enrol adds a span to its group, but for its figures.
func (b *Builder) enrol(span *Span) {
	span.path = b.resolve(span.node)
	p := &span.path
	span.group = b.findGroup(p)
	if span.group < 0 {
		span.group, b.reshaped = len(b.Groups), true
		b.Groups = append(b.Groups, Group{Job: p.job})
		g := &b.Groups[span.group]
		g.Top, g.Turn, g.Key, g.Last, g.End = p.top, p.turn, p.key, span.node, span.Start
		g.Outer, g.Service, g.Start = span.node, span.Origin.Service, span.Start
	} else if b.widen(&b.Groups[span.group], outermost{p.top, span.node, span.Start, &span.Origin.Service}) {
		b.reshaped = true
	}
}

// outermost is the span of a group that is nearest to the root, with the group's top and start.
type outermost struct {
	top, node Ref
	start     int64
	service   *string
}

func (g *Group) outermost() outermost { return outermost{g.Top, g.Outer, g.Start, &g.Service} }

// widen takes in another group's start and outermost span, and reports whether that changed g's.
func (t *Tree) widen(g *Group, o outermost) bool {
	outer, earlier := t.outside(o, g.outermost()), o.start < g.Start
	if outer {
		g.Outer, g.Service = o.node, *o.service
	}
	g.Start = min(g.Start, o.start)
	return outer || earlier
}

// outside reports whether a is nearer to the root than b. Clocks decide only where parent links cannot.
func (t *Tree) outside(a, b outermost) bool {
	byLinks := cmp.Compare(min(a.top, 1), min(b.top, 1))
	if a.top == b.top && t.Nodes[a.node].Parent != t.Nodes[b.node].Parent {
		byLinks = cmp.Compare(t.resolve(a.node).level, t.resolve(b.node).level)
	}
	if byLinks != 0 {
		return byLinks < 0
	}
	return a.start < b.start || a.start == b.start && *a.service < *b.service
}

// mergeGroups joins the groups that have risen to the same place as another, and reports whether any did.
func (b *Builder) mergeGroups(risen []int) (merged bool) {
	for _, i := range risen {
		for j := range b.Groups {
			from, into := &b.Groups[max(i, j)], &b.Groups[min(i, j)]
			if j == i || from.Last == 0 || into.Last == 0 || !into.isAt(from.path()) {
				continue
			}
			b.withdrawTurn(from)
			b.widen(into, from.outermost())
			if from.End >= into.End {
				into.Last, into.End = from.Last, from.End
			}
			into.Tally.add(from.Tally)
			into.Limits = into.Limits.Tightest(from.Limits)
			into.changed = true
			from.Last, merged = 0, true
		}
	}
	if merged {
		b.Groups = slices.Clone(slices.DeleteFunc(b.Groups, func(g Group) bool { return g.Last == 0 }))
	}
	return merged
}

func (b *Builder) addTally(g *Group, change Tally) {
	g.Tally.add(change)
	g.changed = true
	b.tellOfGroup(g, b.toolCalls(change))
}

// tellOfGroup brings the group's session up to date.
func (b *Builder) tellOfGroup(g *Group, toolCalls int64) {
	seen := b.seens.Add()
	b.describe(seen, g, toolCalls)
	b.Emit(g.Session, seen)
}

func (t *Tree) describe(seen *Seen, g *Group, toolCalls int64) {
	seen.Context, seen.Limits, seen.ToolCalls = g.context, g.Limits, toolCalls
	seen.Last, seen.End = t.spanRef(g.Last), g.End
}

// groupOf returns nil for a node that is in none.
func (t *Tree) groupOf(n Ref) *Group {
	if i := t.findGroup(new(t.resolve(n))); i >= 0 {
		return &t.Groups[i]
	}
	return nil
}
