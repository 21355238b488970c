// Package query answers questions about the engine's state: the gate's, and those of the pages and metrics.
// Asking changes no record and keeps none alive. Only Admit leaves something behind: a hold.
package query

import (
	"slices"
	"strings"

	"github.com/otel-runguard/runguard/internal/blindspot"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/names"
	"github.com/otel-runguard/runguard/internal/policy"
	"github.com/otel-runguard/runguard/internal/records"
	"github.com/otel-runguard/runguard/internal/replica"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Sources is what a View reads.
type Sources struct {
	Tables     *records.Tables
	BlindSpots *blindspot.Book
	Times      func() replica.Times
	// WithTree calls use with a trace's tree, if there is one.
	WithTree   func(trace detect.TraceID, use func(*tracetree.Tree))
	Holds      *ledger.Holds
	Forecaster *ledger.Forecaster
	// SessionKeys and ScopeKeys are those of the config.
	SessionKeys, ScopeKeys []string
}

// View is safe for concurrent use.
type View struct {
	from   Sources
	tables *records.Tables
	// labelKeys are the attributes that budgets are kept by.
	labelKeys []string
	aliases   aliases
}

// New returns a view of an engine's state.
func New(from Sources) *View {
	return &View{from: from, tables: from.Tables, labelKeys: from.Tables.Budgets.Attributes()}
}

// KeyOf returns the key of a session that a person or program names, spelled as spans give it.
func (v *View) KeyOf(scope, id string) *tracetree.Key {
	scope = names.Clean(names.Respell(scope, len(v.from.ScopeKeys)), names.MaxID)
	return tracetree.NewKey(strings.Clone(scope), names.Clean(id, names.MaxID), 0)
}

// NamesSession reports whether an attribute or baggage key is one of session.keys.
func (v *View) NamesSession(key string) bool { return slices.Contains(v.from.SessionKeys, key) }

// NamesBudgetKey reports whether some budget is kept by an attribute or baggage key.
func (v *View) NamesBudgetKey(key string) bool { return slices.Contains(v.labelKeys, key) }

// Scoped reports whether session.scope is set.
func (v *View) Scoped() bool { return len(v.from.ScopeKeys) > 0 }

// Policies returns the services' settings.
func (v *View) Policies() *policy.Set { return v.tables.Policies }

// Observing reports whether the mode is observe for any service.
func (v *View) Observing() bool {
	return slices.ContainsFunc(v.Policies().All(), func(p *policy.Policy) bool { return p.Mode == policy.Observe })
}
