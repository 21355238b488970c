package report

import (
	"cmp"
	"io"
	"maps"
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/policy"
	"github.com/otel-runguard/runguard/internal/spend"
)

var spendPage = livePage("live_spend.html")

const (
	// listedSurges bounds the notices, and menuServices the menu. The table of services has further pages.
	listedSurges, menuServices = 5, 1000
)

// SpendQuery is the parameters of the page of spend. Days are as they were given, so that an open end moves on.
type SpendQuery struct{ Service, From, To string }

func (q SpendQuery) link(start string, more ...string) string {
	return link(start, append([]string{"service", q.Service, "from", q.From, "to", q.To}, more...)...)
}

func spendLink(service string) string { return SpendQuery{Service: service}.link("spend?") }

// LiveSpend is the page that says where the money went.
type LiveSpend struct {
	Live
	Query SpendQuery
	// Problem says why the days that were asked for are not those shown.
	Problem string
	History spend.History
	Summary *spend.Summary
	Listed  List[spend.Share]
	// Surges has those that go on, by service.
	Surges map[string]*spend.Surge
}

// spendParts is what the template shows above the tables.
type spendParts struct {
	SpendQuery
	Services []option
	// State is a service's, and Accepts is set if it has a surge to accept.
	State   []cell
	Accepts bool
	Chart   chart
	Notes   []cell
	Budgets *cell
}

// Write writes the page.
func (p *LiveSpend) Write(w io.Writer) error {
	s, q := p.Summary, p.Query
	parts := &spendParts{SpendQuery: q, Services: choose("", "", q.Service, s.Known[:min(len(s.Known), menuServices)]...).Options}
	view := &liveView{Live: p.Live, Tab: "spend", Heading: "Spend", Own: parts}
	if p.Problem != "" {
		view.Notices = append(view.Notices, plain("The usual days are shown, because "+p.Problem+"."))
	}
	marked := map[spend.Day]bool{}
	switch {
	case q.Service == "":
		view.Notices, view.Tables = append(view.Notices, p.surgeNotices(p.Surges)...), []*table{p.serviceTable(marked)}
	case slices.Contains(s.Known, q.Service):
		view.Heading += " of " + q.Service
		p.describe(parts, marked)
	default:
		view.Heading += " of " + q.Service
		view.Notices = append(view.Notices, cell{Text: "The history has no service of that name. See all services.", Link: "spend"})
	}
	view.Title = view.Heading + " - RunGuard"
	if len(s.Services) == 0 {
		parts.Notes = []cell{plain("Nothing was spent from " + s.From.String() + " to " + s.To.String() + ". Days are kept for 13 months.")}
		return spendPage(w, view)
	}
	month := s.Month.Start.Format("January")
	view.Figures = []figure{
		figureOf("In "+plural(int64(s.To-s.From)+1, "day"), cost(&s.Totals)), figureOf("Input from a cache", cmp.Or(part(s.Totals.CachedTokens, s.Totals.InputTokens), "unknown")),
		figureOf("Guessed", cmp.Or(part(s.Totals.Guessed, s.Totals.Cost), "0%")), figureOf(month+" so far", cost(&s.Month.Spent)), figureOf(month+" forecast", cost(&s.Month.Forecast)),
	}
	parts.Chart, parts.Notes = dayChart(s, marked, true), []cell{{Aside: forecast(&s.Month)}}
	parts.Notes = append(parts.Notes, cell{Text: "Download as CSV", Link: q.link("spend.csv?")}, cell{Text: "JSON", Link: q.link("v1/spend?")})
	models, agents := lineTables(s, listedShares)
	if q.Service == "" {
		q.noteUsers(models, s.Models, s.ModelUsers)
		q.noteUsers(agents, s.Agents, s.AgentUsers)
	}
	view.Tables = append(view.Tables, models, agents)
	return spendPage(w, view)
}

// noteUsers leads from each model or agent to the service that spent most on it.
func (q SpendQuery) noteUsers(t *table, shares []spend.Share, users map[string]spend.Share) {
	for i := range t.Rows {
		if user, found := users[shares[i].Name]; found {
			q.Service = user.Name
			t.Rows[i].Notes = []cell{{Lead: cost(&user.Totals) + " of it was spent by", Text: user.Name, Link: q.link("spend?")}}
		}
	}
}

