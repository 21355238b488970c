package query

import (
	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/session"
	"github.com/otel-runguard/runguard/internal/spend"
)

// ModelsOfKey splits the spend under an ID, the costliest model first.
func (v *View) ModelsOfKey(id budget.ID) (models []spend.Share) {
	v.tables.BudgetKeys.Read(v.from.Times(), id.Hash(), func(r *budget.Record, _ int64) { models = budget.Models(r) })
	return models
}

// AddModels sets the Models of the few sessions that are shown.
func (v *View) AddModels(sessions []Standing) {
	t := v.from.Times()
	for i := range sessions {
		s := &sessions[i]
		v.tables.Sessions.Read(t, s.key.Hash, func(r *session.Record, _ int64) { s.Models = session.Session{Record: r}.Models() })
	}
}
