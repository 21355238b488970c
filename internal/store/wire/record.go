// Package wire is the stored format: its structs, and the way between them and the engine's. A field's number is never reused.
// Where a struct has the same fields as the engine's, a plain conversion has the compiler check that none is left out.
package wire

import (
	"errors"
	"slices"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/records"
	"github.com/otel-runguard/runguard/internal/session"
	"github.com/otel-runguard/runguard/internal/spend"
	"github.com/otel-runguard/runguard/internal/state"
	"github.com/otel-runguard/runguard/internal/toolhealth"
	"github.com/otel-runguard/runguard/internal/traces"
)

// Record is one stored value. Exactly one of its pointers is set.
type Record struct {
	Used    int64          `cbor:"1,keyasint,omitempty"`
	Session *sessionRecord `cbor:"2,keyasint,omitempty"`
	Trace   *traceRecord   `cbor:"3,keyasint,omitempty"`
	Tool    *toolRecord    `cbor:"4,keyasint,omitempty"`
	Budget  *budgetRecord  `cbor:"5,keyasint,omitempty"`
	Trip    *tripRecord    `cbor:"6,keyasint,omitempty"`
	Page    *page          `cbor:"7,keyasint,omitempty"`
	Day     *dayRecord     `cbor:"8,keyasint,omitempty"`
}

// Save returns the stored form of a replica.Saved's value. It points into that, so it must be encoded at once.
func Save(value any, used int64) *Record {
	r := &Record{Used: used}
	switch v := value.(type) {
	case *traces.Trace:
		r.Trace = saveTrace(v)
	case *session.Record:
		r.Session = saveSession(v)
	case *toolhealth.Record:
		r.Tool = saveTool(v)
	case *budget.Record:
		r.Budget = saveBudget(v)
	case *spend.Record:
		r.Day = saveDay(v)
	case *records.PastTrip:
		r.Trip = saveTrip(v)
	}
	return r
}

var errInconsistent = errors.New("the record contradicts itself")

// Load returns the value of a replica.Saved, and refuses what the engine could not work with.
func (r *Record) Load() (any, error) {
	kinds := 0
	for _, set := range [...]bool{r.Session != nil, r.Trace != nil, r.Tool != nil, r.Budget != nil, r.Trip != nil, r.Page != nil, r.Day != nil} {
		if set {
			kinds++
		}
	}
	switch {
	case kinds != 1 || r.Used < 0:
	case r.Trace != nil:
		return loadTrace(r.Trace)
	case r.Session != nil:
		live := loadSession(r.Session)
		return checked(live, live.ID.Sound() && sound(&r.Session.Own, r.Session.Others))
	case r.Tool != nil:
		return checked(loadTool(r.Tool), sound(&r.Tool.Own, r.Tool.Others))
	case r.Budget != nil:
		return checked(loadBudget(r.Budget), sound(&r.Budget.Own, r.Budget.Others))
	case r.Day != nil:
		return checked(loadDay(r.Day), r.Day.sound())
	case r.Trip != nil:
		return checked(loadTrip(r.Trip), sound(&r.Trip.Own, r.Trip.Others))
	}
	return nil, errInconsistent
}

func sound[Part interface{ sound() bool }](own Part, others []Part) bool {
	return own.sound() && !slices.ContainsFunc(others, func(p Part) bool { return !p.sound() })
}

func checked[ID, Data any](r *state.Record[ID, Data], sound bool) (any, error) {
	for i := 0; sound && i < len(r.Others); i++ {
		sound = r.Others[i].Writer != r.Own.Writer && (i == 0 || r.Others[i].Writer > r.Others[i-1].Writer)
	}
	if !sound || r.Own.Writer == 0 {
		return nil, errInconsistent
	}
	return r, nil
}
