package guard

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/session"
)

const (
	// maxTools bounds the pairs of service and tool whose health is followed.
	maxTools = 20_000
	// ToolLifetime is how long an unused tool's history is kept.
	ToolLifetime = 24 * time.Hour
)

type liveTool struct {
	session.ToolHealth
	sharing
}

type toolEntry = entry[uint64, liveTool]

// lockTool returns a tool's record, which it makes if need be.
func (b *batch) lockTool(service, tool string) *toolEntry {
	hash := session.HashKey(service, tool)
	s := b.g.tools.shard(hash)
	s.Lock()
	b.toolShard = s
	e := s.Get(hash)
	if e == nil {
		if s.Len() >= s.limit {
			b.counts.limitHits[limitTools]++
			s.drop(s.Oldest(0))
		}
		e = &toolEntry{Key: hash}
		h := &e.Value.state
		h.Service, h.Tool, h.Own.Version.Writer, h.reviewFrom = service, tool, rand.Uint64(), math.MaxInt64
		s.add(e, 0, b.now)
	}
	s.Touch(e, 0, b.now)
	return e
}

func (b *batch) unlockTool(e *toolEntry, changedFor readers) {
	if changedFor&forPeers != 0 {
		bump(&e.Value.state.Own.Version, b.now)
	}
	b.toolShard.markChanged(e, changedFor)
	b.toolShard.Unlock()
	b.toolShard = nil
}

// ToolCalled implements session.Ledger.
func (b *batch) ToolCalled(call *detect.Call, origin *session.Origin, key *session.Key) {
	settings := &b.g.policies.of(origin.Service).detectors.ToolOutage
	if settings.Action == detect.Ignore {
		return
	}
	e := b.lockTool(origin.Service, call.Tool)
	h := &e.Value.state
	if !call.Failed {
		h.Succeeded(call.End)
	} else if h.Failed(detect.ToolFailure{Span: call.Span, Start: call.Start, End: call.End, Session: key.Hash}) {
		b.noteSource(&h.sharing)
		h.reviewFrom = min(h.reviewFrom, call.End)
		b.judgeTool(e, call.End)
	}
	b.unlockTool(e, forStorage|forPeers)
}

// FailureMoved implements session.Ledger.
func (b *batch) FailureMoved(call *detect.Call, service string, key *session.Key) {
	if b.g.policies.of(service).detectors.ToolOutage.Action == detect.Ignore {
		return
	}
	e := b.lockTool(service, call.Tool)
	streak := e.Value.state.Own.Streak
	for i := range streak {
		if streak[i].Span == call.Span {
			streak[i].Session = key.Hash
		}
	}
	b.unlockTool(e, forStorage|forPeers)
}

// judgeTool reports whether a failure that ended at end made the tool trip.
func (b *batch) judgeTool(e *toolEntry, end int64) bool {
	h := &e.Value.state
	reportedAt, _ := h.Reported()
	if reportedAt != 0 && b.at < reportedAt+b.g.cooldown {
		return false
	}
	evidence := h.Evidence(end, b.streak[:0])
	b.streak = evidence.Streak
	finding := detect.JudgeToolOutage(&b.g.policies.of(h.Service).detectors.ToolOutage, &evidence)
	if finding == nil {
		return false
	}
	h.Own.ReportedAt, h.Own.ReportedEnd, h.urgent = b.at, finding.Time, true
	claim := fmt.Sprintf("%016x/%s/%d", e.Key, finding.Detector, reportedAt)
	b.emit(Trip{Finding: *finding, Action: detect.Alert, Claim: claim}, &h.sharing, h.Service)
	return true
}

func (b *batch) sweepTools(s *shard[uint64, liveTool]) {
	s.Lock()
	defer s.Unlock()
	for e := s.Oldest(0); e != nil && b.now-e.Used >= int64(ToolLifetime); e = s.Oldest(0) {
		s.drop(e)
	}
}
