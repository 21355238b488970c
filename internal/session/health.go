package session

import (
	"cmp"
	"slices"
	"time"

	"github.com/otel-runguard/runguard/internal/detect"
)

const (
	// historyCalls is about how many recent calls the usual failure rate rests on.
	historyCalls = 2000
	// clockJump is how far ahead of a call a recorded time must be to be taken for a wrong clock.
	clockJump = int64(time.Hour)
	// outageWeight is the most that a reported outage adds to the usual failures,
	// so that one outage does not hide the next.
	outageWeight = 4
)

// ToolHealth is how one tool of one service has been doing, in parts like a Session.
type ToolHealth struct {
	Service string        `cbor:"1,keyasint"`
	Tool    string        `cbor:"2,keyasint"`
	Own     HealthPart    `cbor:"3,keyasint"`
	Others  []*HealthPart `cbor:"4,keyasint,omitempty"`
}

// HealthPart is what one collector knows of a tool.
type HealthPart struct {
	Version Version `cbor:"1,keyasint"`
	// Calls and Failures are the history, without Streak.
	Calls       int32 `cbor:"2,keyasint,omitempty"`
	Failures    int32 `cbor:"3,keyasint,omitempty"`
	LastSuccess int64 `cbor:"4,keyasint,omitempty"`
	// Streak is the failures after the last success that this collector knew of.
	Streak []detect.ToolFailure `cbor:"5,keyasint,omitempty"`
	// ReportedAt is the last outage trip, on the collector's clock.
	ReportedAt int64 `cbor:"6,keyasint,omitempty"`
	// ReportedEnd is the span time of the failure that it was for.
	ReportedEnd int64 `cbor:"7,keyasint,omitempty"`
	// Alongside counts the failures that were made together with one in Streak. They join the history when it does.
	Alongside int32 `cbor:"8,keyasint,omitempty"`
}

func (p *HealthPart) version() Version { return p.Version }

// Merge takes in another collector's part, as Session.Merge does.
func (h *ToolHealth) Merge(part *HealthPart) (changed, full bool) {
	if part.Version.Writer == h.Own.Version.Writer {
		if changed = part.Version.Seq > h.Own.Version.Seq; changed {
			h.Own = *part
		}
		return changed, false
	}
	h.Others, changed, full = mergePart(h.Others, part)
	return changed, full
}

func (h *ToolHealth) eachPart(visit func(*HealthPart)) {
	visit(&h.Own)
	for _, part := range h.Others {
		visit(part)
	}
}

// Reported returns the collector time and span time of the last outage trip.
func (h *ToolHealth) Reported() (at, end int64) {
	h.eachPart(func(p *HealthPart) {
		if p.ReportedAt > at {
			at, end = p.ReportedAt, p.ReportedEnd
		}
	})
	return at, end
}

func (h *ToolHealth) lastSuccess(near int64) (last int64) {
	h.eachPart(func(p *HealthPart) {
		if p.LastSuccess-near <= clockJump {
			last = max(last, p.LastSuccess)
		}
	})
	return last
}

// Succeeded records a successful call.
func (h *ToolHealth) Succeeded(end int64) {
	if own := &h.Own; end > own.LastSuccess || own.LastSuccess-end > clockJump {
		own.LastSuccess = end
	}
	h.Own.remember(1, 0)
	h.endStreak(end, end)
}

// Failed records a failed call, and reports whether it lengthens the streak.
func (h *ToolHealth) Failed(failure detect.ToolFailure) bool {
	own, success := &h.Own, h.lastSuccess(failure.End)
	h.endStreak(success, failure.End)
	if failure.End <= success {
		own.remember(1, 1)
		return false
	}
	// Calls that one trace made together fail together, which is no more unlikely than one failure.
	if slices.ContainsFunc(own.Streak, func(o detect.ToolFailure) bool {
		return o.Span.Trace == failure.Span.Trace && o.Start < failure.End && failure.Start < o.End
	}) {
		own.Alongside = min(own.Alongside+1, historyCalls)
		return false
	}
	at := placeByTime(own.Streak, failure.End, func(f *detect.ToolFailure) int64 { return f.End })
	own.Streak = streakArrays.insertInWindow(own.Streak, at, &failure, detect.MaxStreak)
	return true
}

// endStreak moves the failures up to a success into the history, with any that a wrong clock dated far past near.
func (h *ToolHealth) endStreak(success, near int64) {
	own := &h.Own
	if len(own.Streak) == 0 {
		return
	}
	before, first := len(own.Streak), own.Streak[0].End
	own.Streak = slices.DeleteFunc(own.Streak, func(f detect.ToolFailure) bool { return f.End <= success || f.End-near > clockJump })
	if len(own.Streak) == before {
		return
	}
	ended := int32(before-len(own.Streak)) + own.Alongside
	own.Alongside = 0
	if _, reported := h.Reported(); reported >= first || before == detect.MaxStreak && reported != 0 {
		ended = min(ended, outageWeight)
	}
	own.remember(ended, ended)
}

func (p *HealthPart) remember(calls, failures int32) {
	p.Calls, p.Failures = p.Calls+calls, p.Failures+failures
	if p.Calls >= 2*historyCalls {
		p.Calls, p.Failures = p.Calls/2, p.Failures/2
	}
}

// Evidence returns the streak and failure rate over all parts, as of a call that ended at near.
// The streak is appended to buffer.
func (h *ToolHealth) Evidence(near int64, buffer []detect.ToolFailure) detect.ToolEvidence {
	evidence, success := detect.ToolEvidence{Tool: h.Tool, Streak: buffer}, h.lastSuccess(near)
	var calls, failures float64
	h.eachPart(func(p *HealthPart) {
		calls, failures = calls+float64(p.Calls), failures+float64(p.Failures)
		for _, failure := range p.Streak {
			if failure.End <= success {
				calls, failures = calls+1, failures+1
			} else if failure.End-near <= clockJump {
				evidence.Streak = append(evidence.Streak, failure)
			}
		}
	})
	if len(h.Others) > 0 {
		slices.SortFunc(evidence.Streak, func(a, b detect.ToolFailure) int {
			return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.Span.Span, b.Span.Span))
		})
	}
	if calls > 0 {
		evidence.FailureRate = failures / calls
	}
	return evidence
}
