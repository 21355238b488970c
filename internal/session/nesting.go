package session

import (
	"slices"
	"time"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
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

// settleDepth judges the deepest run beneath n, now that more of its ancestry is known.
func (t *Trace) settleDepth(n ref, l Ledger) {
	deepest := t.Nodes[n].Deepest
	if deepest == 0 {
		return
	}
	t.Nodes[n].Deepest = 0
	t.offerDeepest(deepest)
	if t.resolve(n).depth > 0 && t.Nodes[n].Flags&refused == 0 && t.resolve(deepest).depth > 1 {
		s := l.Lock(t.homeOf(deepest))
		t.judgeDepth(deepest, s, l)
		l.Unlock(s)
	}
}

// offerDeepest lets the ancestor that run n waits on remember it, if it is the deepest there.
func (t *Trace) offerDeepest(n ref) {
	// Of two equally deep, the one whose outermost run cannot merge with a client span will end up deeper.
	score := func(p path) int32 {
		if t.servesRemoteCall(p.last) {
			return 2 * p.depth
		}
		return 2*p.depth + 1
	}
	p := t.resolve(n)
	if top := &t.Nodes[p.top]; top.Deepest == 0 || score(p) > score(t.resolve(top.Deepest)) {
		top.Deepest = n
	}
}

func (t *Trace) judgeDepth(n ref, s *Session, l Ledger) {
	runs := l.Scratch().steps[:0]
	for at, last := n, int32(0); at != 0 && len(runs) < namedRuns; at = t.resolve(t.Nodes[at].Parent).run {
		if depth := t.resolve(at).depth; depth != last {
			runs, last = append(runs, detect.Step{Agent: t.Nodes[at].Name, Span: t.spanRef(at)}), depth
		}
	}
	slices.Reverse(runs)
	judge(l, s, detect.Evidence{
		News: detect.NewNesting, Span: t.spanRef(n), Time: s.Own.LastEnd, Agent: t.Nodes[n].Name,
		Nesting: detect.Nesting{Depth: int(t.resolve(n).depth), Runs: runs},
	})
}

func (t *Trace) noteUnended(holder ref) {
	t.Unended = slices.DeleteFunc(t.Unended, func(n ref) bool { return t.Nodes[n].Flags&arrived != 0 })
	t.Unended = refArrays.insertInWindow(t.Unended, len(t.Unended), &holder, maxUnended)
}

// judgeDescent looks for a runaway that is still on its way down. All that
// shows of it is model calls under parents that have not ended.
func (t *Trace) judgeDescent(span *Span, holder ref, l Ledger) {
	if len(t.Unended) < shortestDescent || t.Nodes[holder].Flags&arrived != 0 || holder == 0 {
		return
	}
	chain, outermost := l.Scratch().steps[:0], ref(0)
	for r := t.Nodes[holder].Run; r != nil && len(chain) < maxUnended; r = t.caller(r) {
		outermost = r.lastReply().Node
		chain = append(chain, detect.Step{Agent: r.Agent, Span: t.spanRef(outermost)})
	}
	if len(chain) < shortestDescent {
		return
	}
	slices.Reverse(chain)
	s := l.Lock(t.homeOf(outermost))
	defer l.Unlock(s)
	judge(l, s, detect.Evidence{
		News: detect.NewNesting, Span: t.spanRef(span.node), Time: span.End, Agent: span.Agent, Nesting: detect.Nesting{Descent: chain},
	})
}

// caller returns the unfinished run that last asked for a tool just before callee started, and still waits for it.
func (t *Trace) caller(callee *run) (best *run) {
	for _, n := range t.Unended {
		r := t.Nodes[n].Run
		if t.Nodes[n].Flags&arrived != 0 || r == nil || r == callee {
			continue
		}
		last := r.lastReply()
		gap := callee.Start - last.End
		returned := len(r.Calls) > 0 && r.Calls[len(r.Calls)-1].Reply == last.Start
		if last.AskedForTools && !returned && gap >= -clockGrain && gap <= handOver && last.Start < callee.Start &&
			(best == nil || last.End > best.lastReply().End) {
			best = r
		}
	}
	return best
}

// reportedDepth is the evidence of a span that says how deep it is.
func (t *Trace) reportedDepth(span *Span) detect.Evidence {
	agent := span.Agent
	if r := t.Nodes[t.resolve(span.node).holder()].Run; agent == "" && r != nil && span.Kind != genai.Run {
		agent = r.Agent
	}
	return detect.Evidence{
		News: detect.NewNesting, Span: t.spanRef(span.node), Time: span.End, Agent: agent, Nesting: detect.Nesting{Reported: span.Depth},
	}
}
