package tracetree

import (
	"cmp"
	"math"

	"github.com/zeebo/xxh3"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
)

// Count takes the first of the spans in hand, and adds it to its group. It reports false for a span that is only a link.
func (b *Builder) Count(coming []*Span) bool {
	span := coming[0]
	b.time, b.origin, b.coming = span.End, span.Origin, coming
	if !span.counts() {
		return false
	}
	n, g := span.node, &b.Groups[span.group]
	b.noteKind(span)
	b.Hooked = span.Hooked
	self := b.edit(n)
	self.Flags |= recorded
	span.Tool.Failed = span.Tool.Failed || span.Kind == genai.ToolCall && self.is(failedBeneath)
	if span.Kind == genai.ToolCall && b.echoes(span.Tool.Name, b.above(self.Parent).first) {
		self.Below |= countsTool
	}
	self.Quotes = uint8(min(len(span.Quoted), math.MaxUint8))
	self.Counted = self.offered()
	tally := self.tally()
	span.Metered.ToolCalls = int64(tally.Tools)
	if span.End >= g.End {
		g.Last, g.End = n, span.End
	}
	if span.Limits != (genai.Limits{}) {
		g.Limits = g.Limits.Tightest(new(span.Limits))
	}
	b.addTally(g, tally)
	return true
}

// Record adds the span that was last counted to its run.
func (b *Builder) Record(span *Span) {
	if b.KeepsDetails {
		b.details = cmp.Or(b.details, new([]Detail))
		*b.details = append(*b.details, detailOf(span))
	}
	if span.Silent {
		return
	}
	session := b.Groups[span.group].Session
	b.recordDepth(span, &span.path, session)
	b.recordInRun(span, span.path.holder(), session)
}

// noteKind corrects what was said on the belief that the trace has no runs, or no tool spans.
func (b *Builder) noteKind(span *Span) {
	firstRun := span.Kind == genai.Run && !b.HasRuns
	firstTool := span.Kind == genai.ToolCall && b.ToolsWithSpans == 0
	b.HasRuns = b.HasRuns || firstRun
	if span.Kind == genai.ToolCall {
		b.ToolsWithSpans |= toolBits(span.Tool.Name)
	}
	for i := 0; (firstRun || firstTool) && i < len(b.Groups); i++ {
		if g := &b.Groups[i]; firstRun {
			g.changed = g.changed || g.ToldTurn.Calls > 0
		} else if g.Tally.Quotes > 0 {
			b.tellOfGroup(g, -int64(g.Tally.Quotes))
		}
	}
}

func toolBits(name string) uint64 {
	hash := xxh3.HashString(name)
	return 1<<(hash%64) | 1<<(hash>>6%64)
}

func (b *Builder) recordInRun(span *Span, holder Ref, session *Key) {
	self := &b.Nodes[span.node]
	switch span.Kind {
	case genai.Run:
		b.recordRunEnd(span, session)
		return
	case genai.ModelCall:
		if span.Presumed && self.Counted == 0 {
			// A wrapper may have the messages that the call beneath it lacks.
			if span.HasInput {
				b.tellOfReply(span, nil, session)
			}
			return
		}
		if self.Offers&countsReply == 0 {
			b.tellOfReply(span, nil, session)
			return
		}
		b.recordReply(span, holder, session)
	case genai.ToolCall:
		if self.Counted&countsTool == 0 && span.Invalid == nil {
			return
		}
		if span.Invalid == nil {
			b.recordCall(span, &span.Tool, 0, holder, session)
		}
	}
	r := b.runAt(holder)
	if b.Nodes[holder].Kind == genai.Run {
		r.Agent = cmp.Or(b.Nodes[holder].Name(), r.Agent)
	}
	r.Agent = cmp.Or(r.Agent, span.Agent)
	if span.Invalid != nil {
		r.addFailure(Failure{
			Node: span.node, At: span.Start, End: span.End, Invalid: span.Invalid, Reply: b.guessReply(span.Start), InInput: span.Kind == genai.ModelCall,
		})
	}
	b.tellOfRun(r, span.node)
	if span.Kind == genai.ModelCall {
		b.tellOfReply(span, r, session)
		b.LastReply = span.Start
		if len(r.Replies) == 1 {
			b.tellOfDescent(span, holder)
		}
	}
}

func (b *Builder) recordReply(span *Span, holder Ref, session *Key) {
	added := Reply{Start: span.Start, End: span.End, Node: span.node, AskedForTools: span.AskedForTools}
	if span.Prompt != 0 {
		added.Prompt = uint32(span.Prompt) | 1
		added.Task = genai.Mark(added.Prompt)
	} else if !span.HasInput && b.LastReply != 0 && b.runAt(holder).Start == 0 {
		// A sub-agent whose prompt was not recorded may have any task.
		added.Task = genai.Mark(b.Nodes[holder].ID)
	}
	b.addReply(holder, &added)
	b.runAt(holder).noteBrief(span)
	if self := &b.Nodes[span.node]; self.Counted&countsQuotes != 0 {
		for i := range int(self.Quotes) {
			if tool, bits := &span.Quoted[i], toolBits(span.Quoted[i].Name); b.ToolsWithSpans&bits != bits {
				b.recordCall(span, tool, uint8(i+1), holder, session)
			}
		}
	}
}

func (b *Builder) recordCall(span *Span, tool *genai.Tool, quote uint8, holder Ref, session *Key) {
	var call detect.Call
	call.Describe(tool)
	call.Span, call.Quote, call.Start, call.End = b.spanRef(span.node), quote, span.Start, span.End
	call.Reply, call.ReplyGuessed = b.guessReply(span.Start), true
	if quote != 0 {
		call.End = span.Start
	}
	b.addCall(holder, &call)
	// A tool's own record goes by spans alone, or it would get a hook's call twice.
	if !b.Nodes[span.node].is(wrapsItself) && !tool.Cancelled && !span.Hooked {
		used := b.toolUses.Add()
		used.Tool, used.Span, used.Start, used.End, used.Failed = call.Tool, call.Span, call.Start, call.End, call.Failed
		b.Emit(session, used)
	}
}

// guessReply stands in until a wrapper span joins a call to its run's replies.
// In a trace without model calls, each call is a reply of its own.
func (t *Tree) guessReply(start int64) int64 {
	if t.LastReply != 0 && t.LastReply <= start {
		return t.LastReply
	}
	return start
}

func (b *Builder) recordRunEnd(span *Span, session *Key) {
	ended := b.runEnds.Add()
	ended.Agent, ended.Span, ended.Start, ended.End = span.Agent, b.spanRef(span.node), span.Start, span.End
	if b.Nodes[span.node].run() != nil || span.Invalid != nil {
		r := b.runAt(span.node)
		r.Brief = nil
		if span.Agent != "" && r.Agent != span.Agent {
			// Only now is it known whose earlier runs a streak can follow on from.
			r.Agent = span.Agent
			for i := range r.Failures {
				r.Failures[i].fresh = true
			}
		}
		if span.Invalid != nil {
			r.addFailure(Failure{Node: span.node, At: span.End, End: span.End, Invalid: span.Invalid, Reply: span.End})
		}
		b.tellOfRun(r, span.node)
		ended.Recovered = len(r.Failures) > 0 && !span.Failed
		if span.Failed {
			ended.Failures, ended.Continues = b.fatalStreak(r)
		}
	}
	b.Emit(session, ended)
}
