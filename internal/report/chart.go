package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/otel-runguard/runguard/internal/pricing"
)

// The chart's plot is 100 units square, and is stretched to fit.
const (
	plotSize = 100.0
	minSlots = 8
	maxBars  = 120
	// barFill is the part of its slot that a bar takes.
	barFill = 0.8
	// minBarHeight keeps a free turn visible.
	minBarHeight = 1.5
)

// costPoint is the cost of Count turns or calls together. A Count of zero means one.
type costPoint struct {
	Cost   pricing.Nanos
	Count  int
	Marked bool
}

// chart is the data of the "chart" template.
type chart struct {
	// Unit is what a bar stands for, such as "turn".
	Unit    string
	Highest pricing.Nanos
	Count   int64
	Bars    []bar
}

type bar struct {
	X, Y, Width, Height float64
	Title               string
	Marked              bool
}

// costChart draws the cost of each unit, oldest first. Several in one bar show their mean.
func costChart(unit string, points []costPoint) chart {
	c := chart{Unit: unit}
	points = mergePoints(points)
	mean := func(p costPoint) pricing.Nanos { return p.Cost / pricing.Nanos(p.Count) }
	for _, p := range points {
		c.Highest = max(c.Highest, mean(p))
	}
	slot := plotSize / float64(max(len(points), minSlots))
	for i, p := range points {
		height := max(minBarHeight, plotSize*float64(mean(p))/float64(max(c.Highest, 1)))
		title := fmt.Sprintf("%s %d: %s", unit, c.Count+1, usd(p.Cost))
		if p.Count > 1 {
			title = fmt.Sprintf("%ss %d to %d: %s each on average", unit, c.Count+1, c.Count+int64(p.Count), usd(mean(p)))
		}
		c.Count += int64(p.Count)
		c.Bars = append(c.Bars, bar{
			X: hundredths(slot * (float64(i) + (1-barFill)/2)), Y: hundredths(plotSize - height),
			Width: hundredths(slot * barFill), Height: hundredths(height), Title: title, Marked: p.Marked,
		})
	}
	return c
}

// mergePoints joins neighbours until at most maxBars are left.
func mergePoints(points []costPoint) (merged []costPoint) {
	for group := range slices.Chunk(points, max(1, (len(points)+maxBars-1)/maxBars)) {
		var sum costPoint
		for _, p := range group {
			sum = costPoint{sum.Cost + p.Cost, sum.Count + max(p.Count, 1), sum.Marked || p.Marked}
		}
		merged = append(merged, sum)
	}
	return merged
}

func hundredths(x float64) float64 { return math.Round(x*100) / 100 }
