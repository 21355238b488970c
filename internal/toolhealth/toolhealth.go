// Package toolhealth follows how each tool of each service is doing, across sessions.
package toolhealth

import (
	"cmp"
	"slices"
	"time"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/recent"
	"github.com/otel-runguard/runguard/internal/state"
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

// ID names a tool.
type ID struct{ Service, Tool string }

// Record is a tool's, from all collectors.
type Record = state.Record[ID, Data]

// Health reads and changes a Record.
type Health struct{ *Record }

// Data is what one collector knows of a tool.
type Data struct {
	// Calls and Failures are the history, without Streak.
	Calls       int32
	Failures    int32
	LastSuccess int64
	// Streak is the failures after the last success that this collector knew of.
	Streak []detect.ToolFailure
	// ReportedAt is the last outage trip, on the collector's clock.
	ReportedAt int64
	// ReportedEnd is the span time of the failure that it was for.
	ReportedEnd int64
	// Alongside counts the failures that were made together with one in Streak. They join the history when it does.
	Alongside int32
}

// Keep adds what must outlast an old part to the fold that replaces it.
func Keep(fold *Data, part *state.Part[Data]) {
	old := &part.Data
	fold.remember(min(old.Calls, 2*historyCalls), min(old.Failures, 2*historyCalls))
	fold.LastSuccess = max(fold.LastSuccess, old.LastSuccess)
}

// Rebased drops the own part's history, since a fold now has it.
func Rebased(r *Record, _ uint64) { r.Own.Data.Calls, r.Own.Data.Failures = 0, 0 }

func (h Health) eachPart(visit func(*Data)) {
	for part := range h.Parts() {
		visit(&part.Data)
	}
}

// Reassign moves a failure to another session, so
// that one session's retries do not pass for an outage across several.
func (h Health) Reassign(call detect.SpanRef, session uint64) {
	for i := range h.Own.Data.Streak {
		if failure := &h.Own.Data.Streak[i]; failure.Span == call {
			failure.Session = session
		}
	}
}

// Reported returns the collector time and span time of the last outage trip.
func (h Health) Reported() (at, end int64) {
	h.eachPart(func(p *Data) {
		if p.ReportedAt > at {
			at, end = p.ReportedAt, p.ReportedEnd
		}
	})
	return at, end
}

func (h Health) lastSuccess(near int64) (last int64) {
	h.eachPart(func(p *Data) {
		if p.LastSuccess-near <= clockJump {
			last = max(last, p.LastSuccess)
		}
	})
	return last
}

// Succeeded records a successful call.
func (h Health) Succeeded(end int64) {
	if own := &h.Own.Data; end > own.LastSuccess || own.LastSuccess-end > clockJump {
		own.LastSuccess = end
	}
	h.Own.Data.remember(1, 0)
	h.endStreak(end, end)
}

// Failed records a failed call, and reports whether it lengthens the streak.
func (h Health) Failed(failure detect.ToolFailure) bool {
	own := &h.Own.Data
	success := h.lastSuccess(failure.End)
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
	at := recent.Place(own.Streak, failure.End, func(f *detect.ToolFailure) int64 { return f.End })
	own.Streak = recent.Insert(own.Streak, at, &failure, detect.MaxStreak)
	return true
}

// endStreak moves the failures up to a success into the history, with any that a wrong clock dated far past near.
func (h Health) endStreak(success, near int64) {
	own := &h.Own.Data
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

func (p *Data) remember(calls, failures int32) {
	p.Calls, p.Failures = p.Calls+calls, p.Failures+failures
	if p.Calls >= 2*historyCalls {
		p.Calls, p.Failures = p.Calls/2, p.Failures/2
	}
}

// Evidence returns the streak and failure rate over all parts, as of a call that ended at near.
// The streak is appended to buffer.
func (h Health) Evidence(near int64, buffer []detect.ToolFailure) detect.ToolEvidence {
	evidence, success := detect.ToolEvidence{Tool: h.ID.Tool, Streak: buffer}, h.lastSuccess(near)
	var calls, failures float64
	h.eachPart(func(p *Data) {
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

// Bytes returns about how much memory the record keeps alive beyond itself.
func (h Health) Bytes() int {
	const partBytes, failureBytes = 160, 48
	bytes := len(h.ID.Service) + len(h.ID.Tool) + len(h.Others)*partBytes
	h.eachPart(func(p *Data) { bytes += cap(p.Streak) * failureBytes })
	return bytes
}
