package report

import (
	"bufio"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"time"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/replay"
	"github.com/otel-runguard/runguard/internal/spend"
)

// steering matches the characters that JSON lets stand, but a terminal obeys.
var steering = regexp.MustCompile(`[\x{7f}-\x{9f}\x{202a}-\x{202e}\x{2066}-\x{2069}]`)

// The keys of these types are a public format.
type (
	summaryJSON struct {
		Sessions         int64   `json:"sessions"`
		TrippedSessions  int64   `json:"tripped_sessions"`
		Trips            int64   `json:"trips"`
		Cost             float64 `json:"cost_usd"`
		CostAfterTrip    float64 `json:"cost_after_trip_usd"`
		Guessed          float64 `json:"guessed_usd,omitempty"`
		GuessedAfterTrip float64 `json:"guessed_after_trip_usd,omitempty"`
		Unjudged         float64 `json:"unjudged_usd,omitempty"`
	}
	sessionJSON struct {
		ID            string  `json:"id"`
		Scope         string  `json:"scope,omitempty"`
		Service       string  `json:"service"`
		Turns         int64   `json:"turns"`
		ModelCalls    int64   `json:"model_calls"`
		ToolCalls     int64   `json:"tool_calls"`
		InputTokens   int64   `json:"input_tokens"`
		OutputTokens  int64   `json:"output_tokens"`
		Cost          float64 `json:"cost_usd"`
		Trips         int64   `json:"trips"`
		CostAfterTrip float64 `json:"cost_after_trip_usd"`
		Guessed       float64 `json:"guessed_usd,omitempty"`
	}
	tripJSON struct {
		Detector      detect.Detector `json:"detector"`
		Pattern       string          `json:"pattern"`
		Action        detect.Action   `json:"action"`
		SessionID     string          `json:"session_id"`
		Scope         string          `json:"scope,omitempty"`
		Service       string          `json:"service"`
		Agent         string          `json:"agent,omitempty"`
		Tool          string          `json:"tool,omitempty"`
		Budget        string          `json:"budget_name,omitempty"`
		BudgetKey     string          `json:"budget_key,omitempty"`
		Reason        string          `json:"reason"`
		Observed      float64         `json:"observed"`
		Threshold     float64         `json:"threshold"`
		Time          time.Time       `json:"time"`
		TraceID       string          `json:"trace_id"`
		SpanID        string          `json:"span_id"`
		CostAfterTrip float64         `json:"cost_after_trip_usd"`
		Override      string          `json:"override,omitempty"`
	}
	keyJSON struct {
		Name         string    `json:"name"`
		Key          string    `json:"key"`
		Unattributed bool      `json:"unattributed,omitempty"`
		PeriodStart  time.Time `json:"period_start"`
		Spent        float64   `json:"spent_usd"`
		Guessed      float64   `json:"guessed_usd,omitempty"`
		Limit        *float64  `json:"limit_usd"`
		RefusedCalls int64     `json:"refused_calls"`
		Refused      float64   `json:"refused_usd"`
	}
	tightBudgetJSON struct {
		Service   string  `json:"service"`
		Sessions  int64   `json:"sessions_without_loop"`
		Stopped   int64   `json:"stopped"`
		Budget    float64 `json:"session_usd"`
		Suggested float64 `json:"suggested_session_usd"`
	}
	unseenJSON struct {
		Kind      string   `json:"kind"`
		Count     int64    `json:"count"`
		Cost      float64  `json:"cost_usd,omitempty"`
		Names     []string `json:"names,omitempty"`
		Detectors []string `json:"detectors,omitempty"`
		Fixes     []string `json:"fixes,omitempty"`
	}
)

