package api

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/zeebo/xxh3"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/policy"
	"github.com/otel-runguard/runguard/internal/query"
)

const (
	refusalCode = "runguard_breaker_open"
	// refusalHeader repeats a refusal's body, which nginx's auth_request throws away.
	refusalHeader = "X-RunGuard-Refusal"
	// maxRefusalHeader keeps the response's head within nginx's default buffer of 4 KiB.
	maxRefusalHeader = 3 << 10
)

// verdict is the gate's answer.
type verdict struct {
	Decision  query.Decision `json:"decision"`
	SessionID string         `json:"session_id"`
	Scope     string         `json:"scope,omitempty"`
	// SameAs is the app's own name for a session that the proxy made up.
	SameAs string `json:"same_as,omitempty"`
	breakerView
	CostUSD    float64       `json:"cost_usd"`
	Limits     limits        `json:"limits"`
	Call       *estimateView `json:"call,omitempty"`
	RetryAfter int64         `json:"retry_after_ms,omitempty"`
	// Budget is the period budget that is spent or has no room, if that is the cause.
	Budget *spentView `json:"budget,omitempty"`
	Error  *problem   `json:"error,omitempty"`
}

// breakerView is a breaker's state, and unless it is closed, why.
type breakerView struct {
	State    breaker.State `json:"breaker_state"`
	Detector string        `json:"detector,omitempty"`
	Pattern  string        `json:"pattern,omitempty"`
	Reason   string        `json:"reason,omitempty"`
	// Cooldown is nil if only a reset helps.
	Cooldown *float64     `json:"cooldown_remaining_seconds"`
	Warning  *warningView `json:"warning,omitempty"`
}

// warningView has a message for the model, which a client passes on once for each id.
type warningView struct {
	ID       string `json:"id"`
	Detector string `json:"detector"`
	Pattern  string `json:"pattern"`
	Message  string `json:"message"`
}

type spentView struct {
	Name     string    `json:"name"`
	Key      string    `json:"key"`
	LimitUSD float64   `json:"limit_usd"`
	SpentUSD float64   `json:"spent_usd"`
	RenewsAt time.Time `json:"renews_at"`
}

// limits is the collector's own, so that a client can warn of a looser one that will not hold.
type limits struct {
	BudgetUSD          float64 `json:"budget_usd"`
	ValidationFailures int     `json:"validation_failures"`
	ToolRepeats        int     `json:"tool_repeats"`
	MaxDepth           int     `json:"max_depth"`
	CostDriftRatio     float64 `json:"cost_drift_ratio"`
}

func newVerdict(decision query.Decision, s *query.Summary) *verdict {
	v := &verdict{
		Decision: decision, SessionID: s.ID, Scope: s.Scope, breakerView: newBreakerView(s), CostUSD: s.Spend.USD(),
		Limits: limits{
			BudgetUSD:          s.Settings.Budget.SessionUSD,
			ValidationFailures: s.Settings.ValidationCascade.Failures,
			ToolRepeats:        s.Settings.ToolStorm.Repeats,
			MaxDepth:           s.Settings.Recursion.MaxDepth,
			CostDriftRatio:     s.Settings.CostDrift.Ratio,
		},
	}
	if s.Mode == policy.Observe {
		// Observing must not change what an agent does.
		v.Warning = nil
	}
	if spent := s.Spent; spent != nil && v.Pattern == budget.Pattern {
		v.Budget = newSpentView(spent)
	}
	if decision == query.Refuse {
		v.Error = v.refusal()
	}
	return v
}

func newSpentView(b *budget.Balance) *spentView {
	return &spentView{b.Name, b.Key, b.Limit.USD(), b.Totals.Cost.USD(), utc(b.End)}
}

func (v *verdict) refusal() *problem {
	return refusal(v.Reason, fmt.Sprintf("%s, session %q", v.Detector, v.SessionID))
}

// refusal has the code in its message too, which is all that some SDKs record. The engine knows its own refusals by it.
func refusal(reason, detail string) *problem {
	return &problem{Code: refusalCode, Type: refusalCode, Message: fmt.Sprintf("%s [%s: %s]", reason, refusalCode, detail)}
}

func newBreakerView(s *query.Summary) breakerView {
	cause := s.Cause()
	view := breakerView{State: s.State(), Detector: cause.Detector, Pattern: cause.Pattern, Reason: cause.Reason}
	if report := s.Breaker.Warning; report != nil && s.Surge == nil && s.Spent == nil {
		id := fmt.Sprintf("%016x", xxh3.HashStringSeed(s.ID, uint64(report.At)))
		view.Warning = &warningView{id, string(report.Finding.Detector), report.Finding.Pattern, report.Finding.Warning()}
	}
	switch {
	case view.State != breaker.Open:
		view.Cooldown = new(0.0)
	case s.Remaining > 0:
		view.Cooldown = new(s.Remaining.Seconds())
	}
	return view
}

// asHeader returns the verdict as one line of ASCII, or if that is too long, an error that only names the detector.
func (v *verdict) asHeader() string {
	if whole := asciiJSON(v); len(whole) <= maxRefusalHeader {
		return whole
	}
	return asciiJSON(failure{refusal("RunGuard has stopped this session.", v.Detector)})
}

func asciiJSON(value any) string {
	// Only strings and finite numbers are given.
	encoded, _ := json.Marshal(value)
	var text strings.Builder
	for _, unit := range utf16.Encode([]rune(string(encoded))) {
		if unit <= '~' {
			text.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&text, `\u%04x`, unit)
		}
	}
	return text.String()
}
