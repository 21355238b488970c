package session

import (
	"cmp"
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
)

// settle passes what waited on the spans just linked up to their ancestors, and
// moves it to better sessions.
func (t *Trace) settle(l Ledger) {
	w := t.work()
	if len(w.awaited) > 0 {
		t.linkAwaited(l)
	}
	if len(w.adopted)+len(w.recount) == 0 {
		return
	}
	t.settleShares(l)
	for _, n := range w.adopted {
		t.settleRun(n, l)
		t.settleDepth(n, l)
	}
	for _, n := range w.recount {
		change := t.Nodes[n].recount()
		t.Credit.Add(Totals{}.minus(change.Totals))
		p := t.resolve(n)
		if i := t.findShare(keyOfShare(p.top, p.turn, p.key)); i != 0 {
			t.Shares[i].Tally.add(change)
			l.Unlock(t.post(i, l))
		}
	}
	w.adopted, w.recount = w.adopted[:0], w.recount[:0]
}

// settleShares renames every share before it moves any, because a share without
// a key follows the others.
func (t *Trace) settleShares(l Ledger) {
	type renamed struct{ share, twin shareRef }
	var buffer [8]renamed
	all := buffer[:0]
	for _, n := range t.work().adopted {
		p := t.resolve(n)
		for i := t.Nodes[n].Shares; i != 0; {
			next := t.Shares[i].Next
			all = append(all, renamed{i, t.rename(i, p)})
			i = next
		}
		t.Nodes[n].Shares = 0
	}
	for _, r := range all {
		t.rehome(r.share, l)
		if r.twin != 0 {
			t.rehome(r.twin, l)
			t.fold(r.share, r.twin, l)
		}
	}
	t.followLenders(l)
}

// rename gives share i the ancestry above, and returns the share that already has the same, if any.
func (t *Trace) rename(i shareRef, above path) (twin shareRef) {
	sh := &t.Shares[i]
	t.delist(i)
	key, turn := BestKey(sh.Key, above.key), cmp.Or(above.turn, sh.Turn)
	twin = t.findShare(keyOfShare(above.top, turn, key))
	sh.Top, sh.Turn, sh.Key, sh.folding = above.top, turn, key, twin != 0
	t.work().lendersChanged = true
	if twin == 0 {
		t.enlist(i)
		t.offerSession(i)
		return 0
	}
	for _, lender := range t.lenders(sh) {
		if *lender == i {
			*lender = twin
		}
	}
	t.widen(twin, sh.Service, sh.Start, sh.Last, sh.End)
	t.offerSession(twin)
	return twin
}

// rehome moves share i if its session has changed.
func (t *Trace) rehome(i shareRef, l Ledger) {
	if sh := &t.Shares[i]; !sameSession(sh.Home, t.home(sh.Key, sh.branch())) {
		l.Unlock(t.post(i, l))
	}
	t.markUnposted(i)
}

// fold adds share i to its twin, which is in the same session, and frees it.
func (t *Trace) fold(i, twin shareRef, l Ledger) {
	sh, into := &t.Shares[i], &t.Shares[twin]
	if sh.PostedTurn.Calls > 0 {
		s := l.Lock(sh.Home)
		s.Own.withdrawTurn(t.ID, sh)
		l.Unlock(s)
	}
	into.Tally.add(sh.Tally)
	into.Posted.Add(sh.Posted)
	into.Limits = newerLimits(into.Limits, sh.Limits)
	*sh = share{Next: t.freeShares, unposted: sh.unposted}
	t.freeShares = i
}

// settleRun handles the calls that waited on n. If n is a run they are its own.
// Otherwise they belong to the run above it.
func (t *Trace) settleRun(n ref, l Ledger) {
	self := &t.Nodes[n]
	from := self.Run
	if from == nil || self.Kind == genai.Run {
		return
	}
	self.Run = nil
	p := t.resolve(n)
	if t.Nodes[p.first].Kind == genai.ToolCall {
		t.dropEchoes(from, p.first, l)
	}
	holder := p.holder()
	into := t.runAt(holder)
	window, _ := l.Windows()
	into.Agent = cmp.Or(into.Agent, from.Agent)
	for _, r := range from.Replies {
		t.addReply(holder, r, window)
	}
	for i := range from.Calls {
		into.addCall(&from.Calls[i], t.Nodes[holder].ID, window)
	}
	for _, f := range from.Failures {
		into.addFailure(f)
	}
	from.release()
	t.judgeRun(holder, n, l)
}

// dropEchoes takes back the calls in r that turn out to be the call outer, seen again.
func (t *Trace) dropEchoes(r *run, outer ref, l Ledger) {
	for _, call := range extract(&r.Calls, func(c *detect.Call) bool { return c.Quote == 0 && t.echoes(c.Tool, outer) }) {
		n := t.find(call.Span.Span)
		t.Nodes[n].Below |= countsTool
		t.Nodes[outer].Flags |= wrapsItself
		t.work().recount = append(t.work().recount, n)
		s := l.Lock(t.homeOf(n))
		s.Own.Calls = slices.DeleteFunc(s.Own.Calls, func(c detect.Call) bool { return c.Span == call.Span })
		l.Unlock(s)
	}
}
