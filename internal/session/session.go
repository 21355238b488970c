package session

import (
	"cmp"
	"slices"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// Session is one part for each collector that has seen some of it. A collector
// changes only its own, and reads them all.
type Session struct {
	Key    *Key    `cbor:"1,keyasint"`
	Own    Part    `cbor:"2,keyasint"`
	Others []*Part `cbor:"3,keyasint,omitempty"`
}

// Part is what one collector knows of a session.
type Part struct {
	Version Version `cbor:"1,keyasint"`
	Totals  Totals  `cbor:"2,keyasint"`
	// Service sent the GenAI span that started first, at Since, and so is the outermost.
	Service string `cbor:"3,keyasint,omitempty"`
	Since   int64  `cbor:"4,keyasint,omitempty"`
	// Last is the span that ended last, at LastEnd.
	Last    detect.SpanRef  `cbor:"5,keyasint"`
	LastEnd int64           `cbor:"6,keyasint,omitempty"`
	Limits  *AppLimits      `cbor:"7,keyasint,omitempty"`
	Calls   []detect.Call   `cbor:"8,keyasint,omitempty"`
	Turns   []detect.Turn   `cbor:"9,keyasint,omitempty"`
	Endings []ending        `cbor:"10,keyasint,omitempty"`
	Breaker *breaker.Record `cbor:"11,keyasint,omitempty"`
}

func (p *Part) version() Version { return p.Version }

// AppLimits is the limits that an app asked for on a span that ended at At. It is never changed.
type AppLimits struct {
	At                 int64         `cbor:"1,keyasint"`
	Budget             pricing.Nanos `cbor:"2,keyasint,omitempty"`
	CostDriftRatio     float64       `cbor:"3,keyasint,omitempty"`
	ValidationFailures int32         `cbor:"4,keyasint,omitempty"`
	ToolRepeats        int32         `cbor:"5,keyasint,omitempty"`
	MaxDepth           int32         `cbor:"6,keyasint,omitempty"`
}

func newAppLimits(l *genai.Limits, at int64) *AppLimits {
	return &AppLimits{at, l.Budget, l.CostDriftRatio, l.ValidationFailures, l.ToolRepeats, l.MaxDepth}
}

func newerLimits(a, b *AppLimits) *AppLimits {
	if a == nil || b != nil && b.At > a.At {
		return b
	}
	return a
}

// Merge takes in another collector's part. It can be repeated and reordered
// safely. full is set if a part had to be left out.
func (s *Session) Merge(part *Part) (changed, full bool) {
	if part.Version.Writer == s.Own.Version.Writer {
		// Only a collector that restarted from an older save meets a newer self.
		if changed = part.Version.Seq > s.Own.Version.Seq; changed {
			s.Own = *part
		}
		return changed, false
	}
	s.Others, changed, full = mergePart(s.Others, part)
	return changed, full
}

// Totals adds up all parts.
func (s *Session) Totals() Totals {
	totals := s.Own.Totals
	for _, part := range s.Others {
		totals.Add(part.Totals)
	}
	return totals
}

// Service returns the outermost service, whose settings the session takes.
func (s *Session) Service() string {
	first := &s.Own
	for _, part := range s.Others {
		if part.Since != 0 && (first.Since == 0 || part.Since < first.Since || part.Since == first.Since && part.Service < first.Service) {
			first = part
		}
	}
	return first.Service
}

// Limits returns the limits that the app last asked for, and whether it has.
func (s *Session) Limits() (genai.Limits, bool) {
	l := s.Own.Limits
	for _, part := range s.Others {
		l = newerLimits(l, part.Limits)
	}
	if l == nil {
		return genai.Limits{}, false
	}
	return genai.Limits{
		Budget: l.Budget, CostDriftRatio: l.CostDriftRatio,
		ValidationFailures: l.ValidationFailures, ToolRepeats: l.ToolRepeats, MaxDepth: l.MaxDepth,
	}, true
}

// Breaker returns the breaker as all parts show it, for reading only.
func (s *Session) Breaker() *breaker.Record {
	var joined *breaker.Record
	for _, part := range s.Others {
		if part.Breaker != nil {
			if joined == nil {
				joined = &breaker.Record{}
				joined.Join(s.Own.Breaker)
			}
			joined.Join(part.Breaker)
		}
	}
	return cmp.Or(joined, s.Own.Breaker)
}

// OwnBreaker returns the record that this collector may change.
func (s *Session) OwnBreaker() *breaker.Record {
	if s.Own.Breaker == nil {
		// Most records only ever hold one trip.
		both := new(struct {
			breaker.Record
			first [1]breaker.Trip
		})
		both.Trips, s.Own.Breaker = both.first[:0], &both.Record
	}
	return s.Own.Breaker
}

// Calls returns the recent tool calls of all parts, oldest first, for reading only.
func (s *Session) Calls() []detect.Call {
	return gather(s, func(p *Part) []detect.Call { return p.Calls }, func(a, b detect.Call) int {
		return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.Start, b.Start), cmp.Compare(a.Span.Span, b.Span.Span))
	})
}

// Turns returns the finished turns of all parts, oldest first, for reading only.
func (s *Session) Turns() []detect.Turn {
	return gather(s, func(p *Part) []detect.Turn { return p.Turns }, func(a, b detect.Turn) int {
		return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.Span.Span, b.Span.Span))
	})
}

func gather[T any](s *Session, of func(*Part) []T, order func(a, b T) int) []T {
	if len(s.Others) == 0 {
		return of(&s.Own)
	}
	all := slices.Clone(of(&s.Own))
	for _, part := range s.Others {
		all = append(all, of(part)...)
	}
	slices.SortStableFunc(all, order)
	return all
}

// Empty reports whether nothing is left of the session, as when all of it has moved to another.
func (s *Session) Empty() bool {
	own := &s.Own
	b := own.Breaker
	return own.Totals == Totals{} && len(s.Others)+len(own.Calls)+len(own.Turns)+len(own.Endings) == 0 &&
		(b == nil || len(b.Trips) == 0 && b.Order.At == 0)
}

// Release gives up the memory of a session that is no longer reachable.
func (s *Session) Release() {
	callArrays.give(s.Own.Calls)
	turnArrays.give(s.Own.Turns)
	endingArrays.give(s.Own.Endings)
	*s = Session{}
}

// putCall adds a call, or replaces the earlier copy of it, in order of end time.
func (p *Part) putCall(call *detect.Call, window int) {
	at := placeByTime(p.Calls, call.End, func(c *detect.Call) int64 { return c.End })
	for i := at - 1; i >= 0 && p.Calls[i].End == call.End; i-- {
		if p.Calls[i].Span == call.Span && p.Calls[i].Quote == call.Quote {
			p.Calls[i] = *call
			return
		}
	}
	p.Calls = callArrays.insertInWindow(p.Calls, at, call, window)
}

func markStale(calls []detect.Call) {
	for i := range calls {
		calls[i].Fresh = false
	}
}
