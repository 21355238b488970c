package report

import (
	"cmp"
	"strings"

	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/spend"
)

// modelTable splits the spend of a session or a budget key.
func modelTable(title string, models []spend.Share, all *pricing.Totals) *table {
	return shareTable("models", title, "Model", models, all, modelName)
}

func modelName(name string) cell {
	if name == spend.Other {
		return cell{Aside: "not kept by model"}
	}
	return lineName(name)
}

// notedModels bounds those named beneath a session's row.
const notedModels = 3

// modelNotes names a session's costliest models, if it has any.
func modelNotes(models []spend.Share) []cell {
	if len(models) == 0 {
		return nil
	}
	var named []string
	for _, model := range models[:min(len(models), notedModels)] {
		name := modelName(model.Name)
		named = append(named, cmp.Or(name.Text, name.Aside)+" "+cost(&model.Totals))
	}
	if more := len(models) - notedModels; more > 0 {
		named = append(named, "and "+count(int64(more))+" more")
	}
	return []cell{{Aside: "By model: " + strings.Join(named, ", ")}}
}
