package tracetree

import (
	"slices"
	"time"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/recent"
)

const (
	// handOver is how soon after a reply asks for a tool a run must start to be taken for that tool's.
	handOver = int64(250 * time.Millisecond)
	// clockGrain allows for SDKs that round span times to the millisecond.
	clockGrain = int64(2 * time.Millisecond)
	// maxUnended bounds the unfinished runs that are searched for a descent.
	maxUnended = 2 * detect.LongestDescent
	// shortestDescent is the chain that the lowest max_depth asks for.
	shortestDescent = 3
	// namedRuns is how many of a chain's innermost runs are looked up.
	namedRuns = 16
)

// recordDepth tells how deep parent links show the span in hand to be, and how deep it says it is.
func (b *Builder) recordDepth(span *Span, p *path, session *Key) {
	if span.Kind == genai.Run {
		b.offerDeepest(span.node)
		b.tellOfDepth(span.node, session)
	}
	if span.Depth > 1 {
		agent := span.Agent
		if r := b.Nodes[p.holder()].run(); agent == "" && r != nil && span.Kind != genai.Run {
			agent = r.Agent
		}
		b.Emit(session, &detect.Nested{Agent: agent, Span: b.spanRef(span.node), Time: span.End, Nesting: detect.Nesting{Reported: span.Depth}})
	}
}

// passDepthUp tells of the deepest run beneath n, now that more of its ancestry is known.
func (b *Builder) passDepthUp(n Ref) {
	deepest := b.branch(n).Deepest
	if deepest == 0 {
		return
	}
	b.edit(n).Deepest = 0
	b.offerDeepest(deepest)
	if b.resolve(n).depth > 0 && !b.Nodes[n].is(refused) {
		b.tellOfDepth(deepest, b.sessionOf(deepest))
	}
}

// offerDeepest lets the ancestor that run n waits on remember it, if it is the deepest there.
func (t *Tree) offerDeepest(n Ref) {
	// Of two equally deep, the one whose outermost run cannot merge with a client span will end up deeper.
	score := func(p path) int32 {
		if t.servesRemoteCall(p.last) {
			return 2 * p.depth
		}
		return 2*p.depth + 1
	}
	p := t.resolve(n)
	if p.top != 0 && (t.branch(p.top).Deepest == 0 || score(p) > score(t.resolve(t.Nodes[p.top].Deepest))) {
		t.edit(p.top).Deepest = n
	}
}

func (b *Builder) tellOfDepth(n Ref, session *Key) {
	nesting := detect.Nesting{Depth: int(b.resolve(n).depth)}
	if nesting.Depth <= 1 {
		return
	}
	for at, last := n, int32(0); at != 0 && len(nesting.Runs) < namedRuns; at = b.above(b.Nodes[at].Parent).run {
		if depth := b.resolve(at).depth; depth != last {
			nesting.Runs, last = append(nesting.Runs, detect.Step{Agent: b.Nodes[at].Name(), Span: b.spanRef(at)}), depth
		}
	}
	slices.Reverse(nesting.Runs)
	b.Emit(session, &detect.Nested{Agent: b.Nodes[n].Name(), Span: b.spanRef(n), Nesting: nesting})
}

func (t *Tree) noteUnended(holder Ref) {
	t.Unended = slices.DeleteFunc(t.Unended, func(n Ref) bool { return t.Nodes[n].is(arrived) })
	t.Unended = recent.Insert(t.Unended, len(t.Unended), &holder, maxUnended)
}

// tellOfDescent looks for a runaway that is still on its way down. All that
// shows of it is model calls under parents that have not ended.
func (b *Builder) tellOfDescent(span *Span, holder Ref) {
	if len(b.Unended) < shortestDescent || b.Nodes[holder].is(arrived) || holder == 0 {
		return
	}
	chain := make([]detect.Step, 0, len(b.Unended))
	var outermost Ref
	for r := b.Nodes[holder].Run; r != nil && len(chain) < maxUnended; {
		caller, handed := b.caller(r)
		outermost = r.lastReply().Node
		chain = append(chain, detect.Step{Agent: r.Agent, Span: b.spanRef(outermost), Handed: handed})
		r = caller
	}
	slices.Reverse(chain)
	if len(chain) >= shortestDescent {
		b.Emit(b.sessionOf(outermost), &detect.Nested{Agent: span.Agent, Span: b.spanRef(span.node), Time: span.End, Nesting: detect.Nesting{Descent: chain, Unended: len(b.Unended)}})
	}
}

// caller returns the unfinished run that last asked for a tool just before callee started, and still waits for it.
// It prefers one that handed callee its prompt.
func (t *Tree) caller(callee *Run) (best *Run, handed bool) {
	for _, n := range t.Unended {
		r := t.Nodes[n].run()
		if t.Nodes[n].is(arrived) || r == nil || r == callee {
			continue
		}
		last := r.lastReply()
		gap := callee.Start - last.End
		returned := len(r.Calls) > 0 && r.Calls[len(r.Calls)-1].Reply == last.Start
		if !last.AskedForTools || returned || gap < -clockGrain || gap > handOver || last.Start >= callee.Start {
			continue
		}
		if hands := callee.handedBy(r); best == nil || hands && !handed || hands == handed && last.End > best.lastReply().End {
			best, handed = r, hands
		}
	}
	return best, handed
}
