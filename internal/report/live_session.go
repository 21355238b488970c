package report

import (
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/policy"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/query"
)

var sessionPage = livePage("live_session.html")

// LiveSession is the page of one session. If it is not Known, only ID and Scope are set of its Evidence.
type LiveSession struct {
	Live
	query.Evidence
	Known bool
	// NeedsScope is set if an order would have to guess the scope. Namesakes have the id in other scopes.
	NeedsScope bool
	Namesakes  List[query.Summary]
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
		sessionRows(t, s.Namesakes, []column{columnOf("Last span (UTC)", timeColumn)}, func(s *query.Summary) (_, _ []cell) {
			return []cell{timeCell(s.LastSpan)}, nil
		})
		if int64(len(t.Rows)) < s.Namesakes.Total {
			t.Links = []cell{{Text: "List all " + count(s.Namesakes.Total), Link: SessionQuery{Search: s.ID}.link("")}}
		}
		view.Own, view.Tables = sessionParts{LiveSession: s}, []*table{t}
		return sessionPage(w, view)
	}
	view.Own, view.Tables = sessionParts{s, s.state(), s.chart()}, []*table{s.trips(), s.calls()}
	view.Figures = []figure{{"Spend", usd(s.Totals.Cost)}}
	if s.Spend != s.Totals.Cost {
		view.Figures = append(view.Figures, figure{"Since its reset", usd(s.Spend)})
	}
	view.Figures = append(view.Figures, []figure{
		{"Budget", usd(s.Budget)}, {"Model calls", count(s.Totals.ModelCalls)}, {"Tool calls", count(s.Totals.ToolCalls)},
		{"Input tokens", count(s.Totals.InputTokens)}, {"Output tokens", count(s.Totals.OutputTokens)},
	}...)
	return sessionPage(w, view)
}

func (s *LiveSession) state() []cell {
	state := stateCell(&s.Summary)
	switch isOpen := s.Breaker.State == breaker.Open && (s.Spent == nil || s.Breaker.Blocked || s.Breaker.Spent); {
	case isOpen && s.Mode == policy.Observe:
		state.Text = "The gate allows this session, because the mode is observe. The breaker stays open " + s.until(&s.Summary) + "."
	case isOpen:
		state.Text = "The gate refuses this session " + s.until(&s.Summary) + "."
	case s.Spent != nil && s.Mode == policy.Observe:
		state.Text = "The gate allows this session although its budget is used up, because the mode is observe."
	case s.Spent != nil:
		state.Text, state.Link = "The gate refuses this session, because its key has used up budget "+s.Spent.Name+".", budgetLink(s.Spent.Name, s.Spent.Key)
	case s.Surge != nil && s.Mode != policy.Observe:
		state.Text, state.Link = "The gate refuses this session, because it is new and its service is surging.", spendLink(s.Surge.Service)
	case s.Breaker.Warning != nil && s.Mode != policy.Observe:
		state.Text = "The gate allows this session, with a warning for its model."
	case s.Breaker.PastBudgets:
		state.Text = "The gate allows this session, even past its period budgets, " + s.until(&s.Summary) + "."
	case s.Breaker.Exempt:
		state.Text = "The gate allows this session, whatever trips, " + s.until(&s.Summary) + "."
	default:
		state.Text = "The gate allows this session."
	}
	service := serviceCell(s.Service)
	if !s.LastSpan.IsZero() && s.Service != "" {
		service.Aside = "sent its last span at " + when(s.LastSpan) + " UTC."
	}
	return append(append([]cell{state}, causeNote(&s.Summary)...), service)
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
		if b.Amount = usd(b.Cost); n > 1 {
			c.Legend = "a turn, or the mean of several older ones"
		}
		c.Bars, turns = append(c.Bars, b), turns+n
	}
	c.Summary = plural(int64(turns), "turn") + ", highest bar " + usd(c.Top())
	return c
}

// findingNotes is a trip's reason, what else it names, and the override that would have spared it.
func findingNotes(f *detect.Finding, override string) []cell {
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
	names = append(names, fmt.Sprintf("Trace %x, span %016x.", f.Span.Trace, f.Span.Span))
	return []cell{plain(f.Reason), cell{Aside: strings.Join(names, " ")}.withOverride(override)}
}

func actionCell(action detect.Action) cell {
	return cell{Badges: []badge{{string(action), string(action)}}}
}

func (s *LiveSession) trips() *table {
	t := &table{ID: "trips", Title: "Each detector's latest trips", Columns: []column{
		columnOf("Pattern", idColumn), columnOf("Action", nameColumn), columnOf("Time (UTC)", timeColumn),
	}}
	t.Links = []cell{{Text: "All its trips", Link: link("trips?", "search", s.ID)}}
	for _, trip := range slices.Backward(s.Trips) {
		f, action := &trip.Finding, actionCell(trip.Action)
		if trip.Lifted {
			action.Aside = "no longer holds"
		}
		t.Rows = append(t.Rows, row{
			Key: fmt.Sprint(f.Detector, trip.At), Notes: findingNotes(f, s.Policies.Sparing(s.Service, f, trip.Action, 0)),
			Cells: []cell{plain(patternOf(f)), action, timeCell(fromNanos(trip.At))},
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
			plain(call.Tool), arguments.of(call.Arguments), outcomes.of(call.Outcome), timeCell(fromNanos(call.End)), plain(fmt.Sprintf("%x", call.Span.Trace)),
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
