package tracetree

import (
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

func (t *Tree) offers(span *Span) (offers Counts) {
	switch {
	case span.Refused:
	case span.Kind == genai.ToolCall:
		offers = countsTool
	case span.Hooked:
		// The call itself is counted from the program's own span, which has its usage.
		offers = countsReply
	case span.Kind == genai.Run && span.HasUsage() && t.Earlier == nil:
		// A continued trace has forgotten whether the run's calls had usage.
		offers = countsAnyUsage | countsReply
	case span.Kind == genai.ModelCall:
		usage := countsUsage
		switch {
		case span.Auxiliary:
			offers, usage = countsSideCall, countsSideUsage
		case span.Failed:
			offers = countsSideCall
		case len(span.Quoted) > 0:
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
		if hides |= (n.Offers | n.Below) & callCounts; hides&countsCall != 0 {
			hides |= countsSideCall
		}
	}
	return hides &^ countsTool
}

// raise tells the ancestors from n up what is now beneath them.
func (b *Builder) raise(n Ref, hidden Counts) {
	for hidden != 0 {
		p := b.above(n)
		if n = p.first; n == 0 {
			n = p.top
		}
		if b.Nodes[n].Below&hidden == hidden {
			return
		}
		above := b.edit(n)
		above.Below |= hidden
		if !above.is(arrived) {
			return
		}
		if above.is(recorded) {
			b.outbid = append(b.outbid, n)
		}
		n, hidden = above.Parent, above.hidesAbove()
	}
}

// Tally is what a group holds: the totals, and what is needed to derive a session's from them.
type Tally struct {
	Totals pricing.Totals
	// Quotes is the tool calls known from messages. They count if the trace has no tool spans.
	Quotes int32
	// Replies is the model calls that make a turn.
	Replies int32
}

func (a *Tally) add(o *Tally) {
	a.Totals.Add(o.Totals)
	a.Quotes += o.Quotes
	a.Replies += o.Replies
}

func (a Tally) minus(o Tally) Tally {
	return Tally{a.Totals.Minus(o.Totals), a.Quotes - o.Quotes, a.Replies - o.Replies}
}

func (n *Node) tally() (sum Tally) {
	estimated := n.Bill != nil && n.Bill.Owed != nil && n.Counted&(countsCall|countsSideCall) != 0
	if n.Counted&usageCounts != 0 || estimated {
		sum.Totals.Cost, sum.Totals.InputTokens, sum.Totals.OutputTokens = n.Cost, n.InputTokens, n.OutputTokens
	}
	if n.Counted&(countsCall|countsSideCall) != 0 {
		sum.Totals.ModelCalls = 1
	}
	if n.Counted&countsTool != 0 {
		sum.Totals.ToolCalls = 1
	}
	if n.Counted&countsQuotes != 0 {
		sum.Quotes = int32(n.Quotes)
	}
	if n.Counted&countsReply != 0 && n.Counted&(countsCall|countsAnyUsage) != 0 {
		sum.Replies = 1
	}
	return sum
}

// recount takes back what n has counted and a span beneath it now counts.
func (b *Builder) recount(n Ref) { b.revise(n, func(*Node) {}) }

// meter leaves of newly counted usage the part that no withdrawn span has already paid for.
func (t *Tree) meter(counted *pricing.Totals) {
	if credit := t.Credit; credit != nil {
		t.setCredit(credit.Minus(*counted))
		*counted = counted.Minus(*credit).AtLeast(pricing.Totals{})
	}
}

func (t *Tree) credit() pricing.Totals {
	if t.Credit == nil {
		return pricing.Totals{}
	}
	return *t.Credit
}

func (t *Tree) setCredit(credit pricing.Totals) {
	if t.Credit = nil; credit.AtLeast(pricing.Totals{}) != (pricing.Totals{}) {
		t.Credit = new(credit.AtLeast(pricing.Totals{}))
	}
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
