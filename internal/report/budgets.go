package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/names"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// mostPeriods bounds a chart of periods.
const mostPeriods = 120

var periodLayouts = map[budget.Period]string{
	budget.Hour: "2006-01-02 15:04", budget.Day: time.DateOnly, budget.Week: "week of 2006-01-02", budget.Month: "2006-01",
}

func startOf(b *budget.Budget, w budget.Window) time.Time { return fromNanos(w.Start).In(b.Zone()) }

// periodName is in the budget's own time zone.
func periodName(b *budget.Budget, w budget.Window) string {
	return startOf(b, w).Format(periodLayouts[b.Period])
}

func keyName(b *budget.Budget, key string) cell {
	switch {
	case len(b.By) == 0:
		return cell{Aside: "all calls"}
	case key == "":
		return cell{Aside: "unattributed"}
	default:
		return plain(names.Unescaped(key))
	}
}

// terms is a budget's settings in a sentence.
func terms(b *budget.Budget) string {
	text := "Spend"
	if len(b.Services) > 0 {
		text += " of " + some(b.Services)
	}
	if len(b.By) > 0 {
		text += " for each " + strings.Join(b.By, " and ")
	}
	text += ", by " + string(b.Period) + " in " + b.Zone().String() + ". "
	switch {
	case b.Action == detect.Ignore || b.LimitUSD == nil && len(b.Limits) == 0:
		return text + "It is only reported."
	case b.Action == detect.Block:
		return text + "The gate refuses at the limit."
	default:
		return text + "The limit only raises an alert."
	}
}

func limitCell(limit pricing.Nanos) cell {
	if limit == 0 {
		return plain("none")
	}
	return plain(usd(limit))
}

// periodChart draws every period from the first that has a bar to last, so that a quiet one shows as a gap.
func periodChart(b *budget.Budget, bars map[budget.Window]bar, last budget.Window) chart {
	c := chart{Title: "Spend by " + string(b.Period), Legend: "all spend in the " + string(b.Period), Marked: "a limit was reached"}
	first := last.Start
	for w := range bars {
		first = min(first, w.Start)
	}
	w := last
	for ; w.End > first && len(c.Bars) < mostPeriods; w = b.WindowAt(w.Start - 1) {
		found := bars[w]
		found.Label, found.Amount = periodName(b, w), cmp.Or(found.Amount, usd(found.Cost))
		c.Bars = append(c.Bars, found)
	}
	slices.Reverse(c.Bars)
	c.Extent = plural(int64(len(c.Bars)), string(b.Period))
	if w.End > first {
		c.Extent = "the last " + c.Extent
	}
	return c
}
