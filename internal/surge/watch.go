// Package surge feeds a collector's spend history from the ledger, and has it judged.
// Judging reads a month of records, so it is done about once a second and not for each batch.
package surge

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/records"
	"github.com/otel-runguard/runguard/internal/replica"
	"github.com/otel-runguard/runguard/internal/spend"
)

const (
	// judgedFor is how long after a call its service is judged, which gives other collectors' parts time to come.
	judgedFor = int64(5 * time.Second)
	// manyDue is the number of services past which only those that have spent enough to trip are judged.
	manyDue = 10_000
)

// Watch is safe for concurrent use.
type Watch struct {
	tables *records.Tables
	// marking is held while marks are read in order to add one.
	marking sync.Mutex

	mu  sync.Mutex
	due map[string]latestCall
}

// latestCall is where a service's trip would go.
type latestCall struct {
	service        string
	call           detect.SpanRef
	end, arrivedAt int64
	resource       []byte
	route          any
}

// NewWatch returns one for the tables' days.
func NewWatch(tables *records.Tables) *Watch {
	return &Watch{tables: tables, due: map[string]latestCall{}}
}

// Post gives a tally to the history, and empties it. The traces of its charges must still be held.
func (w *Watch) Post(work replica.Work, tally *Tally) {
	defer tally.clear()
	now := work.Times().Now
	for i := range tally.sums {
		s := &tally.sums[i]
		calls := spend.Calls{Service: s.Service, Line: spend.Line{Model: s.Model, Agent: s.AgentName(), Totals: s.Totals}, End: s.End, Sessions: s.sessions}
		w.change(work, calls.ID(), func(r *spend.Record) {
			if ledger.Post(&s.Charge, r) {
				r.Own.Data.Add(&calls)
			}
			// Calls that fill in past hours trip nothing.
			if s.Totals.Cost > 0 && s.hour >= spend.HourOf(now) {
				w.makeDue(s, r, now)
			}
		})
	}
	for i := range tally.sizes {
		w.change(work, tally.sizes[i].id, func(r *spend.Record) { r.Own.Data.AddSizes(&tally.sizes[i].Sizes) })
	}
}

func (w *Watch) change(work replica.Work, id spend.ID, do func(*spend.Record)) {
	if id.Day <= spend.DayOf(work.Times().Now)-spend.KeptDays {
		return
	}
	e := w.tables.Days.Hold(work, id)
	defer w.tables.Days.Put(work, e)
	do(&e.Value.Record)
}

func (w *Watch) settings(service string) *detect.SpendSurgeConfig {
	return &w.tables.Policies.Of(service).Detectors.SpendSurge
}

func (w *Watch) makeDue(s *sum, today *spend.Record, now int64) {
	latest := latestCall{service: s.Service, call: s.Call, end: s.End, arrivedAt: now, route: s.from.Route}
	if origin := s.from.Origin; origin != nil && origin.Service == s.Service {
		latest.resource = origin.Resource
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.due) < manyDue || today.Cost().USD() >= w.settings(s.Service).MinUSD {
		w.due[s.Service] = latest
	}
}

func (w *Watch) takeDue(now int64) []latestCall {
	w.mu.Lock()
	defer w.mu.Unlock()
	due := slices.Collect(maps.Values(w.due))
	maps.DeleteFunc(w.due, func(_ string, latest latestCall) bool { return now-latest.arrivedAt >= judgedFor })
	return due
}

// Judge returns the trips of the services that have just spent, and brings the tables' surges up to date.
func (w *Watch) Judge(work replica.Work) (trips []records.Trip) {
	w.marking.Lock()
	defer w.marking.Unlock()
	history := w.tables.SpendHistory(work.Times())
	for _, latest := range w.takeDue(work.Times().Now) {
		settings := w.settings(latest.service)
		finding, mark := spend.Judge(history, latest.service, latest.end, settings)
		if mark != nil {
			w.mark(work, latest.service, mark)
		}
		if finding != nil {
			finding.Span = latest.call
			trips = append(trips, records.Trip{
				Finding: *finding, Action: settings.Action, Parent: latest.call, Service: latest.service, Route: latest.route,
				Found: latest.end, EncodedResource: latest.resource,
				Claim: fmt.Sprintf("%016x/%s", spend.ID{Service: latest.service}.Hash(), finding.Detector),
			})
		}
	}
	w.tables.FindSurges(work.Times())
	return trips
}

func (w *Watch) mark(work replica.Work, service string, mark *spend.Mark) {
	e := w.tables.Days.Hold(work, spend.ID{Service: service, Day: spend.DayOf(mark.At)})
	e.Value.Own.Data.AddMark(mark)
	e.Value.Peers.Urgent = true
	w.tables.Days.Put(work, e)
}

// ErrNoSurge is returned when there is nothing to accept.
var ErrNoSurge = errors.New("that service has had no surge in the last four weeks, or its latest has been accepted")

// Accept ends a service's latest surge if that goes on, and makes its hours the usual.
func (w *Watch) Accept(work replica.Work, service string) (spend.Surge, error) {
	w.marking.Lock()
	defer w.marking.Unlock()
	times := work.Times()
	timeline := spend.ReadTimeline(w.tables.SpendHistory(times), service, times.Now)
	mark := timeline.Accept()
	if mark == nil {
		return spend.Surge{}, ErrNoSurge
	}
	w.mark(work, service, mark)
	w.tables.FindSurges(times)
	return *timeline.Last(), nil
}
