package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/otel-runguard/runguard/internal/blindspot"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// shownBlindRows bounds the tables of several services.
const shownBlindRows = 20

func (o *LiveOverview) blindSpotTable() *table {
	t := &table{ID: "blind", Title: "What cannot be seen", Columns: []column{
		columnOf("Service", nameColumn), columnOf("Missing", nameColumn), columnOf("Instrumentation", nameColumn),
		columnOf("Spans lately", numberColumn), columnOf("Of its spend", numberColumn),
	}}
	for _, service := range o.Services {
		for _, spot := range service.Spots {
			t.Rows = append(t.Rows, row{
				Key:   spot.Missing + " " + spot.Instrumentation + " " + spot.Service,
				Cells: []cell{serviceCell(spot.Service), plain(spot.Missing), plain(spot.Instrumentation), number(spot.Spans), shareCell(spot.Cost, service.Cost)},
				Notes: []cell{{Text: spot.Cause + " " + affects(spot.Detectors), Aside: spot.Fix}},
			})
		}
	}
	return o.shortened(t)
}

// protectionTable has the services that need attention first.
func (o *LiveOverview) protectionTable() *table {
	t := &table{ID: "protection", Title: "What an open breaker does", Columns: []column{
		columnOf("Service", nameColumn), columnOf("Protection", nameColumn),
		columnOf("Loops not judged", numberColumn), columnOf("Spent while open", numberColumn),
	}}
	order := []blindspot.Protection{blindspot.Leaking, blindspot.Watched, blindspot.Stopped}
	for _, s := range slices.SortedStableFunc(slices.Values(o.Services), func(a, b blindspot.Service) int {
		return cmp.Or(slices.Index(order, a.Protection)-slices.Index(order, b.Protection), cmp.Compare(b.Cost, a.Cost))
	}) {
		t.Rows = append(t.Rows, row{
			Key:   s.Name,
			Cells: []cell{serviceCell(s.Name), plain(string(s.Protection)), shareCell(s.Unjudged, s.Cost), plain(usd(s.AfterOpening))},
			Notes: []cell{{Aside: s.Reason}},
		})
	}
	return o.shortened(t)
}

func (o *LiveOverview) shortened(t *table) *table {
	if len(t.Rows) > shownBlindRows && o.Query.Service == "" {
		t.Foot = fmt.Sprintf("Showing %d of %d. A service's own page lists all that concern it.", shownBlindRows, len(t.Rows))
		t.Rows = t.Rows[:shownBlindRows]
	}
	return t
}

func shareCell(part, whole pricing.Nanos) cell {
	if part == 0 || whole == 0 {
		return cell{}
	}
	return plain(percent(min(part, whole), whole))
}

func affects(detectors []string) string {
	return "This affects " + english.WordSeries(detectors, "and") + "."
}

// Blindness tells every page's reader that its trips and spend may be incomplete. It is empty if nothing is known to be missing.
func (l Live) Blindness() string {
	var detectors, services []string
	var unjudged, cost pricing.Nanos
	for _, service := range l.Services {
		unjudged, cost = unjudged.Plus(service.Unjudged), cost.Plus(service.Cost)
		for _, spot := range service.Spots {
			detectors, services = append(detectors, spot.Detectors...), append(services, spot.Service)
		}
	}
	return blindness(detectors, services, unjudged, cost)
}

func blindness(detectors, services []string, unjudged, cost pricing.Nanos) string {
	if len(detectors) == 0 {
		return ""
	}
	distinct := func(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
	text := fmt.Sprintf("The spans of %s lack something, which limits %s.", some(distinct(services)), english.WordSeries(distinct(detectors), "and"))
	if unjudged > 0 && cost > 0 {
		text += fmt.Sprintf(" A loop would go unseen in %s of the spend.", percent(min(unjudged, cost), cost))
	}
	return text
}

// Unstopped tells every page's reader where a breaker that shows as open may have stopped nothing.
func (l Live) Unstopped() string {
	var services []string
	for _, service := range l.Services {
		if service.Protection != blindspot.Stopped {
			services = append(services, service.Name)
		}
	}
	if len(services) == 0 {
		return ""
	}
	return "An open breaker may not stop the sessions of " + some(services) + "."
}

// BlindPage is where those two are explained.
func (l Live) BlindPage() string {
	if len(l.Services) == 1 {
		return link("./?", "service", l.Services[0].Name)
	}
	return "./"
}