// WriteJSON writes one object, with a line for each session and trip.
func (r *Replay) WriteJSON(to io.Writer) error {
	w := &jsonWriter{Writer: bufio.NewWriter(to)}
	w.value(`{"summary": `, summaryJSON{
		r.SessionCount, r.TrippedSessions, r.TripCount, r.Totals.Cost.USD(), r.AfterTrips.Cost.USD(), r.Spend.Guessed.USD(), r.AfterTrips.Guessed.USD(),
		r.UnjudgedCost.USD(),
	})
	writeList(w, "sessions", r.Sessions(), func(s *replay.Session) any {
		t := &s.Totals
		return sessionJSON{
			s.ID, s.Scope, s.Service, s.Turns, t.ModelCalls, t.ToolCalls, t.InputTokens, t.OutputTokens, t.Cost.USD(), s.Trips, s.AfterTrip.Cost.USD(), s.Spend.Guessed.USD(),
		}
	})
	writeList(w, "trips", r.Trips(), func(t *replay.Reported) any {
		spent := cmp.Or(t.Budget, &budget.ID{})
		return tripJSON{
			t.Detector, t.Pattern, t.Action, t.SessionID, t.Scope, t.Service, t.Agent, t.Tool, spent.Name, spent.Key, t.Reason, t.Observed, t.Threshold,
			fromNanos(t.Time), hex.EncodeToString(t.Span.Trace[:]), fmt.Sprintf("%016x", t.Span.Span), t.CostAfter.USD(), t.Override,
		}
	})
	writeList(w, "unseen", slices.Values(r.Gaps), func(g replay.Gap) any {
		return unseenJSON{g.Kind, g.Count, g.Cost.USD(), g.Names, g.Detectors, g.Fixes}
	})
	if len(r.Budgets) > 0 {
		writeList(w, "budgets", r.Keys(), r.keyJSON)
	}
	writeList(w, "spend", slices.Values(spend.Rows(r.History, r.spendRange(""))), func(row spend.Row) any { return NewSpendRow(&row) })
	if len(r.TightBudgets) > 0 {
		writeList(w, "advice", slices.Values(r.TightBudgets), func(b replay.TightBudget) any {
			return tightBudgetJSON{b.Service, b.Sessions, b.Stopped, b.Budget.USD(), b.Suggested.USD()}
		})
	}
	writeList(w, "problems", slices.Values(r.Problems), func(problem string) any { return problem })
	fmt.Fprintln(w, "}")
	return cmp.Or(w.err, r.Err(), w.Flush())
}

func (r *Replay) keyJSON(key *replay.KeyUsage) any {
	all := r.BudgetNamed(key.Name)
	out := keyJSON{
		Name: key.Name, Key: key.Key, Unattributed: key.Key == "" && len(all.Budget.By) > 0, PeriodStart: startOf(all.Budget, key.Window),
		Spent: key.Spend.Cost.USD(), Guessed: key.Spend.Guessed.USD(),
	}
	if key.Limit > 0 {
		out.Limit = new(key.Limit.USD())
	}
	if all.Refuses() {
		out.RefusedCalls, out.Refused = key.CallsOver, key.Over.Cost.USD()
	}
	return out
}

// jsonWriter writes piece by piece, since the lists need not fit in memory.
type jsonWriter struct {
	*bufio.Writer
	err error
}

func (w *jsonWriter) value(before string, value any) {
	text, err := json.Marshal(value)
	w.err = cmp.Or(w.err, err)
	if slices.ContainsFunc(text, func(b byte) bool { return b >= 0x7f }) {
		text = steering.ReplaceAllFunc(text, func(r []byte) []byte { return fmt.Appendf(nil, `\u%04x`, []rune(string(r))[0]) })
	}
	fmt.Fprintf(w, "%s%s", before, text)
}

func writeList[T any](w *jsonWriter, key string, items iter.Seq[T], convert func(T) any) {
	fmt.Fprintf(w, ",\n %q: [", key)
	before := "\n  "
	for item := range items {
		w.value(before, convert(item))
		before = ",\n  "
	}
	fmt.Fprint(w, "]")
}
