package session

import (
	"cmp"
	"slices"
)

// maxEarlyTraces bounds the traces that may be a session's first.
const maxEarlyTraces = 4

// EarlyTrace is a trace that may be the session's first, and the service that is outermost in it.
type EarlyTrace struct {
	Service string
	Since   int64
	// Trace is a hash of its id.
	Trace uint64
	// Rooted is set once the trace is not likely to leave the session.
	Rooted bool
}

func (t *EarlyTrace) before(o *EarlyTrace) bool {
	return cmp.Or(cmp.Compare(t.Since, o.Since), cmp.Compare(t.Service, o.Service)) < 0
}

// Service returns the outermost service of the earliest trace, whose settings the session takes.
func (s Session) Service() string {
	var first *EarlyTrace
	for part := range s.Parts() {
		if traces := part.Data.EarlyTraces; len(traces) > 0 && (first == nil || traces[0].before(first)) {
			first = &traces[0]
		}
	}
	if first == nil {
		return ""
	}
	return first.Service
}

func (d *Data) noteTrace(trace EarlyTrace) {
	at := 0
	for ; at < len(d.EarlyTraces) && !trace.before(&d.EarlyTraces[at]); at++ {
		if known := d.EarlyTraces[at]; known == trace || known.Rooted && known.Trace != trace.Trace {
			return
		}
	}
	traces := slices.Insert(d.EarlyTraces, at, trace)
	traces = slices.DeleteFunc(traces, func(t EarlyTrace) bool { return t.Trace == trace.Trace && t != trace })
	if rooted := slices.IndexFunc(traces, func(t EarlyTrace) bool { return t.Rooted }); rooted >= 0 {
		traces = traces[:rooted+1]
	}
	d.EarlyTraces = traces[:min(len(traces), maxEarlyTraces)]
}
