package wire

import (
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/state"
	"github.com/otel-runguard/runguard/internal/toolhealth"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

type toolRecord struct {
	Service string      `cbor:"1,keyasint"`
	Tool    string      `cbor:"2,keyasint"`
	Own     toolPart    `cbor:"3,keyasint"`
	Others  []*toolPart `cbor:"4,keyasint,omitempty"`
}

func saveTool(r *toolhealth.Record) *toolRecord {
	return &toolRecord{Service: r.ID.Service, Tool: r.ID.Tool, Own: saveToolPart(&r.Own), Others: eachPointer(r.Others, saveToolPart)}
}

func loadTool(r *toolRecord) *toolhealth.Record {
	id := toolhealth.ID{Service: r.Service, Tool: r.Tool}
	return &toolhealth.Record{ID: id, Own: loadToolPart(&r.Own), Others: eachPointer(r.Others, loadToolPart)}
}

type toolPart struct {
	Version     version       `cbor:"1,keyasint"`
	Calls       int32         `cbor:"2,keyasint,omitempty"`
	Failures    int32         `cbor:"3,keyasint,omitempty"`
	LastSuccess int64         `cbor:"4,keyasint,omitempty"`
	Streak      []toolFailure `cbor:"5,keyasint,omitempty"`
	ReportedAt  int64         `cbor:"6,keyasint,omitempty"`
	ReportedEnd int64         `cbor:"7,keyasint,omitempty"`
	Alongside   int32         `cbor:"8,keyasint,omitempty"`
	Folded      []folded      `cbor:"9,keyasint,omitempty"`
}

func saveToolPart(p *state.Part[toolhealth.Data]) toolPart {
	d := &p.Data
	return toolPart{
		Version: saveVersion(p), Folded: each(p.Folded, saveFolded),
		Calls: d.Calls, Failures: d.Failures, LastSuccess: d.LastSuccess, Streak: each(d.Streak, saveToolFailure),
		ReportedAt: d.ReportedAt, ReportedEnd: d.ReportedEnd, Alongside: d.Alongside,
	}
}

func loadToolPart(p *toolPart) state.Part[toolhealth.Data] {
	return loadPart(p.Version, totals{}, p.Folded, toolhealth.Data{
		Calls: p.Calls, Failures: p.Failures, LastSuccess: p.LastSuccess, Streak: each(p.Streak, loadToolFailure),
		ReportedAt: p.ReportedAt, ReportedEnd: p.ReportedEnd, Alongside: p.Alongside,
	})
}

func (p *toolPart) sound() bool { return p != nil && len(p.Streak) <= tracetree.LongestList }

type toolFailure struct {
	Span    spanRef `cbor:"1,keyasint"`
	Start   int64   `cbor:"2,keyasint"`
	End     int64   `cbor:"3,keyasint"`
	Session uint64  `cbor:"4,keyasint"`
}

func saveToolFailure(v *detect.ToolFailure) toolFailure {
	return toolFailure{Span: spanRef(v.Span), Start: v.Start, End: v.End, Session: v.Session}
}

func loadToolFailure(v *toolFailure) detect.ToolFailure {
	return detect.ToolFailure{Span: detect.SpanRef(v.Span), Start: v.Start, End: v.End, Session: v.Session}
}
