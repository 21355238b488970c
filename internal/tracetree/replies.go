package tracetree

import (
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/recent"
)

// maxAsked bounds the calls that wait for their results.
const maxAsked = 64

// joinHalves completes the tool calls of a conversation that the provider keeps,
// where a call is in one span and its result in the next. It reorders the spans.
func (t *Tree) joinHalves(spans []*Span) {
	if t.ToolsWithSpans != 0 || slices.ContainsFunc(spans, func(s *Span) bool { return s.Kind == genai.ToolCall }) {
		// The tools' own spans say it all.
		t.Asked = nil
		return
	}
	if !slices.ContainsFunc(spans, func(s *Span) bool { return len(s.Asked)+len(s.Answered) > 0 }) {
		return
	}
	slices.SortStableFunc(spans, inOrderOfEnd)
	for _, span := range spans {
		span.Answered = slices.DeleteFunc(span.Answered, func(answer genai.Tool) bool {
			for _, asked := range slices.Backward(t.Asked) {
				if asked.ID == answer.ID {
					span.Quoted = append(span.Quoted, genai.Join(asked, answer))
					return true
				}
			}
			return false
		})
		for i := range span.Asked {
			t.Asked = recent.Insert(t.Asked, len(t.Asked), &span.Asked[i], maxAsked)
		}
	}
}

// tellOfReply tells of a model call. It comes after the calls that its input quotes, which complete the reply before.
func (b *Builder) tellOfReply(span *Span, r *Run, session *Key) {
	if !detect.IsReply(&span.Fact) {
		return
	}
	replied := b.replieds.Add()
	replied.Describe(&span.Fact)
	replied.Span, replied.Start, replied.End, replied.Cost, replied.Agent = b.spanRef(span.node), span.Start, span.End, span.Price, span.Agent
	if r != nil {
		replied.Agent = r.Agent
		if span.Prompt != 0 && len(r.Replies) > 0 {
			replied.Task = r.lastReply().Task
		}
	}
	if len(span.Answered) > 0 && b.ToolsWithSpans == 0 {
		// The calls that these results answer are in another trace. The next calls repeat whenever those do.
		replied.AddUnanswered(span.Asked, span.Answered)
	}
	b.Emit(session, replied)
}

// Brief sketches the prompt that a run began with, and the arguments of the calls that it last asked for.
type Brief struct{ Given, Passed genai.Sketch }

func (r *Run) noteBrief(span *Span) {
	if !span.AskedForTools || r.Brief == nil && span.Reply.Words[0] == 0 {
		return
	}
	if r.Brief == nil {
		r.Brief = &Brief{}
	}
	r.Brief.Passed = span.Reply.Words
	if span.Start == r.Start {
		r.Brief.Given = span.Reply.Task
	}
}

// handedBy reports whether the run's prompt is in the arguments of the caller's pending calls.
func (r *Run) handedBy(caller *Run) bool {
	return r.Brief != nil && caller.Brief != nil && r.Brief.Given.Within(&caller.Brief.Passed)
}
