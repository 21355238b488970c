package session

import (
	"strings"

	"github.com/otel-runguard/runguard/internal/genai"
)

// counts is a set of the things that a span can add to the totals. A span
// counts what it offers, less what a span beneath it has already offered, so
// that a call seen by two instrumentations is counted once, in any order.
type counts uint8

const (
	countsCall counts = 1 << iota
	countsUsage
	countsQuotes
	// countsAnyUsage is all that a run offers. Usage anywhere beneath hides it.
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

func (t *Trace) offers(span *Span) (offers counts) {
	switch {
	case span.Refused:
	case span.Kind == genai.ToolCall:
		offers = countsTool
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
		if span.HasUsage() {
			offers |= usage
		}
	}
	return offers
}

// hidesAbove returns what n and the spans beneath it keep its ancestors from counting.
func (n *node) hidesAbove() counts {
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
func (t *Trace) raise(n ref, hidden counts) {
	for hidden != 0 {
		p := t.resolve(n)
		if n = p.first; n == 0 {
			n = p.top
		}
		above := &t.Nodes[n]
		if above.Below&hidden == hidden {
			return
		}
		above.Below |= hidden
		if above.Flags&arrived == 0 {
			return
		}
		if above.Flags&recorded != 0 {
			t.work().recount = append(t.work().recount, n)
		}
		n, hidden = above.Parent, above.hidesAbove()
	}
}

// tally is what a share holds: the totals, and what is needed to derive a session's from them.
type tally struct {
	Totals Totals `cbor:"1,keyasint,omitzero"`
	// Quotes is the tool calls known from messages. They count if the trace has no tool spans.
	Quotes int32 `cbor:"2,keyasint,omitempty"`
	// Replies is the model calls that make a turn.
	Replies int32 `cbor:"3,keyasint,omitempty"`
}

func (a *tally) add(o tally) {
	a.Totals.Add(o.Totals)
	a.Quotes += o.Quotes
	a.Replies += o.Replies
}

func (n *node) tally() (sum tally) {
	if n.Counted&usageCounts != 0 {
		sum.Totals = Totals{Cost: n.Cost, InputTokens: n.InputTokens, OutputTokens: n.OutputTokens}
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

// recount brings what n counts up to date, and returns the change.
func (n *node) recount() tally {
	before := n.tally()
	n.Counted = n.Offers &^ n.Below
	after := n.tally()
	return tally{after.Totals.minus(before.Totals), after.Quotes - before.Quotes, after.Replies - before.Replies}
}

// meter returns the part of newly counted usage that no withdrawn span has already paid for.
func (t *Trace) meter(counted Totals) Totals {
	if t.Credit == (Totals{}) {
		return counted
	}
	due := counted
	due.Add(Totals{}.minus(t.Credit))
	t.Credit.Add(Totals{}.minus(counted))
	return due
}

// echoes reports whether a call of tool inner, directly inside the span outer,
// is that same call again. An MCP client may put the server's name before the tool's.
func (t *Trace) echoes(inner string, outer ref) bool {
	o := &t.Nodes[outer]
	if o.Kind != genai.ToolCall {
		return false
	}
	prefix, found := strings.CutSuffix(o.Name, inner)
	return found && (prefix == "" || inner != "" && strings.ContainsAny(prefix[len(prefix)-1:], "_-.:/ "))
}
