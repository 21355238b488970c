package wire

import (
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/session"
	"github.com/otel-runguard/runguard/internal/spend"
	"github.com/otel-runguard/runguard/internal/state"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

type sessionRecord struct {
	ID     *key           `cbor:"1,keyasint"`
	Own    sessionPart    `cbor:"2,keyasint"`
	Others []*sessionPart `cbor:"3,keyasint,omitempty"`
}

func saveSession(r *session.Record) *sessionRecord {
	return &sessionRecord{ID: (*key)(r.ID), Own: saveSessionPart(&r.Own), Others: eachPointer(r.Others, saveSessionPart)}
}

func loadSession(r *sessionRecord) *session.Record {
	return &session.Record{ID: (*tracetree.Key)(r.ID), Own: loadSessionPart(&r.Own), Others: eachPointer(r.Others, loadSessionPart)}
}

// sessionPart no longer has key 13. Service and Since are only read.
type sessionPart struct {
	Version     version        `cbor:"1,keyasint"`
	Totals      totals         `cbor:"2,keyasint"`
	Service     string         `cbor:"3,keyasint,omitempty"`
	Since       int64          `cbor:"4,keyasint,omitempty"`
	Last        spanRef        `cbor:"5,keyasint"`
	LastEnd     int64          `cbor:"6,keyasint,omitempty"`
	Limits      *appLimits     `cbor:"7,keyasint,omitempty"`
	Calls       []call         `cbor:"8,keyasint,omitempty"`
	Turns       []turn         `cbor:"9,keyasint,omitempty"`
	Endings     []ending       `cbor:"10,keyasint,omitempty"`
	Breaker     *breakerRecord `cbor:"11,keyasint,omitempty"`
	EarlyTraces []earlyTrace   `cbor:"12,keyasint,omitempty"`
	Folded      []folded       `cbor:"14,keyasint,omitempty"`
	Progress    progress       `cbor:"15,keyasint,omitzero"`
	Hooks       *hooks         `cbor:"16,keyasint,omitempty"`
	Sums        []sums         `cbor:"17,keyasint,omitempty"`
	Accounts    []account      `cbor:"18,keyasint,omitempty"`
	PaidHour    int32          `cbor:"19,keyasint,omitempty"`
	Models      []modelShare   `cbor:"20,keyasint,omitempty"`
}

func saveSessionPart(p *state.Part[session.Data]) sessionPart {
	d := &p.Data
	return sessionPart{
		Version: saveVersion(p), Totals: totals(p.Totals), Folded: each(p.Folded, saveFolded),
		EarlyTraces: each(d.EarlyTraces, func(t *session.EarlyTrace) earlyTrace { return earlyTrace(*t) }),
		Last:        spanRef(d.Last), LastEnd: d.LastEnd, Limits: optional(d.Limits, saveLimits), Accounts: each(d.Accounts, saveAccount),
		Calls: each(d.Memory.Storm.Calls, saveCall), Endings: each(d.Memory.Cascade.Endings, saveEnding),
		Progress: saveProgress(&d.Memory.Progress), Turns: each(d.Memory.Drift.Turns, saveTurn),
		Breaker: optional(d.Breaker, saveBreaker), Hooks: (*hooks)(d.Hooks), Sums: each(d.Sums, func(s *session.Sums) sums { return sums(*s) }), PaidHour: d.PaidHour,
		Models: each(d.Models, saveModelShare),
	}
}

func loadSessionPart(p *sessionPart) state.Part[session.Data] {
	d := session.Data{
		EarlyTraces: each(p.EarlyTraces, func(t *earlyTrace) session.EarlyTrace { return session.EarlyTrace(*t) }),
		Last:        detect.SpanRef(p.Last), LastEnd: p.LastEnd, Limits: optional(p.Limits, loadLimits), Accounts: each(p.Accounts, loadAccount),
		Memory: detect.Memory{
			Storm:    detect.StormMemory{Calls: each(p.Calls, loadCall)},
			Cascade:  detect.CascadeMemory{Endings: each(p.Endings, loadEnding)},
			Progress: loadProgress(&p.Progress),
			Drift:    detect.DriftMemory{Turns: each(p.Turns, loadTurn)},
		},
		Breaker: optional(p.Breaker, loadBreaker), Hooks: (*session.Hooks)(p.Hooks), Sums: each(p.Sums, func(s *sums) session.Sums { return session.Sums(*s) }), PaidHour: p.PaidHour,
		Models: each(p.Models, loadModelShare),
	}
	migrateEarlyTraces(p, &d)
	return loadPart(p.Version, p.Totals, p.Folded, d)
}

type sums struct {
	Writer        uint64        `cbor:"1,keyasint"`
	HookCalls     int64         `cbor:"2,keyasint,omitempty"`
	Forgiven      pricing.Nanos `cbor:"3,keyasint,omitempty"`
	ForgivenAfter int64         `cbor:"4,keyasint,omitempty"`
}

type hooks struct {
	At    int64         `cbor:"1,keyasint,omitempty"`
	Calls int64         `cbor:"2,keyasint,omitempty"`
	Cost  pricing.Nanos `cbor:"3,keyasint,omitempty"`
}

func (p *sessionPart) sound() bool {
	// mostTurns keeps a count of turns from overflowing.
	const mostTurns = 1 << 30
	if p == nil || !p.Progress.sound() || max(len(p.Calls), len(p.Turns), len(p.Endings), len(p.EarlyTraces), len(p.Sums)) > tracetree.LongestList {
		return false
	}
	if len(p.Accounts) > ledger.MaxAccounts || len(p.Models) > spend.MaxModels {
		return false
	}
	var turns int64
	for _, turn := range p.Turns {
		turns += int64(turn.Count)
		if turn.Count <= 0 || turns > mostTurns {
			return false
		}
	}
	return !slices.ContainsFunc(p.Endings, func(e ending) bool {
		return len(e.Failures) > tracetree.LongestList || slices.ContainsFunc(e.Failures, func(f failure) bool { return f.Invalid == nil })
	})
}

type earlyTrace struct {
	Service string `cbor:"1,keyasint,omitempty"`
	Since   int64  `cbor:"2,keyasint,omitempty"`
	Trace   uint64 `cbor:"3,keyasint,omitempty"`
	Rooted  bool   `cbor:"4,keyasint,omitempty"`
}

type turn struct {
	Span     spanRef `cbor:"1,keyasint,omitzero"`
	End      int64   `cbor:"2,keyasint"`
	Cost     int64   `cbor:"3,keyasint"`
	CallCost int64   `cbor:"4,keyasint"`
	Calls    int32   `cbor:"5,keyasint"`
	Count    int32   `cbor:"6,keyasint"`
}

func saveTurn(v *detect.Turn) turn {
	return turn{Span: spanRef(v.Span), End: v.End, Cost: int64(v.Cost), CallCost: int64(v.CallCost), Calls: v.Calls, Count: v.Count}
}

func loadTurn(v *turn) detect.Turn {
	return detect.Turn{
		Span: detect.SpanRef(v.Span), End: v.End, Cost: pricing.Nanos(v.Cost), CallCost: pricing.Nanos(v.CallCost), Calls: v.Calls,
		Count: v.Count,
	}
}

type ending struct {
	Agent     string    `cbor:"1,keyasint,omitempty"`
	Span      spanRef   `cbor:"2,keyasint"`
	Start     int64     `cbor:"3,keyasint"`
	End       int64     `cbor:"4,keyasint"`
	Failures  []failure `cbor:"5,keyasint,omitempty"`
	Continues bool      `cbor:"6,keyasint,omitempty"`
}

func saveEnding(v *detect.RunEnded) ending {
	return ending{
		Agent: v.Agent, Span: spanRef(v.Span), Start: v.Start, End: v.End, Failures: each(v.Failures, saveFailure),
		Continues: v.Continues,
	}
}

func loadEnding(v *ending) detect.RunEnded {
	return detect.RunEnded{
		Agent: v.Agent, Span: detect.SpanRef(v.Span), Start: v.Start, End: v.End, Failures: each(v.Failures, loadFailure),
		Continues: v.Continues,
	}
}

type failure struct {
	Span    spanRef     `cbor:"1,keyasint"`
	Time    int64       `cbor:"2,keyasint"`
	Invalid *validation `cbor:"3,keyasint"`
}

func saveFailure(v *detect.Failure) failure {
	return failure{Span: spanRef(v.Span), Time: v.Time, Invalid: (*validation)(v.Invalid)}
}

func loadFailure(v *failure) detect.Failure {
	return detect.Failure{Span: detect.SpanRef(v.Span), Time: v.Time, Invalid: (*genai.Validation)(v.Invalid)}
}
