package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/otel-runguard/runguard/internal/pricing"
)

// labelledBars is the most bars that have room for their amounts above them.
const labelledBars = 12

// chart is what every page draws amounts with.
type chart struct {
	// Extent is how many days or turns it has.
	Title, Extent string
	Bars          []bar
	// Legend says what a plain bar and a marked one stand for.
	Legend, Marked string
	// Limit is drawn as a line, unless it is zero.
	Limit pricing.Nanos
}

type bar struct {
	// Label is the bar's place on the axis, and Amount its Cost in words.
	Label, Amount string
	Cost          pricing.Nanos
	Marked        bool
	// Link leads to what the amount is made of, if a page has that.
	Link string
}

// Highest needs a bar.
func (c chart) Highest() bar {
	return slices.MaxFunc(c.Bars, func(a, b bar) int { return cmp.Compare(a.Cost, b.Cost) })
}

// Top is the amount at the top of the plot.
func (c chart) Top() pricing.Nanos { return max(c.Limit, c.Highest().Cost) }

// Labelled reports whether each bar shows its amount.
func (c chart) Labelled() bool { return len(c.Bars) <= labelledBars }

// Last is the newest bar.
func (c chart) Last() bar { return c.Bars[len(c.Bars)-1] }

// HasMarks reports whether the legend needs Marked.
func (c chart) HasMarks() bool {
	return slices.ContainsFunc(c.Bars, func(b bar) bool { return b.Marked })
}

// ordinals is the label of count units, of which the first follows before others.
func ordinals(unit string, before, count int) string {
	if count > 1 {
		return fmt.Sprintf("%ss %d–%d", unit, before+1, before+count)
	}
	return fmt.Sprintf("%s %d", unit, before+1)
}

// share is in percent, to two places.
func share[T ~int64](part, whole T) float64 {
	return math.Round(10000*float64(part)/float64(max(whole, 1))) / 100
}
