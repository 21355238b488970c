package spend

import (
	"slices"

	"github.com/otel-runguard/runguard/internal/compact"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/state"
)

// MaxModels bounds a Models.
const MaxModels = 16

// Models is what one collector has charged to a session or a budget key, by model.
// It only explains the record's totals, so a fold need not keep it.
type Models []Share

// With returns the models with a charge or a withdrawal. None is ever removed, so that a withdrawal finds its charge.
func (m Models) With(model string, totals pricing.Totals) Models {
	for i := range m {
		if m[i].Name == model {
			m[i].Add(totals)
			return m
		}
	}
	if len(m) == MaxModels {
		return m
	}
	return append(m, Share{model, totals})
}

var shareBytes = compact.SizeOf[Share]()

// Bytes returns about how much memory the models keep alive.
func (m Models) Bytes() int {
	bytes := cap(m) * shareBytes
	for i := range m {
		bytes += len(m[i].Name)
	}
	return bytes
}

// ByModel splits a record's totals, the costliest first. What no part has kept by model is Other's.
func ByModel[ID, Data any](r *state.Record[ID, Data], modelsOf func(*Data) Models) []Share {
	all := sums[string]{}
	for part := range r.Parts() {
		for _, share := range modelsOf(&part.Data) {
			all.add(share.Name, &share.Totals)
		}
	}
	rest := r.Totals()
	for _, totals := range all {
		*totals = totals.Positive()
		rest = rest.Minus(*totals)
	}
	all.add(Other, new(rest.Positive()))
	return slices.DeleteFunc(ranked(all), func(s Share) bool { return s.Cost == 0 && s.ModelCalls == 0 })
}
