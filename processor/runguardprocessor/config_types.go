package runguardprocessor

import (
	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/policy"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/tracelink"
)

// The types in a Config, for programs that build one.
type (
	// EngineConfig is everything that decides what trips.
	EngineConfig = guard.Config
	// Mode says whether the gate acts on open breakers.
	Mode = policy.Mode
	// SessionConfig is the session section.
	SessionConfig = guard.SessionConfig
	// Override is an item of overrides.
	Override = policy.Override
	// BreakerConfig is the breaker section.
	BreakerConfig = guard.BreakerConfig
	// LimitsConfig is the limits section.
	LimitsConfig = guard.LimitsConfig

	// DetectorsConfig is the detectors section.
	DetectorsConfig = detect.Config
	// Action is what a trip does.
	Action = detect.Action
	// ValidationCascadeConfig is detectors.validation_cascade.
	ValidationCascadeConfig = detect.ValidationCascadeConfig
	// ToolStormConfig is detectors.tool_storm.
	ToolStormConfig = detect.ToolStormConfig
	// ToolConfig is an item of detectors.tool_storm.tools.
	ToolConfig = detect.ToolConfig
	// ToolOutageConfig is detectors.tool_outage.
	ToolOutageConfig = detect.ToolOutageConfig
	// NoProgressConfig is detectors.no_progress.
	NoProgressConfig = detect.NoProgressConfig
	// RecursionConfig is detectors.recursion.
	RecursionConfig = detect.RecursionConfig
	// CostDriftConfig is detectors.cost_drift.
	CostDriftConfig = detect.CostDriftConfig
	// SessionBudgetConfig is detectors.budget.
	SessionBudgetConfig = detect.BudgetConfig
	// SpendSurgeConfig is detectors.spend_surge.
	SpendSurgeConfig = detect.SpendSurgeConfig

	// BudgetConfig is an item of budgets.
	BudgetConfig = budget.Config
	// Period is how often a budget renews.
	Period = budget.Period

	// PricingConfig is the pricing section.
	PricingConfig = pricing.Config
	// Rates is an item of pricing.models.
	Rates = pricing.Rates

	// TraceURL is the value of trace_url.
	TraceURL = tracelink.Template
)

// The modes, actions and periods.
const (
	ModeEnforce  = policy.Enforce
	ModeObserve  = policy.Observe
	ActionBlock  = detect.Block
	ActionWarn   = detect.Warn
	ActionAlert  = detect.Alert
	ActionIgnore = detect.Ignore
	PeriodHour   = budget.Hour
	PeriodDay    = budget.Day
	PeriodWeek   = budget.Week
	PeriodMonth  = budget.Month
)
