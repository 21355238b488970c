package detect

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

const (
	// MaxStreak is how many of a tool's latest failures are kept.
	MaxStreak = 64
	// unlikely is the chance under which a streak is not put down to the tool's usual failures.
	unlikely = 1e-8
)

// ToolOutageConfig configures the detector of a tool that fails for everyone.
type ToolOutageConfig struct {
	Action Action `mapstructure:"action"`
	// Sessions is in how many different sessions and traces the tool must fail.
	Sessions int `mapstructure:"sessions"`
	// Window is the time within which it must.
	Window time.Duration `mapstructure:"window"`
}

// An outage belongs to no session, so it has no tracker. JudgeToolOutage is its judgement.
var toolOutageRule = Rule{
	Detector: ToolOutage,
	Action:   func(c *Config) Action { return c.ToolOutage.Action },
	defaults: func(c *Config) { c.ToolOutage = ToolOutageConfig{Action: Alert, Sessions: 4, Window: 5 * time.Minute} },
	check:    func(c *Config) []error { return c.ToolOutage.check() },
	reaches:  func(c *Config, f *Finding) bool { return f.Observed >= float64(c.ToolOutage.Sessions) },
	raise:    func(_ *Finding, to float64) Settings { return countOf("sessions", to, MaxStreak) },
}

func (c *ToolOutageConfig) check() []error {
	var action error
	if c.Action != Alert && c.Action != Ignore {
		action = errors.New("action must be alert or ignore: an outage belongs to no session, so it has no breaker to open")
	}
	return []error{action, between("sessions", c.Sessions, 2, MaxStreak), CheckDuration("window", c.Window, time.Millisecond)}
}

// ToolFailure is a failed call in a tool's record.
type ToolFailure struct {
	Span    SpanRef
	Start   int64
	End     int64
	Session uint64
}

// ToolEvidence is what is known of one tool of one service.
type ToolEvidence struct {
	Tool string
	// Streak is the failures since the last success, oldest first.
	Streak []ToolFailure
	// FailureRate is the part of the calls that failed before the streak, or zero without history.
	FailureRate float64
}

// JudgeToolOutage returns nil unless the streak is both widespread and unlikely.
func JudgeToolOutage(c *ToolOutageConfig, e *ToolEvidence) *Finding {
	if len(e.Streak) < c.Sessions || math.Pow(e.FailureRate, float64(len(e.Streak))) >= unlikely {
		return nil
	}
	last := e.Streak[len(e.Streak)-1]
	apart := make([]ToolFailure, 0, MaxStreak)
	for _, failure := range slices.Backward(e.Streak) {
		if last.End-failure.End > int64(c.Window) {
			break
		}
		if !slices.ContainsFunc(apart, func(o ToolFailure) bool { return o.Session == failure.Session || o.Span.Trace == failure.Span.Trace }) {
			apart = append(apart, failure)
		}
	}
	if len(apart) < c.Sessions {
		return nil
	}
	slices.Reverse(apart)
	return &Finding{
		Detector:  ToolOutage,
		Pattern:   "across_sessions",
		Reason:    fmt.Sprintf("Tool %q failed in %d different sessions with no success between; check the tool and what it depends on.", e.Tool, len(apart)),
		Observed:  float64(len(apart)),
		Threshold: float64(c.Sessions),
		Tool:      e.Tool,
		Span:      last.Span,
		Time:      last.End,
		Evidence:  newestSpans(apart, func(f ToolFailure) SpanRef { return f.Span }),
	}
}
