package guard

import (
	"sync"
	"time"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/session"
)

const (
	// quietAfter is how long without a span a trace's turns count as finished.
	quietAfter = int64(30 * time.Second)
	// traceLifetime is how long resent spans are recognised once a trace's runs have ended.
	traceLifetime = int64(10 * time.Minute)
	// ordinaryLinks is how many ordinary spans are remembered.
	ordinaryLinks = 1 << 18
)

// A trace's tier, in the order of eviction.
const (
	tierEnded = iota
	tierStillOpen
	tierActive
)

type liveTrace struct {
	session.Trace
	route any
	// weight is the Size that the shard has been charged.
	weight int
	// unnamed is how many model calls have been counted as lacking a session id.
	unnamed int64
	// retired is set when the trace has left the table while a batch still works on it.
	retired bool
}

type traceEntry = entry[detect.TraceID, liveTrace]

var spareTraces = sync.Pool{New: func() any { return new(traceEntry) }}

type traceShard struct {
	*shard[detect.TraceID, liveTrace]
	links           session.Links
	spans, maxSpans int
	// lastID and last remember the latest look-up, since a trace's spans come together.
	lastID detect.TraceID
	last   *traceEntry
}

type traceTable []*traceShard

func newTraceTable(limits LimitsConfig, followers readers) traceTable {
	// A shard must have room for the largest trace.
	count := min(shardsFor(limits.MaxTraces), max(1, limits.MaxSpans/(2*session.MaxTraceSpans)))
	shards := make(traceTable, count)
	for i, s := range newTable[detect.TraceID, liveTrace](limits.MaxTraces, count, followers).shards {
		shards[i] = &traceShard{shard: s, links: session.NewLinks(ordinaryLinks / count), maxSpans: limits.MaxSpans / count}
	}
	return shards
}

func (t traceTable) shard(hash uint64) *traceShard { return t[shardIndex(hash, len(t))] }

func (b *batch) lockTraces(hash uint64) { b.lockTraceShard(b.g.traces.shard(hash)) }

func (b *batch) lockTraceShard(s *traceShard) {
	if s != b.traceShard {
		if b.traceShard != nil {
			b.traceShard.Unlock()
		}
		s.lockSoon()
		b.traceShard = s
	}
}

// findTrace locks the trace's shard, and returns the trace or nil.
func (b *batch) findTrace(id detect.TraceID, hash uint64) *traceEntry {
	b.lockTraces(hash)
	s := b.traceShard
	if s.lastID != id {
		s.lastID, s.last = id, s.Get(id)
	}
	return s.last
}

func (b *batch) addTrace(id detect.TraceID, scope string) *traceEntry {
	s := b.traceShard
	if s.Len() >= s.limit {
		b.counts.limitHits[limitTraces]++
		b.retireTrace(s.victim())
	}
	e := b.blankTrace(id, scope)
	s.insert(e, b.now)
	return e
}

func (b *batch) blankTrace(id detect.TraceID, scope string) *traceEntry {
	e := spareTraces.Get().(*traceEntry)
	t := &e.Value.state
	e.Key, e.Value.unread, e.Value.stored, t.weight, t.unnamed, t.retired = id, 0, false, 0, 0, false
	t.Start(id, scope)
	if b.g.options.OnFinal != nil {
		t.Details = new([]session.Detail)
	}
	return e
}

func (s *traceShard) insert(e *traceEntry, now int64) {
	s.add(e, tierActive, now)
	s.lastID, s.last = e.Key, e
}

// continueTrace replaces a full trace with an empty one, so that its spend is still counted.
func (b *batch) continueTrace(full *traceEntry) *traceEntry {
	b.counts.limitHits[limitTraceSize]++
	e := b.blankTrace(full.Key, full.Value.state.Scope)
	e.Value.state.Continue(&full.Value.state.Trace)
	b.retireTrace(full)
	b.traceShard.insert(e, b.now)
	return e
}

func (s *traceShard) victim() *traceEntry {
	for _, tier := range [...]int{tierEnded, tierStillOpen} {
		if e := s.Oldest(tier); e != nil {
			return e
		}
	}
	return s.Oldest(tierActive)
}

func (b *batch) touchTrace(e *traceEntry) {
	b.traceShard.Touch(e, tierActive, b.now)
	// A save in mid-batch must not take a session's spend without the trace that knows the span.
	b.traceShard.markChanged(e, forStorage)
	if !b.from.Gate || e.Value.state.route == nil {
		e.Value.state.route = b.from.Route
	}
}

// leaveTrace is called when a batch has recorded all that it linked into a trace.
func (b *batch) leaveTrace(e *traceEntry) {
	if e.Value.state.retired {
		b.finishTrace(e)
		return
	}
	b.traceShard.markChanged(e, forStorage)
	b.fitSpans(e)
}

// fitSpans charges the shard for e's spans, and evicts other traces if they no longer fit.
func (b *batch) fitSpans(e *traceEntry) {
	s, t := b.traceShard, &e.Value.state
	s.spans += t.Size() - t.weight
	t.weight = t.Size()
	for s.spans > s.maxSpans && s.victim() != e {
		b.counts.limitHits[limitSpans]++
		b.retireTrace(s.victim())
	}
}

func (b *batch) retireTrace(e *traceEntry) {
	s, t := b.traceShard, &e.Value.state
	s.drop(e)
	s.spans -= t.weight
	if s.last == e {
		s.last = nil
	}
	if t.retired = true; !t.InBatch() {
		b.finishTrace(e)
	}
}

func (b *batch) finishTrace(e *traceEntry) {
	t := &e.Value.state
	if e.Tier() == tierActive {
		b.quieten(e)
	}
	if report := b.g.options.OnFinal; report != nil {
		for detail := range t.Report() {
			report(detail)
		}
	}
	if b.trace == e {
		b.trace = nil
	}
	t.route = nil
	t.Release()
	spareTraces.Put(e)
}

// quieten reports whether any of the trace's runs is still open.
func (b *batch) quieten(e *traceEntry) (open bool) {
	t, working := &e.Value.state, b.trace
	b.trace = e
	open = t.Quiet(b)
	b.trace = working
	// Counted this late because a session id may be on the root alone.
	if service, calls := t.Unnamed(); calls > t.unnamed {
		b.counts.addBlind(service, MissingSessionID, calls-t.unnamed)
		t.unnamed = calls
	}
	return open
}

func (b *batch) sweepTraces(s *traceShard) {
	b.lockTraceShard(s)
	for e := range s.InTier(tierActive) {
		if b.now-e.Used < quietAfter {
			break
		}
		if e.Value.state.InBatch() {
			continue
		}
		tier := tierEnded
		if b.quieten(e) {
			tier = tierStillOpen
		}
		s.Touch(e, tier, e.Used)
		s.markChanged(e, forStorage)
	}
	for tier, lifetime := range [...]int64{tierEnded: traceLifetime, tierStillOpen: max(traceLifetime, b.g.idleTimeout)} {
		for e := s.Oldest(tier); e != nil && b.now-e.Used >= lifetime; e = s.Oldest(tier) {
			b.retireTrace(e)
		}
	}
}

// Link implements session.Ledger.
func (b *batch) Link(span detect.SpanRef) (parent uint64, key *session.Key, found bool) {
	return b.traceShard.links.Get(session.HashTrace(span.Trace), span.Span)
}