func (l Live) surgeNotices(surges map[string]*spend.Surge) (notices []cell) {
	services := slices.Sorted(maps.Keys(surges))
	for _, service := range services[:min(len(services), listedSurges)] {
		surge := surges[service]
		state := l.surgeState(surge, l.Policies.Of(service))
		notices = append(notices, cell{Badges: state.Badges, Text: service, Link: spendLink(service), Aside: state.Text + " " + surgeReason(surge)})
	}
	if more := len(services) - listedSurges; more > 0 {
		notices = append(notices, cell{Text: "And " + plural(int64(more), "other surge") + ".", Link: TripQuery{Detector: string(detect.SpendSurge)}.link("")})
	}
	return notices
}

func surgeReason(s *spend.Surge) string { return "At " + when(fromNanos(s.At)) + " UTC: " + s.Reason }

func (p *LiveSpend) timeline(service string, marked map[spend.Day]bool) (*spend.Timeline, *policy.Policy) {
	t := spend.ReadTimeline(p.History, service, p.Now.UnixNano())
	markDays(t, marked)
	return t, p.Policies.Of(service)
}

func markDays(t *spend.Timeline, marked map[spend.Day]bool) {
	for _, s := range t.Surges {
		for day := spend.DayOf(s.Began); day <= spend.DayOf(s.At); day++ {
			marked[day] = true
		}
	}
}

func (p *LiveSpend) serviceTable(marked map[spend.Day]bool) *table {
	q := p.Query
	t := shareTable("services", "Spend by service", "Service", p.Listed.Items, &p.Summary.Totals, func(name string) cell {
		return cell{Text: name, Link: SpendQuery{name, q.From, q.To}.link("spend?")}
	})
	t.Intro, t.Columns = "A service's page has its models, its agents and suggested budgets.", append(t.Columns, columnOf("Surges", nameColumn))
	for i := range t.Rows {
		timeline, own := p.timeline(p.Listed.Items[i].Name, marked)
		t.Rows[i].Cells = append(t.Rows[i].Cells, surgeCell(timeline, &own.Detectors.SpendSurge))
	}
	p.Listed.finish(t, func(cursor string) string { return q.link("spend?", "after", cursor) + "#services" })
	return t
}

func surgeCell(t *spend.Timeline, c *detect.SpendSurgeConfig) cell {
	bar, judged := t.Bar(spend.InHour, c)
	switch {
	case c.Action == detect.Ignore:
		return cell{Aside: "ignored"}
	case t.Current() != nil:
		return cell{Badges: []badge{{string(detect.Block), "surging"}}}
	case !judged:
		return cell{Aside: "not judged yet"}
	}
	return plain("from " + usd(bar.Threshold) + " an hour")
}

// describe says how the query's service stands now, whatever days are shown.
func (p *LiveSpend) describe(parts *spendParts, marked map[spend.Day]bool) {
	service := p.Query.Service
	t, own := p.timeline(service, marked)
	settings := &own.Detectors.SpendSurge
	if last := t.Last(); last != nil && settings.Action != detect.Ignore {
		parts.State = []cell{p.surgeState(last, own), {Aside: surgeReason(last)}}
		parts.Accepts = !last.Usual()
	}
	if t.Current() == nil || settings.Action == detect.Ignore {
		parts.State = append(parts.State, plain(watching(t, settings)))
	}
	parts.State = append(parts.State,
		cell{Text: "Its costliest sessions", Link: link("./?", "service", service) + "#list"},
		cell{Text: "Its trips", Link: TripQuery{Service: service}.link("")})
	parts.Budgets = new(suggestion(t, p.Policies))
}

func (l Live) surgeState(s *spend.Surge, own *policy.Policy) cell {
	switch {
	case s.Usual():
		return cell{Badges: []badge{{"", "accepted"}}, Text: "Its last surge has been part of its usual since " + when(fromNanos(s.AcceptedAt)) + " UTC."}
	case !s.GoesOn:
		return cell{Badges: []badge{{"", "over"}}, Text: "Its last surge ended at " + when(fromNanos((s.Until + 1).Start())) + " UTC."}
	}
	c := cell{Badges: []badge{{string(detect.Block), "surging"}}, Text: "Since " + when(fromNanos(s.Began)) + " UTC."}
	switch {
	case own.Detectors.SpendSurge.Action != detect.Block || l.Now.UnixNano() >= s.BlockEnds():
		c.Text += " Nobody is refused for it. It ends after a whole " + string(s.Pattern) + " under " + usd(s.Threshold) + "."
	case own.Mode == policy.Observe:
		c.Text += " The gate would refuse its new sessions, but the mode is observe."
	default:
		c.Text += " The gate refuses its new sessions until " + l.moment(fromNanos(s.BlockEnds())) + "."
	}
	return c
}
