package tracetree

import (
	"cmp"
	"strings"

	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// Counts is a set of the things that a span can add to the totals. A span
// counts what it offers, less what a span beneath it has already offered, so
// that a call seen by two instrumentations is counted once, in any order.
// The values are stored.
type Counts uint8

const (
	countsCall Counts = 1 << iota
	countsUsage
	countsQuotes
	// countsAnyUsage is a run's usage, or a presumed call's. Usage anywhere beneath hides all that such a span offers.
	countsAnyUsage
	countsTool
	// countsReply marks a call or run that is part of the conversation.
	countsReply
	// countsSideCall is a call that failed or is auxiliary. It cannot stand for a reply around it.
	countsSideCall
	// countsSideUsage is an auxiliary call's, which a reply around it does not include.
	countsSideUsage

	usageCounts = countsUsage | countsAnyUsage | countsSideUsage
	callCounts  = countsCall | countsUsage | countsQuotes | countsSideCall | countsSideUsage
)

func offers(span *Span) (offers Counts) {
	switch {
	case span.Refused:
	case span.Kind == genai.ToolCall:
		offers = countsTool
	case span.Hooked:
		// The call itself is counted from the program's own span, which has its usage.
		offers = countsReply
	case span.Kind == genai.Run && span.HasUsage():
		offers = countsAnyUsage | countsReply
	case span.Kind == genai.ModelCall:
		usage := countsUsage
		switch {
		case span.Auxiliary:
			offers, usage = countsSideCall, countsSideUsage
		case span.Failed:
			offers = countsSideCall
		case len(span.Quoted) > 0 && !span.Silent:
			offers = countsCall | countsReply | countsQuotes
		default:
			offers = countsCall | countsReply
		}
		if span.Presumed {
			usage = countsAnyUsage
		}
		if span.HasUsage() {
			offers |= usage
		}
	}
	return offers
}

// offered returns what n counts once it has been recorded.
func (n *Node) offered() Counts {
	if n.Offers&n.Below&countsAnyUsage != 0 {
		return 0 // It only sums up what is beneath it.
	}
	return n.Offers &^ n.Below
}

// hidesAbove returns what n and the spans beneath it keep its ancestors from counting.
func (n *Node) hidesAbove() Counts {
	hides := n.Below & countsAnyUsage
	if n.Offers&usageCounts != 0 {
		hides |= countsAnyUsage
	}
	switch n.Kind {
	case genai.Other:
		hides = n.Below
	case genai.ModelCall:
		hides |= (n.Offers | n.Below) & callCounts
		if hides&countsCall != 0 {
			hides |= countsSideCall
		}
	}
	return hides &^ countsTool
}

// raise tells the ancestors from n up what is now beneath them.
func (b *Builder) raise(n Ref, hidden Counts) {
	for hidden != 0 {
		p := b.above(n)
		n = cmp.Or(p.first, p.top)
		if b.Nodes[n].Below&hidden == hidden {
			return
		}
		above := b.edit(n)
		above.Below |= hidden
		if !above.is(arrived) {
			return
		}
		if above.is(recorded) {
			b.hidden = append(b.hidden, n)
		}
		n, hidden = above.Parent, above.hidesAbove()
	}
}

// Tally is what a group's spans add up to.
type Tally struct {
	// Cost is the ledger's figure, for the turn.
	Cost pricing.Nanos
	// Calls is the model calls, and Replies those of them that make a turn.
	Calls, Replies int32
	// Tools is the tool spans, and Quotes the tool calls known from messages.
	Tools, Quotes int32
}

func (a *Tally) add(o Tally) {
	*a = Tally{a.Cost.Plus(o.Cost), a.Calls + o.Calls, a.Replies + o.Replies, a.Tools + o.Tools, a.Quotes + o.Quotes}
}

func (a Tally) minus(o Tally) Tally {
	return Tally{a.Cost - o.Cost, a.Calls - o.Calls, a.Replies - o.Replies, a.Tools - o.Tools, a.Quotes - o.Quotes}
}

// toolCalls counts quotes only in a trace that has no tool spans.
func (t *Tree) toolCalls(tally Tally) int64 {
	if t.ToolsWithSpans == 0 {
		return int64(tally.Tools + tally.Quotes)
	}
	return int64(tally.Tools)
}

func (n *Node) tally() (sum Tally) {
	if n.Counted&(countsCall|countsSideCall) != 0 {
		sum.Calls = 1
	}
	if n.Counted&countsTool != 0 {
		sum.Tools = 1
	}
	if n.Counted&countsQuotes != 0 {
		sum.Quotes = int32(n.Quotes)
	}
	if n.Counted&countsReply != 0 && n.Counted&(countsCall|countsAnyUsage) != 0 {
		sum.Replies = 1
	}
	return sum
}

// Recount takes back what spans have counted and others now count, and returns those spans.
func (b *Builder) Recount() []Ref {
	hidden := b.hidden
	b.hidden = hidden[len(hidden):]
	for _, n := range hidden {
		self := b.edit(n)
		before := self.tally()
		self.Counted = self.offered()
		change := self.tally().minus(before)
		if g := b.groupOf(n); g != nil && change != (Tally{}) {
			b.addTally(g, change)
		}
	}
	return hidden
}

// echoes reports whether a call of tool inner, directly inside the span outer,
// is that same call again. An MCP client may put the server's name before the tool's.
func (t *Tree) echoes(inner string, outer Ref) bool {
	o := &t.Nodes[outer]
	if o.Kind != genai.ToolCall {
		return false
	}
	prefix, found := strings.CutSuffix(o.Name(), inner)
	return found && (prefix == "" || inner != "" && strings.ContainsAny(prefix[len(prefix)-1:], "_-.:/ "))
}
