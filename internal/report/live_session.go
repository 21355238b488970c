package report

import (
	"cmp"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/query"
)

var sessionPage = livePage("live_session.html")

// LiveSession is the page of one session. If it is not Known, only ID and Scope are set of its Evidence.
type LiveSession struct {
	Live
	query.Evidence
	Known  bool
	AtGate query.Standing
	// Balances are those of its budget keys, and History has its trips, which outlast it.
	Balances []budget.Balance
	History  List[KeptTrip]
	// NeedsScope is set if an order would have to guess the scope. Namesakes have the id in other scopes.
	NeedsScope bool
	Namesakes  List[query.Standing]
}

type sessionParts struct {
	*LiveSession
	State []cell
	Chart chart
}

// Address is that of an action. It gives the scope even if that is empty, to show that it was not forgotten.
func (s sessionParts) Address(action string) string {
	return "v1/sessions/-/" + action + "?" + url.Values{"id": {s.ID}, "scope": {s.Scope}}.Encode()
}

// Write writes the page.
func (s *LiveSession) Write(w io.Writer) error {
	name := liveSessionCell(s.ID, s.Scope)
	view := &liveView{Live: s.Live, Title: s.ID + " - RunGuard", Heading: strings.TrimSpace(name.Text + " " + name.Aside)}
	if !s.Known {
		t := &table{ID: "scopes", Title: "Sessions with this id in other scopes"}
		sessionRows(t, s.Namesakes, []column{columnOf("Last span (UTC)", timeColumn)}, func(s *query.Standing) (_, _ []cell) {
			return []cell{timeCell(s.LastSpan)}, nil
		})
		if int64(len(t.Rows)) < s.Namesakes.Total {
			t.Links = []cell{{Text: "List all " + count(s.Namesakes.Total), Link: SessionQuery{Search: s.ID}.link("")}}
		}
		view.Own, view.Tables = sessionParts{LiveSession: s}, []*table{t, s.tripExcerpt("Its trips", s.History, s.tripQuery())}
		return sessionPage(w, view)
	}
	view.Own, view.Tables = sessionParts{s, s.state(), s.chart()}, []*table{s.trips(), modelTable("Spend by model", s.Models, &s.Totals), keyTable("Its budget keys", s.Balances), s.calls()}
	view.Figures = []figure{figureOf("Spend", cost(&s.Totals))}
	if s.Spend != s.Totals.Cost {
		view.Figures = append(view.Figures, figureOf("Since its reset", spendSinceReset(&s.AtGate)))
	}
	view.Figures = append(view.Figures, []figure{
		figureOf("Budget", usd(s.Budget)), figureOf("Model calls", count(s.Totals.ModelCalls)), figureOf("Tool calls", count(s.Totals.ToolCalls)),
		figureOf("Input tokens", count(s.Totals.InputTokens)), figureOf("Output tokens", count(s.Totals.OutputTokens)),
	}...)
	return sessionPage(w, view)
}

func (s *LiveSession) state() []cell {
	service := serviceCell(s.Service)
	if !s.LastSpan.IsZero() && s.Service != "" {
		service.Lead = "Its last span ended at " + when(s.LastSpan) + " UTC. Its service is"
	}
	return slices.Concat([]cell{s.verdict(&s.AtGate)}, causeNotes(&s.AtGate), []cell{service})
}

func (s *LiveSession) chart() chart {
	c := chart{Title: "Cost per turn", Legend: "a turn"}
	if len(s.RecentTurns) < 2 {
		return c
	}
	turns := 0
	for _, turn := range s.RecentTurns {
		n := max(1, int(turn.Count))
		b := bar{Label: ordinals("turn", turns, n), Cost: turn.Cost / pricing.Nanos(n)}
		// A turn does not keep how much of it is a guess, so any in the session marks them all.
		b.Amount = cost(&pricing.Totals{Cost: b.Cost, Guessed: s.Totals.Guessed})
		if n > 1 {
			c.Legend = "a turn, or the mean of several older ones"
		}
		c.Bars, turns = append(c.Bars, b), turns+n
	}
	c.Extent = plural(int64(turns), "turn")
	return c
}

