package guard

import (
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/session"
)

// ordinarySpan is all that matters of a span that is not about GenAI.
type ordinarySpan struct {
	traceID               detect.TraceID
	traceHash, id, parent uint64
	end                   int64
	key                   *session.Key
}

// addOrdinary sorts spans by shard, so that a batch locks each shard once for them.
func (b *batch) addOrdinary(trace detect.TraceID, id, parent uint64, end int64, key *session.Key) {
	hash := session.HashTrace(trace)
	list := &b.ordinary[shardIndex(hash, len(b.ordinary))]
	*list = append(*list, ordinarySpan{trace, hash, id, parent, end, key})
}

func (b *batch) linkOrdinarySpans() {
	for shard, spans := range b.ordinary {
		if len(spans) == 0 {
			continue
		}
		b.lockTraceShard(b.g.traces[shard])
		for i := range spans {
			b.traceShard.links.Prefetch(spans[i].traceHash, spans[i].id)
		}
		b.each(len(spans), func(i int) { b.linkOrdinarySpan(&spans[i]) })
		if b.ordinary[shard] = spans[:0]; cap(spans)*len(b.ordinary) > 4*keptSpans {
			b.ordinary[shard] = nil
		}
	}
}

func (b *batch) linkOrdinarySpan(span *ordinarySpan) {
	e := b.findTrace(span.traceID, span.traceHash)
	if e == nil || !e.Value.state.Awaits(span.id) {
		b.traceShard.links.Put(span.traceHash, span.id, span.parent, span.key)
		return
	}
	b.spans = append(b.spans, agentSpan{
		Span:    session.Span{ID: span.id, Parent: span.parent, Start: span.end, End: span.end, Key: span.key},
		traceID: span.traceID, traceHash: span.traceHash,
	})
	b.linkInto(e, len(b.spans)-1)
}
