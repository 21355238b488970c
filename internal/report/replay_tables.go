package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/replay"
)

// The tables here are the terminal's. The page adds to their rows.

func (r *Replay) patternTable() *table {
	t := &table{Title: "Trips by pattern", Columns: []column{
		columnOf("Detector", nameColumn), columnOf("Pattern", nameColumn), columnOf("Trips", numberColumn),
		columnOf("Sessions", numberColumn), columnOf("After trip", numberColumn),
	}}
	for _, p := range r.Patterns {
		sessions, after := "-", "-"
		if p.Sessions > 0 {
			sessions, after = count(p.Sessions), amount(p.After)
		}
		t.Rows = append(t.Rows, row{Cells: []cell{plain(string(p.Detector)), plain(p.Pattern), number(p.Trips), plain(sessions), plain(after)}})
	}
	return t
}

func (r *Replay) trippedTable(most int) *table {
	t := &table{ID: "tripped", Title: "Tripped sessions, by spend after the first trip", Columns: []column{
		columnOf("Session", idColumn), columnOf("Service", nameColumn), columnOf("First trip (UTC)", timeColumn),
		columnOf("Cost", numberColumn), {Title: "After trip", Kind: numberColumn, Sorted: "descending"},
	}}
	for _, story := range r.Stories[:min(most, len(r.Stories))] {
		s := story.Session
		name := sessionCell("#", s.ID, s.Scope)
		line := row{Key: name.Link, Cells: []cell{
			name, plain(s.Service), plain(when(fromNanos(story.Trips[0].Time))), plain(amount(s.Spend)), plain(amount(s.AfterTrip)),
		}}
		untold := s.Trips
		for i, trip := range story.Trips {
			note := tripNote(trip)
			// A warning and the block that follows it need one override.
			if !slices.ContainsFunc(story.Trips[i+1:], func(later replay.Repeated) bool { return later.Pattern == trip.Pattern && later.Tool == trip.Tool }) {
				note = note.withOverride(trip.Override)
			}
			line.Notes = append(line.Notes, note)
			untold -= trip.Times
		}
		if untold > 0 {
			line.Notes = append(line.Notes, plain("And "+plural(untold, "other trip")+"."))
		}
		t.Rows = append(t.Rows, line)
	}
	return t
}

func patternOf(f *detect.Finding) string { return string(f.Detector) + "/" + f.Pattern }

// aftermath adds the depth that a recursion's trip could not know yet.
func aftermath(trip replay.Repeated) string {
	if deepest := trip.Aftermath.Deepest; trip.Detector == detect.Recursion && float64(deepest) > trip.Observed {
		return fmt.Sprintf(" Once all their spans had arrived, they were %d levels deep.", deepest)
	}
	return ""
}

func tripNote(trip replay.Repeated) cell {
	how := string(trip.Action)
	if trip.Times > 1 {
		how += ", " + plural(trip.Times, "trip")
	}
	text := trip.Reason
	if trip.Tool != "" && !strings.Contains(text, trip.Tool) {
		text += fmt.Sprintf(" The tool is %q.", trip.Tool)
	}
	return cell{Badges: []badge{{string(trip.Action), fmt.Sprintf("%s (%s):", patternOf(&trip.Finding), how)}}, Text: text + aftermath(trip)}
}

func (r *Replay) outageTable(most int) *table {
	t := &table{ID: "outages", Title: "Tool outages", Columns: []column{
		columnOf("Tool", idColumn), columnOf("Service", nameColumn), {Title: "First trip (UTC)", Kind: timeColumn, Sorted: "ascending"},
	}}
	for _, outage := range r.Outages[:min(most, len(r.Outages))] {
		t.Rows = append(t.Rows, row{
			Cells: []cell{plain(outage.Tool), plain(outage.Service), plain(when(fromNanos(outage.Time)))},
			Notes: []cell{tripNote(outage.Repeated).withOverride(outage.Override)},
		})
	}
	return t
}

// sessionTable also returns the session of each row.
func (r *Replay) sessionTable(most int) (t *table, listed []*replay.Session) {
	t = &table{ID: "sessions", Title: "Costliest sessions", Columns: []column{
		columnOf("Session", idColumn), columnOf("Service", nameColumn), columnOf("Turns", numberColumn), columnOf("Model calls", numberColumn),
		columnOf("Tool calls", numberColumn), {Title: "Cost", Kind: numberColumn, Sorted: "descending"}, columnOf("Trips", numberColumn),
	}}
	for s := range r.Sessions() {
		if len(listed) == most {
			break
		}
		name := sessionCell("#", s.ID, s.Scope)
		listed, t.Rows = append(listed, s), append(t.Rows, row{Key: name.Link, Cells: []cell{
			name, plain(s.Service), number(s.Turns), number(s.Totals.ModelCalls), number(s.Totals.ToolCalls), plain(amount(s.Spend)), number(s.Trips),
		}})
	}
	return t, listed
}
