package guard

import (
	"cmp"
	"fmt"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/replica"
	"github.com/otel-runguard/runguard/internal/toolhealth"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

type toolEntry = replica.Entry[toolhealth.ID, toolhealth.Data]

// toolWork is a call for a tool's record. Without used, it is the failure moved, which has changed session.
type toolWork struct {
	used  *tracetree.ToolUsed
	moved *detect.SpanRef
}

func (b *batch) queueTool(id toolhealth.ID, work toolWork, from cause) {
	if b.g.tables.Policies.Of(id.Service).Detectors.ToolOutage.Action != detect.Ignore {
		b.tools.add(work, from)
		t := b.tools.addTarget()
		t.id, t.hash = id, b.g.tables.Tools.Hash(id)
	}
}

func (b *batch) queueToolUse(used *tracetree.ToolUsed, from cause) {
	b.queueTool(toolhealth.ID{Service: from.Origin.Service, Tool: used.Tool}, toolWork{used: used}, from)
}

func (b *batch) queueMovedFailures(service string, from cause) {
	for _, call := range b.news.MovedFailures {
		_, origin := from.Tree.Locate(call.Span.Span)
		id := toolhealth.ID{Service: cmp.Or(origin, &tracetree.Origin{Service: service}).Service, Tool: call.Tool}
		b.queueTool(id, toolWork{moved: new(call.Span)}, from)
	}
}

func (b *batch) updateTools() {
	inTurn(b, b.g.tables.Tools, &b.tools, func(e *toolEntry, w toolWork, from cause) {
		switch h, call := (toolhealth.Health{Record: &e.Value.Record}), w.used; {
		case call == nil:
			h.Reassign(*w.moved, from.Session.Hash)
		case !call.Failed:
			h.Succeeded(call.End)
		case h.Failed(detect.ToolFailure{Span: call.Span, Start: call.Start, End: call.End, Session: from.Session.Hash}):
			b.noteSource(&e.Value.Peers, from, call.End)
			b.judgeTool(e, call.End, from)
		}
	})
}

// judgeTool judges a tool as of a failure that ended at end.
func (b *batch) judgeTool(e *toolEntry, end int64, from cause) {
	h := toolhealth.Health{Record: &e.Value.Record}
	reportedAt, _ := h.Reported()
	if reportedAt != 0 && b.at < reportedAt+int64(b.g.config.Breaker.Cooldown) {
		return
	}
	evidence := h.Evidence(end, b.streak[:0])
	if finding := detect.JudgeToolOutage(&b.g.tables.Policies.Of(h.ID.Service).Detectors.ToolOutage, &evidence); finding != nil {
		h.Own.Data.ReportedAt, h.Own.Data.ReportedEnd = b.at, finding.Time
		claim := fmt.Sprintf("%016x/%s/%d", e.Key, finding.Detector, reportedAt)
		b.emit(Trip{Finding: *finding, Action: detect.Alert, Claim: claim}, h.ID.Service, from, &e.Value.Peers)
	}
}
