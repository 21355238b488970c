package wire

import (
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/spend"
	"github.com/otel-runguard/runguard/internal/state"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

type version struct {
	Writer uint64 `cbor:"1,keyasint"`
	Seq    uint64 `cbor:"2,keyasint"`
	Since  int64  `cbor:"3,keyasint,omitempty"`
}

func saveVersion[Data any](p *state.Part[Data]) version { return version{p.Writer, p.Seq, p.Since} }

type folded struct {
	Writer uint64 `cbor:"1,keyasint"`
	Totals totals `cbor:"2,keyasint,omitzero"`
}

func saveFolded(v *state.Folded) folded {
	return folded{Writer: v.Writer, Totals: totals(v.Totals)}
}

func loadFolded(v *folded) state.Folded {
	return state.Folded{Writer: v.Writer, Totals: pricing.Totals(v.Totals)}
}

type totals struct {
	Cost         pricing.Nanos `cbor:"1,keyasint,omitempty"`
	Guessed      pricing.Nanos `cbor:"6,keyasint,omitempty"`
	InputTokens  int64         `cbor:"2,keyasint,omitempty"`
	CachedTokens int64         `cbor:"7,keyasint,omitempty"`
	OutputTokens int64         `cbor:"3,keyasint,omitempty"`
	ModelCalls   int64         `cbor:"4,keyasint,omitempty"`
	ToolCalls    int64         `cbor:"5,keyasint,omitempty"`
}

type modelShare struct {
	Model  string `cbor:"1,keyasint,omitempty"`
	Totals totals `cbor:"2,keyasint,omitzero"`
}

func saveModelShare(v *spend.Share) modelShare {
	return modelShare{Model: v.Name, Totals: totals(v.Totals)}
}

func loadModelShare(v *modelShare) spend.Share {
	return spend.Share{Name: v.Model, Totals: pricing.Totals(v.Totals)}
}

type key struct {
	ID     string `cbor:"1,keyasint"`
	Scope  string `cbor:"2,keyasint,omitempty"`
	Hash   uint64 `cbor:"3,keyasint"`
	Rank   uint8  `cbor:"4,keyasint,omitempty"`
	Chosen bool   `cbor:"5,keyasint,omitempty"`
}

type spanRef struct {
	Trace [16]byte `cbor:"1,keyasint"`
	Span  uint64   `cbor:"2,keyasint"`
}

func saveSpanRef(v *detect.SpanRef) spanRef { return spanRef(*v) }
func loadSpanRef(v *spanRef) detect.SpanRef { return detect.SpanRef(*v) }

// appLimits has no use for At any more.
type appLimits struct {
	At                 int64   `cbor:"1,keyasint"`
	Budget             int64   `cbor:"2,keyasint,omitempty"`
	CostDriftRatio     float64 `cbor:"3,keyasint,omitempty"`
	ValidationFailures int32   `cbor:"4,keyasint,omitempty"`
	ToolRepeats        int32   `cbor:"5,keyasint,omitempty"`
	MaxDepth           int32   `cbor:"6,keyasint,omitempty"`
}

func saveLimits(v *genai.Limits) appLimits {
	return appLimits{
		Budget: int64(v.Budget), CostDriftRatio: v.CostDriftRatio, ValidationFailures: v.ValidationFailures,
		ToolRepeats: v.ToolRepeats, MaxDepth: v.MaxDepth,
	}
}

func loadLimits(v *appLimits) genai.Limits {
	return genai.Limits{
		Budget: pricing.Nanos(v.Budget), CostDriftRatio: v.CostDriftRatio, ValidationFailures: v.ValidationFailures,
		ToolRepeats: v.ToolRepeats, MaxDepth: v.MaxDepth,
	}
}

type label struct {
	Name  string `cbor:"1,keyasint"`
	Value string `cbor:"2,keyasint"`
}

func saveLabels(v *tracetree.Labels) []label {
	if v == nil {
		return nil
	}
	return each(*v, func(l *tracetree.Label) label { return label(*l) })
}

func loadLabels(v []label) *tracetree.Labels {
	if v == nil {
		return nil
	}
	return new(tracetree.Labels(each(v, func(l *label) tracetree.Label { return tracetree.Label(*l) })))
}

type account struct {
	Service  string  `cbor:"1,keyasint,omitempty"`
	Labels   []label `cbor:"2,keyasint,omitempty"`
	Resource []label `cbor:"3,keyasint,omitempty"`
	End      int64   `cbor:"4,keyasint,omitempty"`
	Root     []label `cbor:"5,keyasint,omitempty"`
}

func saveAccount(v *ledger.Account) account {
	return account{Service: v.Service, Labels: saveLabels(v.Labels), Resource: saveLabels(v.Resource), Root: saveLabels(v.Root), End: v.End}
}

func loadAccount(v *account) ledger.Account {
	return ledger.Account{
		Service: v.Service, Labels: loadLabels(v.Labels), Resource: loadLabels(v.Resource), Root: loadLabels(v.Root), End: v.End,
	}
}

type call struct {
	Span         spanRef    `cbor:"1,keyasint"`
	Start        int64      `cbor:"2,keyasint"`
	End          int64      `cbor:"3,keyasint"`
	Run          uint64     `cbor:"4,keyasint"`
	Reply        int64      `cbor:"5,keyasint"`
	Tool         string     `cbor:"6,keyasint"`
	Arguments    uint64     `cbor:"7,keyasint,omitempty"`
	Outcome      uint64     `cbor:"8,keyasint,omitempty"`
	Words        *[]uint32  `cbor:"9,keyasint,omitempty"`
	Prompt       uint32     `cbor:"10,keyasint,omitempty"`
	Quote        uint8      `cbor:"11,keyasint,omitempty"`
	Failed       bool       `cbor:"12,keyasint,omitempty"`
	ReplyGuessed bool       `cbor:"13,keyasint,omitempty"`
	ReplyEnd     int64      `cbor:"14,keyasint,omitempty"`
	Same         uint32     `cbor:"15,keyasint,omitempty"`
	Task         uint32     `cbor:"16,keyasint,omitempty"`
	Copies       uint8      `cbor:"17,keyasint,omitempty"`
	OnlyStatus   bool       `cbor:"18,keyasint,omitempty"`
	Near         uint32     `cbor:"19,keyasint,omitempty"`
	Long         bool       `cbor:"20,keyasint,omitempty"`
	Says         genai.Says `cbor:"21,keyasint,omitempty"`
}

func saveCall(v *detect.Call) call {
	return call{
		Span: spanRef(v.Span), Start: v.Start, End: v.End, Run: v.Run, Reply: v.Reply, ReplyEnd: v.ReplyEnd, Tool: v.Tool,
		Arguments: uint64(v.Arguments), Outcome: uint64(v.Outcome), Words: (*[]uint32)(v.Words), Same: uint32(v.Same),
		Near: uint32(v.Near), Task: uint32(v.Task), Prompt: v.Prompt, Quote: v.Quote, Copies: v.Copies, Failed: v.Failed,
		Long: v.Long, Says: v.Says, OnlyStatus: v.OnlyStatus, ReplyGuessed: v.ReplyGuessed,
	}
}

func loadCall(v *call) detect.Call {
	return detect.Call{
		Span: detect.SpanRef(v.Span), Start: v.Start, End: v.End, Run: v.Run, Reply: v.Reply, ReplyEnd: v.ReplyEnd, Tool: v.Tool,
		Arguments: genai.Digest(v.Arguments), Outcome: genai.Digest(v.Outcome), Words: (*genai.Words)(v.Words),
		Same: genai.Mark(v.Same), Near: genai.Mark(v.Near), Task: genai.Mark(v.Task), Prompt: v.Prompt, Quote: v.Quote,
		Copies: v.Copies, Failed: v.Failed, Long: v.Long, Says: v.Says, OnlyStatus: v.OnlyStatus, ReplyGuessed: v.ReplyGuessed,
	}
}

type validation struct {
	Fields []string `cbor:"1,keyasint"`
	Count  int      `cbor:"2,keyasint"`
	Blind  bool     `cbor:"3,keyasint,omitempty"`
	Tool   string   `cbor:"4,keyasint,omitempty"`
}

type finding struct {
	Detector   string    `cbor:"1,keyasint"`
	Pattern    string    `cbor:"2,keyasint"`
	Reason     string    `cbor:"3,keyasint"`
	Observed   float64   `cbor:"4,keyasint"`
	Threshold  float64   `cbor:"5,keyasint"`
	Guess      bool      `cbor:"6,keyasint,omitempty"`
	Agent      string    `cbor:"7,keyasint,omitempty"`
	Tool       string    `cbor:"8,keyasint,omitempty"`
	Fields     []string  `cbor:"9,keyasint,omitempty"`
	Path       []string  `cbor:"10,keyasint,omitempty"`
	Span       spanRef   `cbor:"11,keyasint"`
	Time       int64     `cbor:"12,keyasint"`
	Evidence   []spanRef `cbor:"13,keyasint,omitempty"`
	WarnsFirst bool      `cbor:"14,keyasint,omitempty"`
	OnlyWarns  bool      `cbor:"15,keyasint,omitempty"`
	Since      int64     `cbor:"16,keyasint,omitempty"`
	Scattered  bool      `cbor:"17,keyasint,omitempty"`
	Tools      []string  `cbor:"18,keyasint,omitempty"`
}

func saveFinding(v *detect.Finding) finding {
	return finding{
		Detector: string(v.Detector), Pattern: v.Pattern, Reason: v.Reason, Observed: v.Observed, Threshold: v.Threshold,
		Guess: v.Guess, WarnsFirst: v.WarnsFirst, OnlyWarns: v.OnlyWarns, Agent: v.Agent, Tool: v.Tool, Fields: v.Fields,
		Path: v.Path, Span: spanRef(v.Span), Time: v.Time, Since: v.Since, Scattered: v.Scattered, Tools: v.Tools, Evidence: each(v.Evidence, saveSpanRef),
	}
}

func loadFinding(v *finding) detect.Finding {
	return detect.Finding{
		Detector: detect.Detector(v.Detector), Pattern: v.Pattern, Reason: v.Reason, Observed: v.Observed, Threshold: v.Threshold,
		Guess: v.Guess, WarnsFirst: v.WarnsFirst, OnlyWarns: v.OnlyWarns, Agent: v.Agent, Tool: v.Tool, Fields: v.Fields,
		Path: v.Path, Span: detect.SpanRef(v.Span), Time: v.Time, Since: v.Since, Scattered: v.Scattered, Tools: v.Tools, Evidence: each(v.Evidence, loadSpanRef),
	}
}
