package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/replay"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

const (
	// fewTurns is the number under which cost per turn says little, and cost per model call is drawn too.
	fewTurns    = 6
	deepestStep = 8
)

func storyDetail(story *replay.Story) detail {
	d := detail{Title: "Costs and timeline", Table: newTimeline(story).table()}
	s := story.Session
	if s.Turns > 1 || s.Totals.ModelCalls == s.Turns {
		d.Charts = append(d.Charts, costChart("turn", story.Turns))
	}
	if s.Turns < fewTurns && s.Totals.ModelCalls > s.Turns {
		d.Charts = append(d.Charts, costChart("model call", story.ModelCalls))
	}
	return d
}

// costChart draws the costliest of the units that share a bar, so that no spike is averaged away.
func costChart(unit string, points []replay.Point) chart {
	c := chart{Title: "Cost per " + unit, Legend: "a " + unit, Marked: "has a trip's evidence"}
	units := 0
	for _, p := range points {
		spend := replay.Spend{Cost: p.Highest, Guessed: p.Guessed, Unpriced: p.Unpriced}
		b := bar{Label: ordinals(unit, units, p.Count), Amount: amount(spend), Cost: p.Highest, Marked: p.Marked}
		if p.Count > 1 {
			c.Legend = fmt.Sprintf("the costliest of %d %ss", points[0].Count, unit)
		}
		c.Bars, units = append(c.Bars, b), units+p.Count
	}
	c.Extent = plural(int64(units), unit)
	return c
}

// timeline has a row for each span, for some that were folded, and for each trip.
type timeline struct {
	*replay.Story
	start, length int64
}

func newTimeline(story *replay.Story) timeline {
	start, end := story.Session.Start, story.Session.End
	for i := range story.Timeline {
		start, end = min(start, story.Timeline[i].Start), max(end, story.Timeline[i].End)
	}
	return timeline{story, start, end - start}
}

func (t timeline) table() *table {
	out := &table{Class: "timeline", Columns: []column{
		columnOf("At", numberColumn), columnOf("Kind", nameColumn), columnOf("Name", nameColumn), columnOf("Took", numberColumn),
		columnOf("Cost", numberColumn), columnOf(brief(time.Duration(t.length))+" in all", barColumn),
	}}
	trips := t.Trips
	for i := range t.Timeline {
		step := &t.Timeline[i]
		for ; len(trips) > 0 && trips[0].Precedes(&step.Detail); trips = trips[1:] {
			out.Rows = append(out.Rows, t.tripRow(trips[0]))
		}
		out.Rows = append(append(out.Rows, t.quotedRows(step)...), t.stepRow(step))
	}
	for _, trip := range trips {
		out.Rows = append(out.Rows, t.tripRow(trip))
	}
	return out
}

func (t timeline) tripRow(trip replay.Repeated) row {
	name := cell{Badges: []badge{{string(trip.Action), string(trip.Action)}}, Text: patternOf(&trip.Finding)}
	return t.row("trip", "trip", name, trip.Time, trip.Time, replay.Spend{})
}

var stepKinds = map[genai.Kind]string{genai.Run: "agent", genai.ModelCall: "model", genai.ToolCall: "tool", genai.ValidationReport: "validation"}

func (t timeline) stepRow(step *replay.Step) row {
	if step.Folded > 0 {
		name := plural(step.Totals.ModelCalls, "model call") + " and " + plural(step.Totals.ToolCalls, "tool call")
		return t.row("folded", "…", plain(name), step.Start, step.End, step.Spend)
	}
	kind := stepKinds[step.Kind]
	class, name := kind, cell{Text: cmp.Or(step.Name, "(unnamed)"), Indent: min(step.Depth, deepestStep)}
	if step.Kind == genai.Run {
		name.Indent = max(0, name.Indent-1)
		if step.Depth > 1 {
			name.Aside = fmt.Sprint("level ", step.Depth)
		}
	}
	if mark := t.mark(step); mark != "" {
		class, name.Badges = class+" evidence", []badge{{"", mark}}
	}
	if step.CountsIn != "" {
		name.Aside += " in session " + step.CountsIn
	}
	switch {
	case step.Invalid && !retries(step):
		name.Aside += " invalid"
	case step.Failed:
		name.Aside += " failed"
	}
	return t.row(class, kind, name, step.Start, step.End, step.Spend)
}

// mark says how a step is evidence. For a recursion that is its place in the chain that the reason names.
func (t timeline) mark(step *replay.Step) string {
	for _, trip := range t.Trips {
		if i := slices.Index(trip.Evidence, step.Span); i >= 0 && len(trip.Path) == len(trip.Evidence) {
			return fmt.Sprintf("%s, %d of %d", trip.Path[i], int(trip.Observed)-len(trip.Path)+i+1, int(trip.Observed))
		}
	}
	if step.Evidence && !t.namedByCascade(step) && !slices.ContainsFunc(step.Tools, t.namedByStorm(step)) {
		return "evidence"
	}
	return ""
}

// namedByStorm tells the calls that are the evidence in a model call's messages, in place of the model call.
func (t timeline) namedByStorm(step *replay.Step) func(tracetree.ToolUse) bool {
	return func(use tracetree.ToolUse) bool {
		return step.Kind == genai.ModelCall && slices.ContainsFunc(t.Trips, func(trip replay.Repeated) bool {
			return trip.Detector == detect.ToolStorm && slices.Contains(trip.Evidence, step.Span) && (trip.Tool == use.Name || trip.Pattern == "cycle")
		})
	}
}

// retries tells a model call whose messages say that an earlier reply was invalid. Its own may be right.
func retries(step *replay.Step) bool { return step.Invalid && step.Kind == genai.ModelCall }

func (t timeline) namedByCascade(step *replay.Step) bool {
	return retries(step) && slices.ContainsFunc(t.Trips, func(trip replay.Repeated) bool {
		return trip.Detector == detect.ValidationCascade && slices.Contains(trip.Evidence, step.Span)
	})
}

// quotedRows are the failed validation and the tool calls that have no span, and are known from a model call's messages.
func (t timeline) quotedRows(step *replay.Step) (rows []row) {
	if step.Kind != genai.ModelCall {
		return nil
	}
	if retries(step) {
		class, name := "validation", cell{Text: "the reply before was invalid", Aside: "from the messages", Indent: min(step.Depth, deepestStep)}
		if t.namedByCascade(step) {
			class, name.Badges = "validation evidence", []badge{{"", "evidence"}}
		}
		rows = append(rows, t.row(class, "validation", name, step.Start, step.Start, replay.Spend{}))
	}
	for _, use := range step.Tools {
		class, name := "tool", cell{Text: use.Name, Aside: "from the messages", Indent: min(step.Depth, deepestStep)}
		if t.namedByStorm(step)(use) {
			class, name.Badges = "tool evidence", []badge{{"", "evidence"}}
		}
		rows = append(rows, t.row(class, "tool", name, step.Start, step.Start, replay.Spend{}))
	}
	return rows
}

func (t timeline) row(class, kind string, name cell, start, end int64, spend replay.Spend) row {
	offset := start - t.start
	var took, cost string
	if end > start {
		took = brief(time.Duration(end - start))
	}
	if spend != (replay.Spend{}) {
		cost = amount(spend)
	}
	return row{Class: class, Cells: []cell{
		plain(brief(time.Duration(offset))), plain(kind), name, plain(took), plain(cost),
		{Bar: &extent{share(offset, t.length), share(end-start, t.length)}},
	}}
}
