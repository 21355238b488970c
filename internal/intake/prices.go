package intake

import (
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// tokensPerAttribute is a low guess at a history of which only the number of attributes is known.
const tokensPerAttribute = 25

// crowdedCalls remembers, for some sessions, the last metered call that came near the SDK's limit on
// attributes. A long conversation's next trace may have no other call to estimate its own from.
type crowdedCalls [4096]atomic.Pointer[crowdedCall]

type crowdedCall struct {
	owner uint64
	usage pricing.Usage
}

// price gives a span its cost. That of an unmetered call is a first guess, on which the ledger may improve.
func (r *Reader) price(span *tracetree.Span) {
	if !span.HasUsage() && !span.Unmetered {
		return
	}
	call := span.Priced(span.End)
	if span.Attributes > genai.AttributeLimit/2 {
		call.Usage = r.crowded.usageOf(span, call.Usage)
	}
	span.Price, span.Source = r.Pricer.Cost(call)
	if span.Unmetered {
		span.Guess, span.Source = call.Usage, pricing.Estimated
	}
}

// usageOf returns the usage of a crowded span, given what the span itself shows.
func (c *crowdedCalls) usageOf(span *tracetree.Span, own pricing.Usage) pricing.Usage {
	owner := xxh3.HashStringSeed(span.Model, xxh3.HashString(span.Origin.Service))
	if span.Key != nil {
		owner ^= span.Key.Hash
	}
	slot := &c[owner%uint64(len(c))]
	switch last := slot.Load(); {
	case !span.Truncated && !span.Unmetered:
		slot.Store(&crowdedCall{owner, own})
	case !span.Truncated || !span.Unmetered:
	case last != nil && last.owner == owner && last.usage.Input >= own.Input:
		return last.usage
	case last == nil || last.owner != owner:
		own.Input = max(own.Input, min(int64(span.Attributes)*tokensPerAttribute, genai.MaxGuessedTokens))
	}
	return own
}
