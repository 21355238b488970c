package tracetree

import (
	"cmp"
	"slices"
)

// EndTurns tells of the turns that have finished or changed. It waits for the end
// of a batch, so that no turn is judged on half of its calls.
func (b *Builder) EndTurns() {
	changed := make([]*Group, 0, 8)
	for i := range b.Groups {
		if g := &b.Groups[i]; g.changed {
			changed = append(changed, g)
			g.changed = false
		}
	}
	slices.SortStableFunc(changed, func(a, b *Group) int { return cmp.Compare(a.End, b.End) })
	for _, g := range changed {
		turn, again := b.turnOf(g), g.ToldTurn.Calls > 0
		if turn == g.ToldTurn {
			continue
		}
		b.withdrawTurn(g)
		g.ToldTurn = turn
		if turn.Calls > 0 {
			run := &b.Nodes[g.Turn]
			ended := b.turnEnds.Add()
			*ended = TurnEnded{TurnCost: turn, Agent: run.Name(), Last: b.spanRef(g.Last), Start: g.Start, End: g.End, Again: again, Refused: run.is(refused)}
			b.Emit(g.Session, ended)
		}
	}
}

func (t *Tree) turnOf(g *Group) TurnCost {
	// An unfinished sub-agent looks like a turn, and a call outside the trace's runs is not one.
	finished := g.Top == 0 || t.quiet || t.Nodes[g.Turn].is(knownTurn)
	if !finished || g.Turn == 0 && t.HasRuns || g.Tally.Replies <= 0 {
		return TurnCost{}
	}
	// Without runs, the first span to arrive stands for the turn.
	return TurnCost{t.Nodes[max(g.Turn, 1)].ID, g.Tally.Cost, g.Tally.Replies}
}

func (b *Builder) withdrawTurn(g *Group) {
	if g.ToldTurn.Calls > 0 {
		b.Emit(g.Session, &TurnWithdrawn{g.ToldTurn})
	}
	g.ToldTurn = TurnCost{}
}

// Waits reports whether some spans have not reached the root, so that Quiet may end their turn.
func (t *Tree) Waits() bool {
	for i := range t.Groups {
		if t.Groups[i].Top != 0 {
			return true
		}
	}
	return false
}

// Quiet tells a tree that no span has come for a while. Unless a run is plainly
// still going, its turns count as finished although the root has not come. Quiet
// reports whether any run is still open.
func (b *Builder) Quiet(t *Tree) (open bool) {
	b.Begin(t, 0)
	busy := false
	for i := 1; i < len(t.Nodes); i++ {
		switch r := t.Nodes[i].run(); {
		case r == nil:
		case t.Nodes[i].is(arrived):
			t.takeRun(Ref(i)) // Most of a tree's memory, and only a very late span would read it.
		default:
			open = true
			last := r.lastReply()
			busy = busy || last != nil && (last.AskedForTools || r.Agent != "" || t.HasRuns)
		}
	}
	t.quiet = !busy
	if t.quiet {
		for i := range t.Groups {
			g := &t.Groups[i]
			g.changed = g.changed || g.Top != 0
			b.time = max(b.time, g.End)
		}
		b.EndTurns()
	}
	return open
}
