package wire

import (
	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/spend"
	"github.com/otel-runguard/runguard/internal/state"
)

type budgetRecord struct {
	ID     budgetID      `cbor:"1,keyasint"`
	Own    budgetPart    `cbor:"2,keyasint"`
	Others []*budgetPart `cbor:"3,keyasint,omitempty"`
}

func saveBudget(r *budget.Record) *budgetRecord {
	return &budgetRecord{ID: saveBudgetID(&r.ID), Own: saveBudgetPart(&r.Own), Others: eachPointer(r.Others, saveBudgetPart)}
}

func loadBudget(r *budgetRecord) *budget.Record {
	return &budget.Record{ID: loadBudgetID(&r.ID), Own: loadBudgetPart(&r.Own), Others: eachPointer(r.Others, loadBudgetPart)}
}

type budgetID struct {
	Name  string `cbor:"1,keyasint"`
	Key   string `cbor:"2,keyasint,omitempty"`
	Start int64  `cbor:"3,keyasint"`
	End   int64  `cbor:"4,keyasint"`
}

func saveBudgetID(v *budget.ID) budgetID {
	return budgetID{Name: v.Name, Key: v.Key, Start: v.Start, End: v.End}
}

func loadBudgetID(v *budgetID) budget.ID {
	return budget.ID{Name: v.Name, Key: v.Key, Window: budget.Window{Start: v.Start, End: v.End}}
}

type budgetPart struct {
	Version  version      `cbor:"1,keyasint"`
	Totals   totals       `cbor:"2,keyasint,omitzero"`
	Raised   int64        `cbor:"3,keyasint,omitempty"`
	RaisedAt int64        `cbor:"4,keyasint,omitempty"`
	Near     int64        `cbor:"5,keyasint,omitempty"`
	Spent    int64        `cbor:"6,keyasint,omitempty"`
	Last     spanRef      `cbor:"7,keyasint,omitzero"`
	Folded   []folded     `cbor:"8,keyasint,omitempty"`
	Short    int64        `cbor:"9,keyasint,omitempty"`
	Stopped  int64        `cbor:"10,keyasint,omitempty"`
	Alerted  bool         `cbor:"11,keyasint,omitempty"`
	Models   []modelShare `cbor:"12,keyasint,omitempty"`
}

func saveBudgetPart(p *state.Part[budget.Data]) budgetPart {
	d := &p.Data
	return budgetPart{
		Version: saveVersion(p), Totals: totals(p.Totals), Folded: each(p.Folded, saveFolded),
		Raised: int64(d.Raised), RaisedAt: d.RaisedAt, Near: int64(d.Near), Spent: int64(d.Spent), Last: spanRef(d.Last), Alerted: d.Alerted,
		Short: int64(d.Short), Stopped: int64(d.Stopped), Models: each(d.Models, saveModelShare),
	}
}

func loadBudgetPart(p *budgetPart) state.Part[budget.Data] {
	return loadPart(p.Version, p.Totals, p.Folded, budget.Data{
		Raised: pricing.Nanos(p.Raised), RaisedAt: p.RaisedAt, Near: pricing.Nanos(p.Near), Spent: pricing.Nanos(p.Spent), Last: detect.SpanRef(p.Last),
		Alerted: p.Alerted, Short: pricing.Nanos(p.Short), Stopped: pricing.Nanos(p.Stopped), Models: each(p.Models, loadModelShare),
	})
}

func (p *budgetPart) sound() bool { return p != nil && len(p.Models) <= spend.MaxModels }
