package report

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/names"
)

// WriteBalancesCSV sorts balances by budget, newest period and spend, and writes them.
func WriteBalancesCSV(to io.Writer, balances []budget.Balance) error {
	slices.SortFunc(balances, func(a, b budget.Balance) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(b.Start, a.Start), cmp.Compare(b.Totals.Cost, a.Totals.Cost), cmp.Compare(a.Key, b.Key))
	})
	heading := []string{
		"name", "key", "unattributed", "period_start", "period_end", "spent_usd", "limit_usd", "model_calls", "input_tokens", "output_tokens", "day", "guessed_usd",
	}
	return writeCSV(to, heading, balances, func(b budget.Balance) string { return b.Name + names.Unescaped(b.Key) }, func(b *budget.Balance) []string {
		var limit string
		if b.Limit > 0 {
			limit = csvDollars(b.Limit)
		}
		return []string{
			asText(b.Name), asText(names.Unescaped(b.Key)), strconv.FormatBool(b.Unattributed()),
			startOf(b.Budget, b.Window).Format(time.RFC3339), fromNanos(b.End).In(b.Budget.Zone()).Format(time.RFC3339),
			csvDollars(b.Totals.Cost), limit, csvWhole(b.Totals.ModelCalls), csvWhole(b.Totals.InputTokens), csvWhole(b.Totals.OutputTokens),
			// A spreadsheet reads this as a date, and a time with its zone as text.
			startOf(b.Budget, b.Window).Format(time.DateOnly), csvDollars(b.Totals.Guessed),
		}
	})
}