// findingNotes is a trip's reason, what else it names, and the override that would have spared it.
func (l Live) findingNotes(f *detect.Finding, override string) []cell {
	var names []string
	if f.Tool != "" {
		names = append(names, "Tool: "+f.Tool+".")
	}
	if len(f.Fields) > 0 {
		names = append(names, "Fields: "+strings.Join(f.Fields, ", ")+".")
	}
	if len(f.Path) > 0 {
		names = append(names, "Path: "+strings.Join(f.Path, " → ")+".")
	}
	names = append(names, fmt.Sprintf("Span %016x of trace", f.Span.Span))
	return []cell{plain(f.Reason), traceNote(strings.Join(names, " "), l.TraceURL, f.Span).withOverride(override)}
}

func actionCell(action detect.Action) cell {
	return cell{Badges: []badge{{string(action), string(action)}}}
}

func (s *LiveSession) tripQuery() TripQuery { return TripQuery{Session: s.ID, Scope: s.Scope} }

func (s *LiveSession) trips() *table {
	t := &table{ID: "trips", Title: "Each detector's latest trips", Columns: []column{
		columnOf("Pattern", idColumn), columnOf("Action", nameColumn), columnOf("Time (UTC)", timeColumn),
	}}
	t.Links = []cell{{Text: "All its trips", Link: s.tripQuery().link("")}}
	for _, trip := range slices.Backward(s.Trips) {
		f, name, action := &trip.Finding, plain(patternOf(&trip.Finding)), actionCell(trip.Action)
		if i := slices.IndexFunc(s.History.Items, func(kept KeptTrip) bool { return kept.Time == f.Time && kept.Reason == f.Reason }); i >= 0 {
			name.Link, action = s.History.Items[i].link(), actionCell(s.History.Items[i].Action)
		}
		if trip.Lifted {
			action.Aside = "no longer holds"
		}
		t.Rows = append(t.Rows, row{
			Key: fmt.Sprint(f.Detector, trip.At), Notes: s.findingNotes(f, s.Policies.Sparing(s.Service, f, trip.Action, 0)),
			Cells: []cell{name, action, timeCell(fromNanos(cmp.Or(f.Time, trip.At)))},
		})
	}
	return t
}

func (s *LiveSession) calls() *table {
	t := &table{
		ID: "calls", Title: "Recent tool calls", Intro: "RunGuard keeps no arguments or results. Equal numbers stand for equal ones.",
		Columns: []column{
			columnOf("Tool", idColumn), columnOf("Arguments", nameColumn), columnOf("Result", nameColumn),
			columnOf("Ended (UTC)", timeColumn), columnOf("Trace", idColumn),
		},
	}
	evidence := map[detect.SpanRef]bool{}
	for _, trip := range s.Trips {
		for _, span := range trip.Finding.Evidence {
			evidence[span] = true
		}
	}
	arguments, outcomes := numbering{}, numbering{}
	for i := range s.Calls {
		call := &s.Calls[i]
		line := row{Key: fmt.Sprint(call.Span.Span, call.Quote), Cells: []cell{
			plain(call.Tool), arguments.of(call.Arguments), outcomes.of(call.Outcome), timeCell(fromNanos(call.End)), traceCell(s.TraceURL, call.Span),
		}}
		if call.Failed {
			line.Cells[2].Badges = []badge{{"", "failed"}}
		}
		if evidence[call.Span] {
			line.Class, line.Cells[0].Aside = "evidence", "evidence"
		}
		t.Rows = append(t.Rows, line)
	}
	if shown := int64(len(t.Rows)); shown < s.Totals.ToolCalls {
		t.Foot = "RunGuard remembers " + count(shown) + " of the session's " + count(s.Totals.ToolCalls) + "."
	}
	return t
}

// numbering shows which digests are equal without showing them, since a short value can be guessed from its digest.
type numbering map[genai.Digest]int

func (n numbering) of(digest genai.Digest) cell {
	if digest == 0 {
		return cell{Aside: "not recorded"}
	}
	if n[digest] == 0 {
		n[digest] = len(n) + 1
	}
	return plain(fmt.Sprint("#", n[digest]))
}
