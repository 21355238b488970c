package api

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/policy"
	"github.com/otel-runguard/runguard/internal/query"
	"github.com/otel-runguard/runguard/internal/report"
	"github.com/otel-runguard/runguard/internal/spend"
)

type sessionView struct {
	ID       string         `json:"id"`
	Scope    string         `json:"scope"`
	Service  string         `json:"service"`
	Mode     policy.Mode    `json:"mode"`
	Decision query.Decision `json:"decision"`
	breakerView
	// Budget is the period budget that is spent or has no room.
	Budget       *spentView `json:"budget,omitempty"`
	StoppedShort string     `json:"stopped_short,omitempty"`
	BlockedUntil time.Time  `json:"blocked_until,omitzero"`
	ExemptUntil  time.Time  `json:"exempt_until,omitzero"`
	PastBudgets  bool       `json:"past_budgets,omitempty"`
	// CostUSD is since the last reset, as at the gate and in trips.
	CostUSD      float64   `json:"cost_usd"`
	TotalCostUSD float64   `json:"total_cost_usd"`
	BudgetUSD    float64   `json:"budget_usd"`
	Turns        int       `json:"turns"`
	ModelCalls   int64     `json:"model_calls"`
	ToolCalls    int64     `json:"tool_calls"`
	InputTokens  int64     `json:"input_tokens"`
	OutputTokens int64     `json:"output_tokens"`
	LastSeen     time.Time `json:"last_seen"`
}

type evidenceView struct {
	sessionView
	Models      []modelView `json:"models"`
	Trips       []tripView  `json:"trips"`
	RecentCalls []callView  `json:"recent_tool_calls"`
	RecentTurns []turnView  `json:"recent_turns"`
}

type modelView struct {
	Model string `json:"model"`
	report.Amounts
}

func newModelView(s *spend.Share) modelView { return modelView{s.Name, report.NewAmounts(&s.Totals)} }

type spanView struct {
	TraceID string `json:"trace_id"`
	SpanID  string `json:"span_id"`
}

type tripView struct {
	Time     time.Time       `json:"time"`
	Detector detect.Detector `json:"detector"`
	Pattern  string          `json:"pattern"`
	Action   detect.Action   `json:"action"`
	// Lifted is set if the finding no longer holds, or a warning has ended.
	Lifted    bool     `json:"lifted,omitempty"`
	Reason    string   `json:"reason"`
	Observed  float64  `json:"observed"`
	Threshold float64  `json:"threshold"`
	Agent     string   `json:"agent,omitempty"`
	Tool      string   `json:"tool,omitempty"`
	Fields    []string `json:"validation_fields,omitempty"`
	Path      []string `json:"recursion_path,omitempty"`
	spanView
	Evidence []spanView `json:"evidence"`
	Override string     `json:"override,omitempty"`
}

type callView struct {
	Time   time.Time `json:"time"`
	Tool   string    `json:"tool"`
	Failed bool      `json:"failed"`
	spanView
}

type turnView struct {
	Time       time.Time `json:"time"`
	Turns      int32     `json:"turns"`
	ModelCalls int32     `json:"model_calls"`
	CostUSD    float64   `json:"cost_usd"`
}

func newSessionView(s *query.Standing) sessionView {
	view := sessionView{
		ID: s.ID, Scope: s.Scope, Service: s.Service, Mode: s.Mode, Decision: s.Decision, breakerView: newBreakerView(&s.Summary),
		CostUSD: s.Spend.USD(), TotalCostUSD: s.Totals.Cost.USD(), BudgetUSD: s.Budget.USD(),
		Turns: s.Turns, ModelCalls: s.Totals.ModelCalls, ToolCalls: s.Totals.ToolCalls,
		InputTokens: s.Totals.InputTokens, OutputTokens: s.Totals.OutputTokens, LastSeen: s.LastSeen.UTC(),
	}
	period := s.Spent
	if s.Short != nil {
		view.StoppedShort, period = s.Short.Reason, s.Short.Period
	}
	if period != nil {
		view.Budget = newSpentView(period)
	}
	if s.Breaker.Blocked {
		view.BlockedUntil = utc(s.Breaker.Until)
	} else if s.Breaker.Exempt {
		view.ExemptUntil, view.PastBudgets = utc(s.Breaker.Until), s.Breaker.PastBudgets
	}
	return view
}

func newEvidenceView(e *query.Evidence, s *query.Standing, policies *policy.Set) evidenceView {
	return evidenceView{
		sessionView: newSessionView(s),
		Models:      viewAll(e.Models, newModelView),
		Trips: viewAll(e.Trips, func(trip *breaker.Report) tripView {
			view := newTripView(trip)
			view.Override = policies.Sparing(e.Service, &trip.Finding, trip.Action, 0)
			return view
		}),
		RecentCalls: viewAll(e.Calls, func(c *detect.Call) callView {
			return callView{Time: utc(c.End), Tool: c.Tool, Failed: c.Failed, spanView: newSpanView(&c.Span)}
		}),
		RecentTurns: viewAll(e.RecentTurns, func(t *detect.Turn) turnView {
			return turnView{Time: utc(t.End), Turns: t.Count, ModelCalls: t.Calls, CostUSD: t.Cost.USD()}
		}),
	}
}

func newTripView(trip *breaker.Report) tripView {
	f := &trip.Finding
	return tripView{
		Time: utc(cmp.Or(f.Time, trip.At)), Detector: f.Detector, Pattern: f.Pattern, Action: trip.Action, Lifted: trip.Lifted, Reason: f.Reason,
		Observed: f.Observed, Threshold: f.Threshold, Agent: f.Agent, Tool: f.Tool, Fields: f.Fields, Path: f.Path,
		spanView: newSpanView(&f.Span), Evidence: viewAll(f.Evidence, newSpanView),
	}
}

func newSpanView(ref *detect.SpanRef) spanView {
	return spanView{TraceID: hex.EncodeToString(ref.Trace[:]), SpanID: fmt.Sprintf("%016x", ref.Span)}
}

// viewAll never returns nil, which JSON would show as null.
func viewAll[T, V any](items []T, view func(*T) V) []V {
	views := make([]V, len(items))
	for i := range items {
		views[i] = view(&items[i])
	}
	return views
}

func utc(nanos int64) time.Time { return time.Unix(0, nanos).UTC() }
