package tracetree

import (
	"cmp"
	"slices"

	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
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
	Key                 *Key
	Tally               Tally
	Service             string
	Start, End          int64
	Limits              *genai.Limits
	Accounts            Accounts

	// Home is the session that has been given Given and GivenTurn.
	Home      *Key
	Given     pricing.Totals
	GivenTurn TurnCost
	context   Context
}

func (g *Group) path() *path { return &path{top: g.Top, turn: g.Turn, key: g.Key} }

func (g *Group) isAt(p *path) bool {
	return g.Top == p.top && g.Turn == p.turn && sameSession(g.Key, p.key) && (g.Key == nil || g.Key.Rank == p.key.Rank)
}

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
			above := b.above(g.Top)
			g.Top, g.Turn, g.Key, g.changed = above.top, cmp.Or(above.turn, g.Turn), BestKey(g.Key, above.key), true
			risen, b.reshaped = append(risen, i), true
		}
	}
	for _, span := range spans {
		if span.counts() {
			b.enrol(span)
		}
	}
	if b.relabel(); !b.reshaped && !b.rooted {
		return
	}
	b.nameTurns()
	b.rehome()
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
	if span.group = b.findGroup(p); span.group < 0 {
		span.group, b.Groups, b.reshaped = len(b.Groups), append(b.Groups, Group{}), true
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
			into.Tally.add(&from.Tally)
			into.Given.Add(from.Given)
			into.Limits, into.Accounts, into.changed = into.Limits.Tightest(from.Limits), into.Accounts.Join(from.Accounts), true
			from.Last, merged = 0, true
		}
	}
	if merged {
		b.Groups = slices.Clone(slices.DeleteFunc(b.Groups, func(g Group) bool { return g.Last == 0 }))
	}
	return merged
}

// spend brings the group's session up to date.
func (b *Builder) spend(g *Group) {
	spent := b.spents.Add()
	b.describe(spent, g)
	spent.Totals.Add(g.Tally.Totals)
	if b.ToolsWithSpans == 0 {
		spent.Totals.ToolCalls += int64(g.Tally.Quotes)
	}
	spent.Totals.Subtract(g.Given)
	g.Given.Add(spent.Totals)
	g.changed = true
	b.emit(g.Home, spent)
}

// describe fills in all but the totals.
func (t *Tree) describe(spent *Spent, g *Group) {
	spent.Context, spent.Last.Trace, spent.Last.Span, spent.End, spent.Limits = g.context, t.ID, t.Nodes[g.Last].ID, g.End, g.Limits
	spent.Accounts = g.Accounts
}
