package guard

// Sweep does what the passing of time calls for: it judges the turns of traces
// that have gone quiet and the services that have spent, and forgets what has expired. Call it about once a
// second, or in a replay after each batch.
func (g *Guard) Sweep() []Trip {
	b := g.begin()
	b.traces.Sweep()
	g.tables.Sweep(b)
	b.Survives(func() { b.trips = append(b.trips, g.surges.Judge(b)...) })
	g.holds.Sweep(b.now)
	return b.end()
}

// Finish ends a replay: every trace goes quiet and is closed.
func (g *Guard) Finish() []Trip {
	b := g.begin()
	b.traces.CloseAll()
	return b.end()
}
