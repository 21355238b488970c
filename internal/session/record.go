package session

import (
	"cmp"
	"math"

	"github.com/zeebo/xxh3"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
)

// Record adds a linked span to its run and session, and has them judged. It
// returns the usage that is new to the metrics.
func (t *Trace) Record(span *Span, l Ledger) (metered Totals) {
	t.settle(l)
	if span.Kind != genai.Other && !span.Refused {
		metered = t.record(span, l)
	}
	if t.work().unrecorded--; t.work().unrecorded == 0 {
		t.postTurns(l)
	}
	return metered
}

func (t *Trace) record(span *Span, l Ledger) Totals {
	n, p := span.node, t.resolve(span.node)
	t.noteKind(span, l)
	self := &t.Nodes[n]
	self.Flags |= recorded
	self.Cost, self.InputTokens, self.OutputTokens = span.Price, span.Usage.Input, span.Usage.Output
	if span.Kind == genai.ToolCall && t.echoes(span.Tool.Name, t.resolve(self.Parent).first) {
		self.Below |= countsTool
	}
	self.Quotes = uint8(min(len(span.Quoted), math.MaxUint8))
	change := self.recount()
	if t.Details != nil {
		*t.Details = append(*t.Details, detailOf(span))
	}

	i := t.shareFor(span, p)
	sh := &t.Shares[i]
	sh.Tally.add(change)
	if span.Limits != (genai.Limits{}) {
		sh.Limits = newerLimits(sh.Limits, newAppLimits(&span.Limits, span.End))
	}
	t.followLenders(l)
	s := t.post(i, l)
	if span.Kind == genai.Run {
		t.offerDeepest(n)
		if p.depth > 1 {
			t.judgeDepth(n, s, l)
		}
	}
	if span.Depth > 1 {
		judge(l, s, t.reportedDepth(span))
	}
	l.Unlock(s)

	t.recordInRun(span, p.holder(), sh.Home, l)
	return t.meter(change.Totals)
}

// noteKind redoes what was posted on the belief that the trace has no runs, or no tool spans.
func (t *Trace) noteKind(span *Span, l Ledger) {
	switch {
	case span.Kind == genai.Run && !t.HasRuns:
		t.HasRuns = true
		t.repost(l, func(sh *share) bool { return sh.PostedTurn.Calls > 0 })
	case span.Kind == genai.ToolCall:
		first := t.ToolsWithSpans == 0
		t.ToolsWithSpans |= toolBits(span.Tool.Name)
		if first {
			t.repost(l, func(sh *share) bool { return sh.Tally.Quotes > 0 })
		}
	}
}

func toolBits(name string) uint64 {
	hash := xxh3.HashString(name)
	return 1<<(hash%64) | 1<<(hash>>6%64)
}

func (t *Trace) recordInRun(span *Span, holder ref, home *Key, l Ledger) {
	n := span.node
	counted := t.Nodes[n].Counted
	switch span.Kind {
	case genai.Run:
		t.recordRunEnd(span, home, l)
		return
	case genai.ModelCall:
		if t.Nodes[n].Offers&countsReply == 0 {
			return
		}
		t.recordReply(span, holder, home, l)
	case genai.ToolCall:
		if counted&countsTool == 0 && span.Invalid == nil {
			return
		}
		if span.Invalid == nil {
			t.recordCall(span, &span.Tool, 0, holder, home, l)
		}
	}
	r := t.runAt(holder)
	r.Agent = cmp.Or(t.runName(holder), r.Agent, span.Agent)
	if span.Invalid != nil {
		r.addFailure(failure{
			Node: n, At: span.Start, End: span.End, Invalid: span.Invalid, Reply: t.guessReply(span.Start), InInput: span.Kind == genai.ModelCall,
		})
	}
	t.judgeRun(holder, n, l)
	if span.Kind == genai.ModelCall {
		t.LastReply = span.Start
		if len(r.Replies) == 1 {
			t.judgeDescent(span, holder, l)
		}
	}
}

func (t *Trace) runName(holder ref) string {
	if n := &t.Nodes[holder]; n.Kind == genai.Run {
		return n.Name
	}
	return ""
}

func (t *Trace) recordReply(span *Span, holder ref, home *Key, l Ledger) {
	window, _ := l.Windows()
	added := reply{Start: span.Start, End: span.End, Node: span.node, AskedForTools: span.AskedForTools}
	if span.Prompt != 0 {
		added.Prompt = uint32(span.Prompt) | 1
	}
	t.addReply(holder, added, window)
	if self := &t.Nodes[span.node]; self.Counted&countsQuotes != 0 {
		for i := range int(self.Quotes) {
			if tool, bits := &span.Quoted[i], toolBits(span.Quoted[i].Name); t.ToolsWithSpans&bits != bits {
				t.recordCall(span, tool, uint8(i+1), holder, home, l)
			}
		}
	}
}

func (t *Trace) recordCall(span *Span, tool *genai.Tool, quote uint8, holder ref, home *Key, l Ledger) {
	call := &l.Scratch().call
	*call = detect.Call{
		Span: t.spanRef(span.node), Start: span.Start, End: span.End, Reply: t.guessReply(span.Start), ReplyGuessed: true,
		Tool: tool.Name, Arguments: tool.Arguments, Outcome: tool.Outcome, Words: tool.Words, Failed: tool.Failed, Quote: quote,
	}
	if quote != 0 {
		call.End = span.Start
	}
	window, _ := l.Windows()
	t.runAt(holder).addCall(call, t.Nodes[holder].ID, window)
	if t.Nodes[span.node].Flags&wrapsItself == 0 && !tool.Cancelled {
		l.ToolCalled(call, span.Origin, home)
	}
}

// guessReply stands in until a wrapper span joins a call to its run's replies.
// In a trace without model calls, each call is a reply of its own.
func (t *Trace) guessReply(start int64) int64 {
	if t.LastReply != 0 && t.LastReply <= start {
		return t.LastReply
	}
	return start
}

func (t *Trace) recordRunEnd(span *Span, home *Key, l Ledger) {
	if r := t.Nodes[span.node].Run; r != nil || span.Invalid != nil {
		r = t.runAt(span.node)
		if span.Agent != "" && r.Agent != span.Agent {
			// Only now is it known whose earlier runs a streak can follow on from.
			r.Agent = span.Agent
			for i := range r.Failures {
				r.Failures[i].fresh = true
			}
		}
		if span.Invalid != nil {
			r.addFailure(failure{Node: span.node, At: span.End, End: span.End, Invalid: span.Invalid, Reply: span.End})
		}
		t.judgeFailures(r, l)
	}
	s := l.Lock(home)
	defer l.Unlock(s)
	t.endRun(span, s, l)
}
