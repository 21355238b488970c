package wire

import (
	"slices"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/session"
	"github.com/otel-runguard/runguard/internal/state"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

type sessionRecord struct {
	ID     *key           `cbor:"1,keyasint"`
	Own    sessionPart    `cbor:"2,keyasint"`
	Others []*sessionPart `cbor:"3,keyasint,omitempty"`
}

// sessionPart no longer has key 13.
type sessionPart struct {
	Version  version        `cbor:"1,keyasint"`
	Totals   totals         `cbor:"2,keyasint"`
	Service  string         `cbor:"3,keyasint,omitempty" live:"-"`
	Since    int64          `cbor:"4,keyasint,omitempty" live:"-"`
	Last     spanRef        `cbor:"5,keyasint" live:"Data.Last"`
	LastEnd  int64          `cbor:"6,keyasint,omitempty" live:"Data.LastEnd"`
	Limits   *appLimits     `cbor:"7,keyasint,omitempty" live:"Data.Limits"`
	Calls    []call         `cbor:"8,keyasint,omitempty" live:"Data.Calls"`
	Turns    []turn         `cbor:"9,keyasint,omitempty" live:"Data.Turns"`
	Endings  []ending       `cbor:"10,keyasint,omitempty" live:"Data.Endings"`
	Breaker  *breakerRecord `cbor:"11,keyasint,omitempty" live:"Data.Breaker"`
	Leads    []lead         `cbor:"12,keyasint,omitempty" live:"Data.Leads"`
	Folded   []folded       `cbor:"14,keyasint,omitempty"`
	Progress progress       `cbor:"15,keyasint,omitzero" live:"Data.Progress"`
	Hooks    *hooks         `cbor:"16,keyasint,omitempty" live:"Data.Hooks"`
	Sums     []sums         `cbor:"17,keyasint,omitempty" live:"Data.Sums"`
	Accounts []*account     `cbor:"18,keyasint,omitempty" live:"Data.Accounts"`
}

type sums struct {
	Writer       uint64 `cbor:"1,keyasint"`
	HookCalls    int64  `cbor:"2,keyasint,omitempty"`
	Carried      int64  `cbor:"3,keyasint,omitempty"`
	CarriedAfter int64  `cbor:"4,keyasint,omitempty"`
}

type hooks struct {
	At    int64 `cbor:"1,keyasint,omitempty"`
	Calls int64 `cbor:"2,keyasint,omitempty"`
	Cost  int64 `cbor:"3,keyasint,omitempty"`
}

// Service and Since are the first lead's, and all that a record without Leads has of them.
func (p *sessionPart) save(live any) {
	if leads := live.(*state.Part[session.Data]).Data.Leads; len(leads) > 0 {
		p.Service, p.Since = leads[0].Service, leads[0].Since
	}
}

func (p *sessionPart) load(live any) {
	if len(p.Leads) == 0 && p.Since != 0 {
		live.(*state.Part[session.Data]).Data.Leads = []session.Lead{{Service: p.Service, Since: p.Since, Rooted: true}}
	}
}

func (p *sessionPart) sound() bool {
	// mostTurns keeps a count of turns from overflowing.
	const mostTurns = 1 << 30
	if p == nil || !p.Progress.sound() || max(len(p.Calls), len(p.Turns), len(p.Endings), len(p.Leads), len(p.Sums)) > tracetree.LongestList {
		return false
	}
	if len(p.Accounts) > tracetree.MaxAccounts || slices.Contains(p.Accounts, nil) {
		return false
	}
	var turns int64
	for _, turn := range p.Turns {
		if turns += int64(turn.Count); turn.Count <= 0 || turns > mostTurns {
			return false
		}
	}
	return !slices.ContainsFunc(p.Endings, func(e ending) bool {
		return len(e.Failures) > tracetree.LongestList || slices.ContainsFunc(e.Failures, func(f failure) bool { return f.Invalid == nil })
	})
}

type lead struct {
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

type ending struct {
	Agent     string    `cbor:"1,keyasint,omitempty"`
	Span      spanRef   `cbor:"2,keyasint"`
	Start     int64     `cbor:"3,keyasint"`
	End       int64     `cbor:"4,keyasint"`
	Failures  []failure `cbor:"5,keyasint,omitempty"`
	Continues bool      `cbor:"6,keyasint,omitempty"`
}

type failure struct {
	Span    spanRef     `cbor:"1,keyasint"`
	Time    int64       `cbor:"2,keyasint"`
	Invalid *validation `cbor:"3,keyasint"`
}

type breakerRecord struct {
	Reports      []report `cbor:"1,keyasint,omitempty"`
	RecoveredAt  int64    `cbor:"2,keyasint,omitempty"`
	ResetAt      int64    `cbor:"3,keyasint,omitempty"`
	Baseline     int64    `cbor:"4,keyasint,omitempty"`
	Order        order    `cbor:"5,keyasint,omitzero"`
	Carried      int64    `cbor:"6,keyasint,omitempty"`
	CarriedAfter int64    `cbor:"7,keyasint,omitempty"`
}

type order struct {
	At     int64 `cbor:"1,keyasint"`
	Until  int64 `cbor:"2,keyasint"`
	Exempt bool  `cbor:"3,keyasint,omitempty"`
}

type report struct {
	Finding  finding `cbor:"1,keyasint"`
	At       int64   `cbor:"2,keyasint"`
	Blocks   bool    `cbor:"3,keyasint,omitempty" live:"-"`
	Lifted   bool    `cbor:"4,keyasint,omitempty"`
	Warns    bool    `cbor:"5,keyasint,omitempty" live:"-"`
	Recurred int     `cbor:"6,keyasint,omitempty"`
}

func (r *report) save(live any) {
	action := live.(*breaker.Report).Action
	r.Blocks, r.Warns = action == detect.Block, action == detect.Warn
}

func (r *report) load(live any) {
	switch action := &live.(*breaker.Report).Action; {
	case r.Blocks:
		*action = detect.Block
	case r.Warns:
		*action = detect.Warn
	default:
		*action = detect.Alert
	}
}
