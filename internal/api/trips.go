package api

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/report"
)

// pastTripView has the keys of a replay's trips.
type pastTripView struct {
	ID        string          `json:"id"`
	Detector  detect.Detector `json:"detector"`
	Pattern   string          `json:"pattern"`
	Action    detect.Action   `json:"action"`
	SessionID string          `json:"session_id"`
	MovedTo   string          `json:"moved_to_session_id,omitempty"`
	Scope     string          `json:"scope,omitempty"`
	Service   string          `json:"service"`
	Agent     string          `json:"agent,omitempty"`
	Tool      string          `json:"tool,omitempty"`
	Budget    string          `json:"budget_name,omitempty"`
	BudgetKey string          `json:"budget_key,omitempty"`
	Reason    string          `json:"reason"`
	Observed  float64         `json:"observed"`
	Threshold float64         `json:"threshold"`
	Time      time.Time       `json:"time"`
	spanView
	// CostAfterUSD is nil once the session is forgotten, or has been reset to less.
	CostAfterUSD *float64 `json:"cost_after_trip_usd"`
	Override     string   `json:"override,omitempty"`
}

func newPastTripView(t *report.KeptTrip) pastTripView {
	view := pastTripView{
		ID: t.ID(), Detector: t.Detector, Pattern: t.Pattern, Action: t.Action, Service: t.Service, Agent: t.Agent, Tool: t.Tool,
		Reason: t.Reason, Observed: t.Observed, Threshold: t.Threshold, Time: utc(t.Time), spanView: newSpanView(&t.Parent),
	}
	if t.Session != nil {
		view.SessionID, view.Scope = t.ReportedIn.ID, t.ReportedIn.Scope
		if t.Session.Hash != t.ReportedIn.Hash {
			view.MovedTo = t.Session.ID
		}
	}
	if t.Budget != nil {
		view.Budget, view.BudgetKey = t.Budget.Name, t.Budget.Key
	}
	return view
}

type tripPage struct {
	Trips []pastTripView `json:"trips"`
	paging
}

// tripFilter reads service, detector, pattern, action, scope, search and since.
func tripFilter(r *pageRequest) (passes func(*report.KeptTrip) bool, err error) {
	var since time.Time
	if text := r.Get("since"); text != "" {
		if since, err = time.Parse(time.RFC3339, text); err != nil {
			return nil, fmt.Errorf("since must be a time such as 2026-03-01T12:00:00Z, not %q", text)
		}
	}
	return func(t *report.KeptTrip) bool {
		var id, scope string
		if t.Session != nil {
			id, scope = t.ReportedIn.ID, t.ReportedIn.Scope
		} else if t.Budget != nil {
			id = t.Budget.Key
		}
		return r.lets("service", t.Service) && r.lets("detector", string(t.Detector)) && r.lets("pattern", t.Pattern) &&
			r.lets("action", string(t.Action)) && r.lets("scope", scope) && strings.Contains(id, r.Get("search")) && !utc(t.Time).Before(since)
	}, nil
}

func (a Admin) listTrips(orders *pager[*report.KeptTrip]) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request, err := parsePage(r.URL.RawQuery, []string{"time"}, "service", "detector", "pattern", "action", "scope", "search", "since")
		var passes func(*report.KeptTrip) bool
		if err == nil {
			passes, err = tripFilter(request)
		}
		if err != nil {
			WriteError(w, http.StatusBadRequest, err.Error())
			return
		}
		trips, more := orders.page(request, func(yield func(position, *report.KeptTrip) bool) {
			for trip := range a.keptTrips() {
				if passes(trip) && !yield(position{Value: trip.Time, ID: trip.ID()}, new(*trip)) {
					return
				}
			}
		})
		writeJSON(w, http.StatusOK, tripPage{viewAll(trips, func(t **report.KeptTrip) pastTripView {
			view := newPastTripView(*t)
			view.Override = (*t).Override(a.Guard.Policies())
			if key := (*t).ReportedIn; key != nil {
				if s, known := a.Guard.Session(key.Scope, key.ID); known && s.LastTrip != nil && s.Spend >= (*t).SessionCost {
					view.CostAfterUSD = new((s.Spend - (*t).SessionCost).USD())
				}
			}
			return view
		}), more})
	}
}
