package guard

// Sweep does what the passing of time calls for: it judges the turns of traces
// that have gone quiet, and forgets what has expired. Call it about once a
// second, or in a replay after each batch.
func (g *Guard) Sweep() []Trip {
	b := g.begin()
	b.each(len(g.traces), func(i int) { b.sweepTraces(g.traces[i]) })
	for _, s := range g.sessions.shards {
		b.sweepSessions(s)
	}
	for _, s := range g.tools.shards {
		b.sweepTools(s)
	}
	return b.end()
}

// Finish ends a replay: every trace goes quiet and is forgotten.
func (g *Guard) Finish() []Trip {
	b := g.begin()
	// Turns are judged oldest first, as if their traces had gone quiet one by one.
	for {
		var oldest *traceEntry
		var in *traceShard
		for _, s := range g.traces {
			b.lockTraceShard(s)
			if e := s.victim(); e != nil && (oldest == nil || e.Used < oldest.Used) {
				oldest, in = e, s
			}
		}
		if oldest == nil {
			return b.end()
		}
		b.lockTraceShard(in)
		b.retireTrace(oldest)
	}
}
