package report

import (
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/spend"
)

// formula matches where a spreadsheet would start one. Where the semicolon separates cells, one in a name starts a new cell.
var formula = regexp.MustCompile(`(^|;)([\s\pZ"]*[=+\-@＝＋－＠])`)

// asText keeps a formula text, and leaves any other name as it is, so that it can be matched with other lists.
func asText(name string) string { return formula.ReplaceAllString(Printable(name), "$1'$2") }

func csvDollars(amount pricing.Nanos) string { return strconv.FormatFloat(amount.USD(), 'f', -1, 64) }

func csvWhole(n int64) string { return strconv.FormatInt(n, 10) }

// writeCSV writes a heading and a line for each item. names returns the part of an item that may not be ASCII.
func writeCSV[T any](to io.Writer, heading []string, items []T, names func(T) string, line func(*T) []string) error {
	// Excel reads UTF-8 only after a byte-order mark, which other programs are better off without.
	if slices.ContainsFunc(items, func(item T) bool {
		return strings.ContainsFunc(names(item), func(r rune) bool { return r > unicode.MaxASCII })
	}) {
		if _, err := io.WriteString(to, "\ufeff"); err != nil {
			return err
		}
	}
	w := csv.NewWriter(to)
	// The writer keeps its first error.
	_ = w.Write(heading)
	for i := range items {
		_ = w.Write(line(&items[i]))
	}
	w.Flush()
	return w.Error()
}

// WriteSpendCSV has the columns of a SpendRow.
func WriteSpendCSV(to io.Writer, rows []spend.Row) error {
	heading := []string{"day", "service", "model", "agent", "cost_usd", "guessed_usd", "model_calls", "input_tokens", "cached_tokens", "output_tokens"}
	return writeCSV(to, heading, rows, func(r spend.Row) string { return r.Service + r.Model + r.Agent }, func(r *spend.Row) []string {
		return []string{
			r.Day.String(), asText(r.Service), asText(r.Model), asText(r.Agent), csvDollars(r.Cost), csvDollars(r.Guessed),
			csvWhole(r.ModelCalls), csvWhole(r.InputTokens), csvWhole(r.CachedTokens), csvWhole(r.OutputTokens),
		}
	})
}
