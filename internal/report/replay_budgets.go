package report

import (
	"fmt"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/replay"
)

// refusals is what the budgets would have refused, for the headline.
func (r *Replay) refusals() (sentences []string) {
	for _, b := range r.Budgets {
		if b.Refuses() && b.CallsOver > 0 {
			sentences = append(sentences, fmt.Sprintf("Budget %q would have refused %s, worth %s.", b.Budget.Name, plural(b.CallsOver, "model call"), amount(b.Over)))
		}
	}
	return sentences
}

func (r *Replay) budgetTable() *table {
	t := &table{ID: "budgets", Title: "Budgets", Columns: []column{
		columnOf("Budget", idColumn), columnOf("Spend", numberColumn), columnOf("Keys", numberColumn), columnOf("At the limit", numberColumn),
		columnOf("Calls past it", numberColumn), columnOf("Spend past it", numberColumn),
	}}
	for _, b := range r.Budgets {
		line := row{Words: "budget/" + budget.Pattern, Notes: []cell{{Aside: terms(b.Budget)}}, Cells: []cell{
			plain(b.Budget.Name), plain(amount(b.Spend)), number(b.Keys), number(b.KeysReached), number(b.CallsOver), plain(amount(b.Over)),
		}}
		if b.Keys == 0 && b.Calls > 0 {
			line.Notes = append(line.Notes, plain("No call had "+some(b.Budget.By)+", so this budget would refuse nothing."))
		}
		if len(b.Periods) > 0 {
			line.Detail = func() detail { return budgetDetail(b) }
		}
		t.Rows = append(t.Rows, line)
	}
	return t
}

func budgetDetail(b *replay.BudgetUsage) detail {
	bars := map[budget.Window]bar{}
	var last budget.Window
	for window, period := range b.Periods {
		bars[window] = bar{Cost: period.Spend.Cost, Amount: amount(period.Spend), Marked: period.Reached}
		if window.End > last.End {
			last = window
		}
	}
	c := periodChart(b.Budget, bars, last)
	return detail{Title: c.Title, Charts: []chart{c}}
}

func (r *Replay) keyTable(most int) *table {
	t := &table{ID: "keys", Title: "Spend by key", Columns: []column{
		columnOf("Key", idColumn), columnOf("Budget", nameColumn), columnOf("Period", timeColumn), {Title: "Spend", Kind: numberColumn, Sorted: "descending"},
		columnOf("Limit", numberColumn), columnOf("Reached (UTC)", timeColumn), columnOf("Spend past it", numberColumn),
	}}
	for key := range r.Keys() {
		if len(t.Rows) == most {
			break
		}
		b := r.BudgetNamed(key.Name).Budget
		line := row{Cells: []cell{keyName(b, key.Key), plain(key.Name), plain(periodName(b, key.Window)), plain(amount(key.Spend)), limitCell(key.Limit), {}, {}}}
		if key.ReachedAt != 0 {
			line.Words, line.Cells[5], line.Cells[6] = "budget/"+budget.Pattern, timeCell(fromNanos(key.ReachedAt)), plain(amount(key.Over))
		}
		t.Rows = append(t.Rows, line)
	}
	return t
}
