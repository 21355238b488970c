package report

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"html/template"
	"io"
	"iter"
	"time"

	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/replay"
)

const (
	// listedSessions bounds the page's table of sessions.
	listedSessions = 5_000
	// fewTurns is the number under which cost per turn says little, and cost per model call is drawn too.
	fewTurns    = 6
	deepestStep = 8
)

var replayPage = page("replay.html")

//go:embed templates/replay.js
var replayScript string

// WriteHTML writes one page that needs no other file and makes no request.
func (r *Replay) WriteHTML(to io.Writer) error {
	w := bufio.NewWriter(to)
	err := replayPage().ExecuteTemplate(w, "base", replayView{r})
	return cmp.Or(err, r.Err(), w.Flush())
}

type replayView struct{ *Replay }

func (replayView) Script() template.JS { return template.JS(replayScript) }

// Policy lets only the page's own script run, in case a name ever got past the escaping.
func (replayView) Policy() string {
	digest := sha256.Sum256([]byte(replayScript))
	return "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'"
}

func (v replayView) StoriesLeftOut() int64 { return v.TrippedSessions - int64(len(v.Stories)) }

func (v replayView) SessionsLeftOut() int64 { return max(0, v.SessionCount-listedSessions) }

type sessionRow struct {
	*replay.Session
	Label string
	// Story is the number of the session's story, from 1, or zero.
	Story int
}

func (v replayView) SessionRows() (rows []sessionRow) {
	numbers := map[[2]string]int{}
	for i, story := range v.Stories {
		numbers[[2]string{story.Session.Scope, story.Session.ID}] = i + 1
	}
	for s := range v.Sessions() {
		if rows = append(rows, sessionRow{s, label(s), numbers[[2]string{s.Scope, s.ID}]}); len(rows) == listedSessions {
			break
		}
	}
	return rows
}

type storyView struct {
	*replay.Story
	Number int
	Label  string
}

func (v replayView) StoryViews() iter.Seq[storyView] {
	return func(yield func(storyView) bool) {
		for i, story := range v.Stories {
			if !yield(storyView{story, i + 1, label(story.Session)}) {
				return
			}
		}
	}
}

func (storyView) TraceOf(trip replay.Repeated) string { return hex.EncodeToString(trip.Span.Trace[:]) }

func (s storyView) Length() time.Duration { return time.Duration(s.Session.End - s.Session.Start) }

func (s storyView) Charts() []chart {
	draw := func(unit string, points []replay.Point) chart {
		converted := make([]costPoint, len(points))
		for i, p := range points {
			converted[i] = costPoint(p)
		}
		return costChart(unit, converted)
	}
	charts := []chart{draw("turn", s.Turns)}
	if s.Session.Turns < fewTurns && s.Session.Totals.ModelCalls > s.Session.Turns {
		charts = append(charts, draw("model call", s.ModelCalls))
	}
	return charts
}

// stepRow is a row of a timeline: a span, some that were folded, or a trip.
type stepRow struct {
	// Class is agent, model, tool, validation, folded or trip.
	Class, Name, Outcome string
	At, Took, Cost       string
	Depth                int
	Evidence             bool
	// Left and Width place the row's bar, in percent of the session's length.
	Left, Width float64
}

func (s storyView) Rows() (rows []stepRow) {
	trips := s.Trips
	for i := range s.Timeline {
		step := &s.Timeline[i]
		for ; len(trips) > 0 && trips[0].Precedes(&step.Detail); trips = trips[1:] {
			rows = append(rows, s.tripRow(trips[0]))
		}
		rows = append(rows, s.rowOf(step))
	}
	for _, trip := range trips {
		rows = append(rows, s.tripRow(trip))
	}
	return rows
}

func (s storyView) tripRow(trip replay.Repeated) stepRow {
	row := s.placed(trip.Time, trip.Time)
	row.Class, row.Name, row.Took = "trip", fmt.Sprintf("%s/%s", trip.Detector, trip.Pattern), ""
	return row
}

var stepClasses = map[genai.Kind]string{genai.Run: "agent", genai.ModelCall: "model", genai.ToolCall: "tool", genai.ValidationReport: "validation"}

func (s storyView) rowOf(step *replay.Step) stepRow {
	row := s.placed(step.Start, step.End)
	if step.Totals.Cost > 0 {
		row.Cost = usd(step.Totals.Cost)
	}
	if step.Folded > 0 {
		row.Class = "folded"
		row.Name = plural(step.Totals.ModelCalls, "model call") + " and " + plural(step.Totals.ToolCalls, "tool call")
		return row
	}
	row.Class, row.Name, row.Evidence = stepClasses[step.Kind], Printable(cmp.Or(step.Name, "(unnamed)")), step.Evidence
	if row.Depth = min(step.Depth, deepestStep); step.Kind == genai.Run {
		row.Depth = max(0, row.Depth-1)
	}
	switch {
	case step.Invalid:
		row.Outcome = "invalid"
	case step.Failed:
		row.Outcome = "failed"
	}
	return row
}

func (s storyView) placed(start, end int64) stepRow {
	scale := plotSize / float64(max(s.Length(), 1))
	offset := time.Duration(start - s.Session.Start)
	return stepRow{
		At: brief(offset), Took: brief(time.Duration(end - start)),
		Left: hundredths(scale * float64(offset)), Width: hundredths(scale * float64(end-start)),
	}
}
