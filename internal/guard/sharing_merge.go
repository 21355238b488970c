package guard

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/otel-runguard/runguard/internal/session"
)

// expirySlack is how much sooner than here a session may expire on the server.
const expirySlack = int64(time.Second)

// Found is what the server has of an errand's subject.
type Found struct {
	// Parts have passed Check under the subject's name.
	Parts []Record
	// Partial is set when the server also has parts that this version cannot read.
	Partial bool
}

// Merge takes in what an errand found. It returns the trips that this completes,
// and the writers whose parts the server need no longer keep.
func (g *Guard) Merge(errand Errand, found Found) (trips []Trip, obsolete []uint64) {
	b := g.begin()
	slices.SortFunc(found.Parts, func(a, b Record) int { return b.Version().Compare(a.Version()) })
	keep := min(len(found.Parts), 1+session.MaxWriters)
	if keep < len(found.Parts) {
		b.counts.limitHits[limitWriters]++
	}
	for errand.Tool && keep > 0 && b.outlived(found.Parts[keep-1].Version()) {
		keep--
	}
	for _, part := range found.Parts[keep:] {
		obsolete = append(obsolete, part.Version().Writer)
	}
	found.Parts = found.Parts[:keep]
	b.each(1, func(int) {
		if errand.Tool {
			b.mergeTool(errand, found)
		} else {
			b.mergeSession(errand, found)
		}
	})
	return b.end(), obsolete
}

// outlived tells a tool's part whose collector has long gone. A tool in use never
// expires, and would otherwise gather parts with every deploy.
func (b *batch) outlived(part session.Version) bool {
	return part.Seq < uint64(max(0, b.now-int64(ToolLifetime)))
}

func (b *batch) mergeSession(errand Errand, found Found) {
	e := b.findSession(errand.Hash)
	if e == nil {
		if !errand.Urgent || len(found.Parts) == 0 {
			return
		}
		e = b.addSession(found.Parts[0].Session.Key)
		e.Used = 0
	}
	s, shard := &e.Value.state, b.sessionShard
	if mergeAll(b, found, func(r *Record) (bool, bool) { return s.Merge(&r.Session.Own) }) {
		// The newest part's time, so that the session expires on all collectors together.
		used := int64(min(found.Parts[0].Version().Seq, uint64(b.now)))
		shard.Touch(e, b.tierOf(&s.Session), max(e.Used, used))
		shard.markChanged(e, forStorage)
	}
	behind := compare(&s.sharing, found, s.Own.Version, s.Others, func(p *session.Part) session.Version { return p.Version })
	if errand.Lifetime > 0 && b.g.keptUntil(e, b.now) > errand.until+expirySlack {
		// The errand set an expiry without knowing of another collector's block or later span.
		s.lost, behind = true, true
	}
	if behind {
		shard.markChanged(e, forPeers)
	}

	// Parts that are only put back may also be the first to stand beside another's spend.
	reviews := (errand.reviewFrom != 0 || errand.Lifetime > 0) && s.Own.LastEnd != 0 && len(s.Others) > 0
	if reviews {
		s.Review(cmp.Or(errand.reviewFrom, math.MaxInt64), b)
	}
	switch {
	case reviews && s.urgent:
		// The review has tripped, or opened a breaker again.
		b.leaveSession()
	case !behind && s.Empty(), s.Own.Version.Seq == 0 && s.Vacant():
		// All of it has moved to another session, and the server knows.
		dropSession(shard, e)
	}
}

func (b *batch) mergeTool(errand Errand, found Found) {
	b.toolShard = b.g.tools.shard(errand.Hash)
	b.toolShard.Lock()
	e := b.toolShard.Get(errand.Hash)
	if e == nil {
		return
	}
	h := &e.Value.state
	h.Others = slices.DeleteFunc(h.Others, func(p *session.HealthPart) bool { return b.outlived(p.Version) })
	if mergeAll(b, found, func(r *Record) (bool, bool) { return h.Merge(&r.Tool.Own) }) {
		b.toolShard.markChanged(e, forStorage)
	}
	if compare(&h.sharing, found, h.Own.Version, h.Others, func(p *session.HealthPart) session.Version { return p.Version }) && !b.outlived(h.Own.Version) {
		b.toolShard.markChanged(e, forPeers)
	}
	if streak := h.Own.Streak; errand.reviewFrom != 0 && len(h.Others) > 0 && len(streak) > 0 && b.judgeTool(e, streak[len(streak)-1].End) {
		b.unlockTool(e, forStorage|forPeers)
	}
}

func mergeAll(b *batch, found Found, merge func(*Record) (changed, full bool)) (anyChanged bool) {
	for i := range found.Parts {
		changed, full := merge(&found.Parts[i])
		if anyChanged = anyChanged || changed; full {
			b.counts.limitHits[limitWriters]++
		}
	}
	return anyChanged
}

// compare notes what the server lacks, and reports whether that calls for another errand.
func compare[P any](s *sharing, found Found, own session.Version, others []P, versionOf func(P) session.Version) (behind bool) {
	seqOf := func(writer uint64) uint64 {
		for i := range found.Parts {
			if version := found.Parts[i].Version(); version.Writer == writer {
				return version.Seq
			}
		}
		return 0
	}
	// A full record would only lose an old part again.
	full := len(found.Parts) > session.MaxWriters
	s.sharedSeq = seqOf(own.Writer)
	s.lost = !full && !found.Partial && slices.ContainsFunc(others, func(p P) bool { return seqOf(versionOf(p).Writer) == 0 })
	return s.lost || !full && s.sharedSeq != own.Seq
}
