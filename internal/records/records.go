// Package records has the tables of what collectors keep together: sessions, tools, budgets'
// keys, services' days and past trips. It says how long each record lives, and which are forgotten first.
package records

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/policy"
	"github.com/otel-runguard/runguard/internal/replica"
	"github.com/otel-runguard/runguard/internal/session"
	"github.com/otel-runguard/runguard/internal/spend"
	"github.com/otel-runguard/runguard/internal/state"
	"github.com/otel-runguard/runguard/internal/toolhealth"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// ToolLifetime is how long an unused tool's history is kept.
const ToolLifetime = 24 * time.Hour

// spenderFraction is the part of its limit from which a session or key outlives others.
const spenderFraction = 0.1

// Settings is what records are judged by.
type Settings struct {
	Policies *policy.Set
	Budgets  budget.Budgets
	// IdleTimeout and Cooldown are in nanoseconds.
	IdleTimeout, Cooldown int64
	Grace                 int
	// Replay keeps every period, to report it.
	Replay  bool
	Readers state.Readers
}

// Room is each table's limit.
type Room struct{ Sessions, Tools, BudgetKeys, Days, Trips state.Size }

// Tables is safe for concurrent use. Whoever holds records of several kinds takes them in this order.
type Tables struct {
	Settings
	Stamps     ledger.Stamps
	Sessions   *replica.Table[*tracetree.Key, session.Data]
	Tools      *replica.Table[toolhealth.ID, toolhealth.Data]
	BudgetKeys *replica.Table[budget.ID, budget.Data]
	Days       *replica.Table[spend.ID, spend.Data]
	Trips      *replica.Table[uint64, Trip]
	// All lists those.
	All []replica.Shared

	// swept is the quarter of an hour in which budgets, days and trips were last swept.
	swept  atomic.Int64
	surges atomic.Pointer[map[string]*spend.Surge]
}

// New returns empty tables.
func New(settings Settings, room Room) *Tables {
	t := &Tables{Settings: settings}
	t.Sessions = replica.NewTable(t.sessionKind(), room.Sessions, t.Readers, &t.Stamps)
	t.Tools = replica.NewTable(toolKind, room.Tools, t.Readers, &t.Stamps)
	t.BudgetKeys = replica.NewTable(t.keyKind(), room.BudgetKeys, t.Readers, &t.Stamps)
	t.Days = replica.NewTable(dayKind, room.Days, t.Readers, &t.Stamps)
	t.Trips = replica.NewTable(tripKind, room.Trips, t.Readers, &t.Stamps)
	t.All = []replica.Shared{t.Sessions, t.Tools, t.BudgetKeys, t.Days, t.Trips}
	return t
}

// Of returns the table of a subject's kind.
func (t *Tables) Of(subject replica.Subject) replica.Shared {
	return t.All[slices.IndexFunc(t.All, func(table replica.Shared) bool { return table.KindName() == subject.Kind })]
}

// SubjectOf returns that of a record of any kind.
func SubjectOf(record any) replica.Subject {
	switch r := record.(type) {
	case *session.Record:
		return replica.Subject{Kind: replica.SessionKind, Hash: r.ID.Hash}
	case *toolhealth.Record:
		return replica.Subject{Kind: replica.ToolKind, Hash: toolKind.Hash(r.ID)}
	case *budget.Record:
		return replica.Subject{Kind: replica.BudgetKind, Hash: r.ID.Hash()}
	case *spend.Record:
		return replica.Subject{Kind: replica.DayKind, Hash: r.ID.Hash()}
	case *PastTrip:
		return replica.Subject{Kind: replica.TripKind, Hash: r.ID}
	}
	return replica.Subject{}
}

// Sweep forgets what has expired.
func (t *Tables) Sweep(w replica.Work) {
	t.Sessions.Sweep(w, t.IdleTimeout)
	t.Tools.Sweep(w, int64(ToolLifetime))
	if quarter := w.Times().Now / ledger.FinestPeriod; t.swept.Swap(quarter) != quarter {
		t.BudgetKeys.Sweep(w, 0)
		t.Days.Sweep(w, 0)
		t.Trips.Sweep(w, int64(TripLifetime))
	}
}

var toolKind = replica.Kind[toolhealth.ID, toolhealth.Data]{
	Name: replica.ToolKind, Keep: toolhealth.Keep, Rebased: toolhealth.Rebased,
	// A tool in use never expires, and would otherwise gather parts with every deploy.
	PartLifetime: int64(ToolLifetime), ShortestLife: int64(ToolLifetime),
	Hash: func(id toolhealth.ID) uint64 { return tracetree.HashKey(id.Service, id.Tool) },
	Appraise: func(_ replica.Times, r *toolhealth.Record, used int64) replica.Appraisal {
		standing := state.Standing{Owner: state.Owner{Service: r.ID.Service}, Bytes: toolhealth.Health{Record: r}.Bytes()}
		return replica.Appraisal{Standing: standing, Until: used + int64(ToolLifetime)}
	},
}
