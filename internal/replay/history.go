package replay

import (
	"cmp"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/policy"
	"github.com/otel-runguard/runguard/internal/replay/spool"
	"github.com/otel-runguard/runguard/internal/spend"
)

// maxDays bounds the pairs of service and day. Further ones count as one service.
const maxDays = 50_000

// historian makes the spend history once all calls are final, and judges it in the order that they ended.
// A recording that is out of order would otherwise seem to have quiet hours that it does not.
type historian struct {
	days  spend.Memory
	calls spool.Spool[finalCall]
}

type finalCall struct {
	Calls spend.Calls
	Span  detect.SpanRef
}

func newHistorian() *historian {
	h := &historian{days: spend.Memory{}}
	h.calls.Compare = func(a, b *finalCall) int {
		return cmp.Or(cmp.Compare(a.Calls.End, b.Calls.End), cmp.Compare(a.Span.Span, b.Span.Span))
	}
	return h
}

// addSpan follows the account's.
func (h *historian) addSpan(a *account, e *entry) {
	d := e.Detail
	if d.Totals.ModelCalls == 0 && d.Totals.Cost == 0 {
		return
	}
	call := &finalCall{spend.Calls{Service: d.Service, Line: spend.Line{Model: e.Model, Agent: e.Agent, Totals: d.Totals}, End: d.End}, d.Span}
	call.Calls.ToolCalls = 0
	if hour := spend.HourOf(d.End); hour > a.paidHour {
		a.paidHour, call.Calls.Sessions = hour, 1
	}
	h.calls.Add(call)
}

func (h *historian) addSession(s *Session) {
	var sizes spend.Sizes
	sizes.Move(0, spend.Step(s.Totals.Cost))
	h.days.Own(h.bounded(spend.ID{Service: s.Service, Day: spend.DayOf(s.End)})).AddSizes(&sizes)
}

func (h *historian) bounded(id spend.ID) spend.ID {
	if h.days[id] == nil && len(h.days) >= maxDays {
		id.Service = spend.Other
	}
	return id
}

// judge fills in the history, and returns its trips.
func (h *historian) judge(policies *policy.Set) (trips []*Reported) {
	for call := range h.calls.Sorted() {
		service := h.bounded(call.Calls.ID()).Service
		call.Calls.Service = service
		h.days.Add(&call.Calls)
		if call.Calls.Cost == 0 || service == spend.Other {
			continue
		}
		settings := &policies.Of(service).Detectors.SpendSurge
		finding, mark := spend.Judge(h.days, service, call.Calls.End, settings)
		if mark != nil {
			h.days.Own(call.Calls.ID()).AddMark(mark)
		}
		if finding != nil {
			finding.Span = call.Span
			trips = append(trips, &Reported{
				Finding: *finding, Action: settings.Action, Service: service, Override: policies.Sparing(service, finding, settings.Action, 0),
			})
		}
	}
	return trips
}
