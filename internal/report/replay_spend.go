package report

import (
	"github.com/otel-runguard/runguard/internal/replay"
	"github.com/otel-runguard/runguard/internal/spend"
)

// listedServices bounds the page's table of services.
const listedServices = 200

// spendRange is all that the recording has.
func (r *Replay) spendRange(service string) spend.Range {
	return spend.Range{Service: service, From: spend.DayOf(r.Start), To: spend.DayOf(r.End)}
}

func (r *Replay) spendSummary(service string) *spend.Summary {
	return spend.Summarise(r.History, r.spendRange(service), r.End)
}

func (r *Replay) surgeTable(most int) *table {
	t := &table{ID: "surges", Title: "Surges", Columns: []column{
		columnOf("Service", idColumn), {Title: "Tripped (UTC)", Kind: timeColumn, Sorted: "ascending"},
	}}
	for _, trip := range r.Surges[:min(most, len(r.Surges))] {
		t.Rows = append(t.Rows, row{
			Cells: []cell{plain(trip.Service), timeCell(fromNanos(trip.Time))}, Words: tripWords(trip),
			Notes: []cell{tripNote(replay.Repeated{Reported: trip}).withOverride(trip.Override)},
		})
	}
	return t
}

// serviceTable suggests budgets as of the recording's end.
func (r *Replay) serviceTable(all *spend.Summary, most int) (t *table, timelines []*spend.Timeline) {
	listed := all.Services[:min(most, len(all.Services))]
	t = shareTable("services", "Spend by service", "Service", listed, &all.Totals, plain)
	for i := range listed {
		timeline := spend.ReadTimeline(r.History, listed[i].Name, r.End)
		timelines = append(timelines, timeline)
		if note := suggestion(timeline, r.Policies); note.Paste != nil {
			t.Rows[i].Notes = []cell{note}
		}
	}
	return t, timelines
}

func (v replayView) surges() *table {
	t := v.surgeTable(listedServices)
	for i := range t.Rows {
		v.place(&t.Rows[i], 0, replay.Repeated{Reported: v.Surges[i]})
	}
	t.Foot = cutShort(len(t.Rows), int64(len(v.Surges)))
	return t
}

// spendTables are the page's, with each service's days and models beneath its row.
func (v replayView) spendTables() []*table {
	all := v.spendSummary("")
	services, timelines := v.serviceTable(all, listedServices)
	services.Foot = cutShort(len(services.Rows), int64(len(all.Services)))
	if all.To > all.From {
		services.Intro = forecast(&all.Month)
	}
	for i, timeline := range timelines {
		line := &services.Rows[i]
		line.Notes = append([]cell{{Aside: watching(timeline, &v.Policies.Of(timeline.Service).Detectors.SpendSurge)}}, line.Notes...)
		line.Detail = func() detail {
			own, marked := v.spendSummary(timeline.Service), map[spend.Day]bool{}
			for _, trip := range v.Surges {
				if trip.Service == timeline.Service {
					marked[spend.DayOf(trip.Time)] = true
				}
			}
			models, _ := lineTables(own, listedShares)
			return detail{Title: "Spend by day and model", Charts: []chart{dayChart(own, marked, false)}, Table: models}
		}
	}
	models, agents := lineTables(all, listedServices)
	return []*table{services, models, agents}
}
