package guard

import (
	"github.com/otel-runguard/runguard/internal/records"
	"github.com/otel-runguard/runguard/internal/replica"
)

// This is where the engine's work meets the tables that collectors keep together.

// Tables returns those tables.
func (g *Guard) Tables() *records.Tables { return g.tables }

// Unsynced is replica.Table.Unsynced for every kind of record.
func (g *Guard) Unsynced(most int, visit func(replica.Visit, replica.Parts)) (more bool) {
	b := g.begin()
	defer b.end()
	for _, table := range g.tables.All {
		more = table.Unsynced(b, most, visit) || more
	}
	return more
}

// Merge takes in what a visit found. It returns the trips that this completes,
// and the writers whose parts the server need no longer keep.
func (g *Guard) Merge(visit replica.Visit, found replica.Found) (trips []Trip, obsolete []uint64) {
	b := g.begin()
	obsolete = g.tables.Of(visit.Subject).Merge(b, visit, found)
	return b.end(), obsolete
}

// Times implements replica.Work.
func (b *batch) Times() replica.Times { return replica.Times{Now: b.now, At: b.at, Stamp: b.stamp} }

// JudgeAgain implements replica.Work.
func (b *batch) JudgeAgain(entry any, since int64) {
	switch e := entry.(type) {
	case *sessionEntry:
		var s heldSession
		s.take(e)
		if s.Own.Data.LastEnd != 0 {
			s.Review(since, &b.news, func() { b.judge(&s, cause{}) })
		}
	case *toolEntry:
		if streak := e.Value.Own.Data.Streak; len(streak) > 0 {
			b.judgeTool(e, streak[len(streak)-1].End, cause{})
		}
	case *keyEntry:
		b.judgeKey(e, e.Value.Own.Data.Last, b.at, cause{})
	}
}

// noteSource remembers where a trip that comes of a later merge would belong.
func (b *batch) noteSource(peers *replica.PeerState, from cause, since int64) {
	if !b.g.options.Synced || from.Change == nil {
		return
	}
	peers.NoteEvidence(since)
	if from.Origin != nil {
		peers.Origin, peers.Route = from.Origin, from.Trace.Route
	}
}
