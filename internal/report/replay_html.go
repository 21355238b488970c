package report

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/otel-runguard/runguard/internal/replay"
)

// listedSessions bounds the page's tables of sessions and of keys.
const listedSessions = 5_000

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

func (replayView) MaxNames() int { return replay.MaxNames }

func (v replayView) Tuning() *tuning { return v.tuning() }

func (v replayView) Unseen() []advice {
	all := v.advice()
	for _, note := range v.Notes {
		all = append(all, advice{What: "Input: " + note + "."})
	}
	return all
}

func (v replayView) Figures() []figure {
	if v.SessionCount == 0 {
		return nil
	}
	figures := []figure{figureOf("Sessions", count(v.SessionCount)), figureOf("Tripped sessions", count(v.TrippedSessions))}
	if v.OutageTrips > 0 {
		figures = append(figures, figureOf("Tool outage trips", count(v.OutageTrips)))
	}
	if len(v.Surges) > 0 {
		figures = append(figures, figureOf("Surge trips", count(int64(len(v.Surges)))))
	}
	if v.BudgetTrips > 0 {
		figures = append(figures, figureOf("Period budget trips", count(v.BudgetTrips)))
	}
	figures = append(figures, figureOf("Spent", amount(v.Spend)))
	if v.TrippedSessions > 0 {
		figures = append(figures, figureOf("After a first trip", amount(v.AfterTrips)))
	}
	return figures
}

func (v replayView) Tables() []*table {
	tripped := v.stories()
	keys := v.keyTable(listedSessions)
	keys.Foot = cutShort(len(keys.Rows), v.KeyPeriods)
	tables := slices.Concat([]*table{tripped, v.outages(), v.surges(), v.budgetTable(), keys, v.sessions(tripped)}, v.spendTables())
	for _, t := range tables {
		t.Class = "listed"
	}
	return tables
}

func cutShort(shown int, total int64) string {
	if int64(shown) == total {
		return ""
	}
	return fmt.Sprintf("This page holds, filters and sorts only the first %s of %s. Replay with --format json for all.", count(int64(shown)), count(total))
}

func (v replayView) stories() *table {
	t := v.trippedTable(replay.MaxStories)
	for i, story := range v.Stories {
		line := &t.Rows[i]
		line.Words, line.Detail = sessionWords(story.Session), func() detail { return storyDetail(story) }
		for j := len(story.Trips) - 1; j >= 0; j-- {
			v.place(line, j, story.Trips[j])
		}
	}
	t.Foot = cutShort(len(t.Rows), v.TrippedSessions)
	return t
}

// place follows a row's note on a kind of trip with when and where each was, and has the filter find those.
func (v replayView) place(line *row, note int, kind replay.Repeated) {
	label := &line.Notes[note].Badges[0]
	label.Text = strings.TrimSuffix(label.Text, ":")
	var places []cell
	for _, trip := range append([]*replay.Reported{kind.Reported}, kind.Later...) {
		line.Words += "\n" + tripWords(trip)
		places = append(places, traceNote(when(fromNanos(trip.Time))+" UTC, trace", v.TraceURL, trip.Span))
	}
	line.Notes = slices.Insert(line.Notes, note+1, places...)
}

func tripWords(trip *replay.Reported) string {
	return fmt.Sprintf("%s\n%s\n%s\n%s\n%x", patternOf(&trip.Finding), trip.Action, trip.Tool, trip.Agent, trip.Span.Trace)
}

func sessionWords(s *replay.Session) string {
	words := slices.Clone(s.Tools)
	for _, trace := range s.Traces {
		words = append(words, fmt.Sprintf("%x", trace))
	}
	return strings.Join(words, "\n")
}

func (v replayView) outages() *table {
	t, untold := v.outageTable(replay.MaxOutages), v.OutageTrips
	for i, outage := range v.Outages {
		line := &t.Rows[i]
		v.place(line, 0, outage.Repeated)
		calls := &table{Columns: []column{
			columnOf("Session", idColumn), columnOf("Ended (UTC)", timeColumn), columnOf("Trace", idColumn), columnOf("Span", idColumn),
		}}
		line.Detail, untold = func() detail { return detail{Title: "The calls that failed", Table: calls} }, untold-outage.Times
		for _, f := range outage.Failures {
			trace := fmt.Sprintf("%x", f.Span.Trace)
			line.Words += "\n" + f.SessionID + "\n" + trace
			calls.Rows = append(calls.Rows, row{Cells: []cell{
				sessionCell("#", f.SessionID, f.Scope), plain(when(fromNanos(f.End))), traceCell(v.TraceURL, f.Span), plain(fmt.Sprintf("%016x", f.Span.Span)),
			}})
		}
	}
	if untold > 0 {
		t.Foot = "Other tools had " + plural(untold, "trip") + ". Replay with --format json for all."
	}
	return t
}

func (v replayView) sessions(tripped *table) *table {
	words := map[string]string{}
	for _, line := range tripped.Rows {
		words[line.Key] = line.Words
	}
	t, listed := v.sessionTable(listedSessions)
	const tokensAt = 5
	t.Columns = slices.Insert(t.Columns, tokensAt, columnOf("Tokens in", numberColumn))
	for i, s := range listed {
		line := &t.Rows[i]
		line.Cells = slices.Insert(line.Cells, tokensAt, number(s.Totals.InputTokens))
		line.Notes = []cell{traceNote("From "+when(fromNanos(s.Start))+" UTC, trace", v.TraceURL, s.First)}
		line.Words = cmp.Or(words[line.Key], sessionWords(s))
	}
	t.Foot = cutShort(len(listed), v.SessionCount)
	return t
}
