package wire

import (
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

type progress struct {
	Replies  []pastReply    `cbor:"1,keyasint,omitempty"`
	Marks    []genai.Mark   `cbor:"2,keyasint,omitempty"`
	Texts    []genai.Sketch `cbor:"3,keyasint,omitempty"`
	Since    int64          `cbor:"4,keyasint,omitempty"`
	Idle     int            `cbor:"5,keyasint,omitempty"`
	IdleCost int64          `cbor:"6,keyasint,omitempty"`
	Task     uint32         `cbor:"7,keyasint,omitempty"`
	From     int64          `cbor:"8,keyasint,omitempty"`

	RepeatsFrom  int64  `cbor:"9,keyasint,omitempty"`
	RepeatsUntil int64  `cbor:"10,keyasint,omitempty"`
	LastSaid     uint32 `cbor:"11,keyasint,omitempty"`
}

func saveProgress(v *detect.Progress) progress {
	return progress{
		Replies: each(v.Replies, savePastReply), Marks: v.Marks, Texts: v.Texts, Since: v.Since, Idle: v.Idle,
		IdleCost: int64(v.IdleCost), Task: uint32(v.Task), From: v.From, RepeatsFrom: v.RepeatsFrom, RepeatsUntil: v.RepeatsUntil, LastSaid: v.LastSaid,
	}
}

func loadProgress(v *progress) detect.Progress {
	return detect.Progress{
		Replies: each(v.Replies, loadPastReply), Marks: v.Marks, Texts: v.Texts, Since: v.Since, Idle: v.Idle,
		IdleCost: pricing.Nanos(v.IdleCost), Task: genai.Mark(v.Task), From: v.From, RepeatsFrom: v.RepeatsFrom, RepeatsUntil: v.RepeatsUntil, LastSaid: v.LastSaid,
	}
}

func (p *progress) sound() bool {
	return max(len(p.Replies), len(p.Marks), len(p.Texts)) <= tracetree.LongestList && p.Idle >= 0 &&
		!slices.ContainsFunc(p.Replies, func(r pastReply) bool { return len(r.Calls) > tracetree.LongestList })
}

type pastReply struct {
	Span           spanRef     `cbor:"1,keyasint"`
	Start          int64       `cbor:"2,keyasint"`
	End            int64       `cbor:"3,keyasint"`
	Cost           int64       `cbor:"4,keyasint,omitempty"`
	Run            uint64      `cbor:"5,keyasint,omitempty"`
	HeardMasked    uint32      `cbor:"6,keyasint,omitempty"`
	HeardDigitless uint32      `cbor:"7,keyasint,omitempty"`
	Text           *text       `cbor:"8,keyasint,omitempty"`
	Calls          []replyCall `cbor:"9,keyasint,omitempty"`
	AskedForTools  bool        `cbor:"10,keyasint,omitempty"`
	Prompted       bool        `cbor:"11,keyasint,omitempty"`
	Withheld       bool        `cbor:"12,keyasint,omitempty"`
	Failed         bool        `cbor:"13,keyasint,omitempty"`
	Implied        bool        `cbor:"14,keyasint,omitempty"`
	Target         genai.Mark  `cbor:"15,keyasint,omitempty"`
	Wrapping       genai.Mark  `cbor:"16,keyasint,omitempty"`
}

func savePastReply(v *detect.Reply) pastReply {
	return pastReply{
		Span: spanRef(v.Span), Start: v.Start, End: v.End, Cost: int64(v.Cost), Run: v.Run, Text: (*text)(v.Text),
		Calls: each(v.Calls, saveReplyCall), AskedForTools: v.AskedForTools, Prompted: v.Prompted, Withheld: v.Withheld,
		Failed: v.Failed, Implied: v.Implied,
		Target: v.Target, Wrapping: v.Wrapping,
		HeardMasked: uint32(v.Heard.Masked), HeardDigitless: uint32(v.Heard.Digitless),
	}
}

func loadPastReply(v *pastReply) detect.Reply {
	return detect.Reply{
		Span: detect.SpanRef(v.Span), Start: v.Start, End: v.End, Cost: pricing.Nanos(v.Cost), Run: v.Run,
		Text: (*detect.Text)(v.Text), Calls: each(v.Calls, loadReplyCall), AskedForTools: v.AskedForTools, Prompted: v.Prompted,
		Withheld: v.Withheld, Failed: v.Failed, Implied: v.Implied,
		Target: v.Target, Wrapping: v.Wrapping,
		Heard: genai.Fingerprint{Masked: genai.Mark(v.HeardMasked), Digitless: genai.Mark(v.HeardDigitless)},
	}
}

type text struct {
	Said     genai.Mark   `cbor:"1,keyasint"`
	CutAt    genai.Mark   `cbor:"2,keyasint,omitempty"`
	Inputs   genai.Inputs `cbor:"3,keyasint"`
	Words    genai.Sketch `cbor:"4,keyasint"`
	SaidSum  uint32       `cbor:"5,keyasint,omitempty"`
	InputSum uint32       `cbor:"6,keyasint,omitempty"`
}

type replyCall struct {
	Span     uint64     `cbor:"1,keyasint,omitempty"`
	Quote    uint8      `cbor:"2,keyasint,omitempty"`
	Tool     string     `cbor:"3,keyasint"`
	Likeness likeness   `cbor:"4,keyasint,omitzero"`
	Failed   bool       `cbor:"5,keyasint,omitempty"`
	End      int64      `cbor:"6,keyasint,omitempty"`
	Says     genai.Says `cbor:"7,keyasint,omitempty"`
}

func saveReplyCall(v *detect.ReplyCall) replyCall {
	return replyCall{Span: v.Span, Quote: v.Quote, Tool: v.Tool, Likeness: likeness(v.Likeness), Failed: v.Failed, Says: v.Says, End: v.End}
}

func loadReplyCall(v *replyCall) detect.ReplyCall {
	return detect.ReplyCall{Span: v.Span, Quote: v.Quote, Tool: v.Tool, Likeness: detect.Likeness(v.Likeness), Failed: v.Failed, Says: v.Says, End: v.End}
}

type likeness struct {
	Same   genai.Mark `cbor:"1,keyasint,omitempty"`
	Near   genai.Mark `cbor:"2,keyasint,omitempty"`
	Result genai.Mark `cbor:"3,keyasint,omitempty"`
}
