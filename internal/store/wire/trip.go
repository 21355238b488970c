package wire

import (
	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/records"
	"github.com/otel-runguard/runguard/internal/state"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

type tripRecord struct {
	ID     uint64      `cbor:"1,keyasint"`
	Own    tripPart    `cbor:"2,keyasint"`
	Others []*tripPart `cbor:"3,keyasint,omitempty"`
}

func saveTrip(r *records.PastTrip) *tripRecord {
	return &tripRecord{ID: r.ID, Own: saveTripPart(&r.Own), Others: eachPointer(r.Others, saveTripPart)}
}

func loadTrip(r *tripRecord) *records.PastTrip {
	return &records.PastTrip{ID: r.ID, Own: loadTripPart(&r.Own), Others: eachPointer(r.Others, loadTripPart)}
}

type tripPart struct {
	Version        version   `cbor:"1,keyasint"`
	Finding        finding   `cbor:"2,keyasint,omitzero"`
	Action         string    `cbor:"3,keyasint,omitempty"`
	Session        *key      `cbor:"4,keyasint,omitempty"`
	SessionCost    int64     `cbor:"5,keyasint,omitempty"`
	Breaker        string    `cbor:"6,keyasint,omitempty"`
	Budget         *budgetID `cbor:"7,keyasint,omitempty"`
	Parent         spanRef   `cbor:"8,keyasint,omitzero"`
	Service        string    `cbor:"9,keyasint,omitempty"`
	SessionService string    `cbor:"10,keyasint,omitempty"`
}

func saveTripPart(p *state.Part[records.Trip]) tripPart {
	t := &p.Data
	return tripPart{
		Version: saveVersion(p), Finding: saveFinding(&t.Finding), Action: string(t.Action),
		Session: (*key)(t.Session), SessionCost: int64(t.SessionCost), Breaker: string(t.Breaker),
		Budget: optional(t.Budget, saveBudgetID), Parent: spanRef(t.Parent), Service: t.Service, SessionService: t.SessionService,
	}
}

func loadTripPart(p *tripPart) state.Part[records.Trip] {
	return loadPart(p.Version, totals{}, nil, records.Trip{
		Finding: loadFinding(&p.Finding), Action: detect.Action(p.Action),
		Session: (*tracetree.Key)(p.Session), SessionCost: pricing.Nanos(p.SessionCost), Breaker: breaker.State(p.Breaker),
		Budget: optional(p.Budget, loadBudgetID), Parent: detect.SpanRef(p.Parent), Service: p.Service, SessionService: p.SessionService,
	})
}

func (p *tripPart) sound() bool { return p != nil }
