package tracetree

import (
	"cmp"
	"iter"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// Detail is a GenAI span as a report shows it. A collector keeps none.
type Detail struct {
	Span detect.SpanRef
	Kind genai.Kind
	// Name is the agent's, the model's or the tool's.
	Name, Service string
	Start, End    int64
	// Invalid is set when the span tells of a validation failure.
	Failed, Invalid bool
	Source          pricing.Source

	Session *Key
	// Turn is the same for the spans of one turn. It is zero for a span outside the trace's turns.
	Turn uint64
	// Reply is set when the span counts as a model's reply, of which a turn has at least one.
	Reply bool
	// Depth counts the runs from the root down to the span, as far as parent links show.
	Depth int
	// Totals is what the span adds to its session.
	Totals pricing.Totals
	// Tools is a tool's own call, or those that are known only from a model call's messages.
	Tools []ToolUse

	node Ref
}

// ToolUse is enough of a call to tell whether it was made again. A digest is zero if that was not recorded.
type ToolUse struct {
	Name               string
	Arguments, Failure genai.Digest
}

func useOf(tool *genai.Tool) ToolUse {
	use := ToolUse{Name: tool.Name, Arguments: tool.Arguments}
	if tool.Failed {
		use.Failure = tool.Outcome
	}
	return use
}

func detailOf(span *Span) Detail {
	d := Detail{
		Kind: span.Kind, Name: span.Agent, Service: span.Origin.Service, Start: span.Start, End: span.End,
		Failed: span.Failed || span.Tool.Failed, Invalid: span.Invalid != nil, Source: span.Source, node: span.node,
	}
	switch span.Kind {
	case genai.ModelCall:
		d.Name = span.Model
		for i := range span.Quoted {
			d.Tools = append(d.Tools, useOf(&span.Quoted[i]))
		}
	case genai.ToolCall:
		d.Name, d.Tools = span.Tool.Name, []ToolUse{useOf(&span.Tool)}
	}
	return d
}

// Report yields the tree's Details as they stand, each with its seat. Their money is left to the ledger.
func (t *Tree) Report() iter.Seq2[Detail, Seat] {
	return func(yield func(Detail, Seat) bool) {
		for _, d := range *cmp.Or(t.details, new([]Detail)) {
			p, counted := t.resolve(d.node), t.Nodes[d.node].tally()
			seat := t.seatAt(&p, d.node)
			d.Span, d.Session, d.Depth = t.spanRef(d.node), seat.Session, int(p.depth)
			d.Reply = counted.Replies > 0
			switch {
			case p.top != 0 && !t.quiet:
				// A run never ended. It is the turn, and the finished runs beside it are taken for its sub-agents.
				d.Turn = t.turnID(0)
			case p.turn != 0 || !t.HasRuns:
				d.Turn = t.turnID(p.turn)
			}
			d.Totals.ToolCalls = t.toolCalls(counted)
			if d.Totals.ToolCalls == 0 {
				d.Tools = nil
			}
			if !yield(d, seat) {
				return
			}
		}
	}
}

// turnID is never zero.
func (t *Tree) turnID(turn Ref) uint64 { return mix(HashTrace(t.ID)^t.Nodes[turn].ID) | 1 }
