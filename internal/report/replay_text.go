package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"

	"github.com/otel-runguard/runguard/internal/replay"
)

// TextOptions says how much a terminal is shown.
type TextOptions struct {
	// Width is in columns, and Top is the most rows of a table.
	Width, Top int
}

type textWriter struct {
	*bufio.Writer
	TextOptions
}

// WriteText writes the tables for a terminal.
func (r *Replay) WriteText(to io.Writer, options TextOptions) error {
	w := textWriter{bufio.NewWriter(to), options}
	w.paragraph(fmt.Sprintf("Replayed %s from %s: %s, %s, %s spent.", plural(r.SessionCount, "session"), plural(r.Files, "file"),
		plural(r.Totals.ModelCalls, "model call"), plural(r.Totals.ToolCalls, "tool call"), usd(r.Totals.Cost)))
	if r.SessionCount > 0 {
		w.paragraph("Recorded " + r.Period() + ".")
	}
	fmt.Fprintln(w)
	w.paragraph(r.Verdict())
	if len(r.Patterns) > 1 {
		w.section("Trips by pattern", r.patternTable(), int64(len(r.Patterns)))
	}
	w.section("Tripped sessions, by spend after the first trip", r.trippedTable(w.Top), r.TrippedSessions)
	w.section("Tool outages", r.outageTable(w.Top), int64(len(r.Outages)))
	w.section("Costliest sessions", r.sessionTable(w.Top), r.SessionCount)
	if len(r.Gaps) > 0 {
		fmt.Fprintln(w, "\nWhat could not be seen")
	}
	for _, a := range r.Advice() {
		writeWrapped(w, indent+"- ", indent+indent, a.What+" "+a.Fix, w.Width)
	}
	return cmp.Or(r.Err(), w.Flush())
}

func (w textWriter) paragraph(text string) { writeWrapped(w, "", "", text, w.Width) }

func (w textWriter) section(title string, t *table, total int64) {
	if len(t.rows) == 0 {
		return
	}
	fmt.Fprintf(w, "\n%s\n", title)
	t.write(w, w.Width)
	if more := total - int64(len(t.rows)); more > 0 {
		fmt.Fprintf(w, "%s… and %s more. See --top, --html or --format json.\n", indent, count(more))
	}
}

func (r *Replay) patternTable() *table {
	t := &table{columns: []column{{"DETECTOR", false}, {"PATTERN", false}, {"TRIPS", true}, {"SESSIONS", true}, {"AFTER TRIP", true}}}
	for _, p := range r.Patterns {
		sessions, after := "-", "-"
		if p.Sessions > 0 {
			sessions, after = count(p.Sessions), usd(p.CostAfter)
		}
		t.add([]string{string(p.Detector), p.Pattern, count(p.Trips), sessions, after})
	}
	return t
}

func (r *Replay) trippedTable(top int) *table {
	t := &table{columns: []column{{"SESSION", false}, {"SERVICE", false}, {"FIRST TRIP (UTC)", false}, {"COST", true}, {"AFTER TRIP", true}}}
	for _, story := range r.Stories[:min(top, len(r.Stories))] {
		var notes []string
		for _, trip := range story.Trips {
			notes = append(notes, tripNote(trip))
		}
		s := story.Session
		t.add([]string{label(s), Printable(s.Service), when(fromNanos(story.Trips[0].Time)), usd(s.Totals.Cost), usd(s.CostAfterTrip)}, notes...)
	}
	return t
}

func tripNote(trip replay.Repeated) string {
	how := string(trip.Action)
	if trip.Times > 1 {
		how += ", " + plural(trip.Times, "trip")
	}
	return fmt.Sprintf("%s/%s (%s): %s", trip.Detector, trip.Pattern, how, Printable(trip.Reason))
}

func (r *Replay) outageTable(top int) *table {
	t := &table{columns: []column{{"TOOL", false}, {"SERVICE", false}, {"FIRST TRIP (UTC)", false}}}
	for _, outage := range r.Outages[:min(top, len(r.Outages))] {
		t.add([]string{Printable(outage.Tool), Printable(outage.Service), when(fromNanos(outage.Time))}, tripNote(outage))
	}
	return t
}

func (r *Replay) sessionTable(top int) *table {
	t := &table{columns: []column{
		{"SESSION", false}, {"SERVICE", false}, {"TURNS", true}, {"MODEL CALLS", true}, {"TOOL CALLS", true}, {"COST", true}, {"TRIPS", true},
	}}
	for s := range r.Sessions() {
		if len(t.rows) == top {
			break
		}
		t.add([]string{
			label(s), Printable(s.Service), count(s.Turns), count(s.Totals.ModelCalls), count(s.Totals.ToolCalls), usd(s.Totals.Cost), count(s.Trips),
		})
	}
	return t
}
