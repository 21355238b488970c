package replay

import (
	"cmp"
	"maps"
	"slices"

	"github.com/otel-runguard/runguard/internal/blindspot"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// maxGapNames bounds the services or models that a Gap names.
const maxGapNames = 100

// The kinds of Gap, besides those of package blindspot.
const (
	// MissingPrice counts model calls whose price was guessed.
	MissingPrice = "price"
	// InvalidSpans counts spans with unusable ids, times or values.
	InvalidSpans = "invalid_spans"
	// LimitReached counts the times that a limit made the engine forget or cut something.
	LimitReached = "limit"
	// Ignored counts the detectors that the config turns off.
	Ignored = "ignored"
)

// Gap is something that the replay could not see.
type Gap struct {
	Kind  string
	Count int64
	// Names is the services, models or limits concerned, the most frequent first.
	Names []string
	// Cost is what the guessed prices came to, or what was spent where there is a blind spot.
	Cost pricing.Nanos
	// Detectors, Cause and Fixes are those of the services' blind spots.
	Detectors, Fixes []string
	Cause            string
}

// SpanCounts says what the input held.
type SpanCounts struct {
	GenAI, Resent, Invalid, Other int64
}

// meter implements guard.Meter.
type meter struct {
	// Blind spots are read at the end, since later spans may clear one.
	blindspot.NoMeter
	spans    SpanCounts
	gaps     map[string]*gapCount
	unjudged pricing.Nanos
}

type gapCount struct {
	Gap
	byName map[string]int64
}

func newMeter() *meter { return &meter{gaps: map[string]*gapCount{}} }

func (m *meter) Spans(kind string, n int64) {
	switch kind {
	case "run", "model_call", "tool_call":
		m.spans.GenAI += n
	case "resent":
		m.spans.Resent += n
	case "invalid":
		m.spans.Invalid += n
		m.gap(InvalidSpans).Count += n
	default:
		m.spans.Other += n
	}
}

// Usage is not needed: a call's model, and so its price, may come later.
func (m *meter) Usage(guard.UsageKey, pricing.Totals) {}

// notePrice takes a call that can change no more.
func (m *meter) notePrice(call *ledger.Detail) {
	used := &call.Totals
	if (call.Source == pricing.Fallback || call.Source == pricing.Family) && used.InputTokens+used.OutputTokens > 0 {
		gap := m.gap(MissingPrice)
		gap.add(cmp.Or(call.Place.Model, "(unnamed)"), max(used.ModelCalls, 1))
		gap.Cost += used.Cost
	}
}

func (m *meter) addBlindSpots(services []blindspot.Service) {
	union := func(a []string, b ...string) []string {
		return slices.Compact(slices.Sorted(slices.Values(append(a, b...))))
	}
	for _, service := range services {
		m.unjudged = m.unjudged.Plus(service.Unjudged)
		for _, spot := range service.Spots {
			gap, fix := m.gap(spot.Missing), spot.Fix
			if spot.Instrumentation != "" {
				fix = spot.Instrumentation + ": " + fix
			}
			gap.add(spot.Service, spot.Spans)
			gap.Cost = gap.Cost.Plus(spot.Cost)
			gap.Cause, gap.Detectors = spot.Cause, union(gap.Detectors, spot.Detectors...)
			if len(gap.Fixes) < maxGapNames {
				gap.Fixes = union(gap.Fixes, fix)
			}
		}
	}
}

func (m *meter) LimitHit(limit string, n int64) {
	// Only trip spans need a copy of the resource.
	if limit != "resource_bytes" {
		m.gap(LimitReached).add(limit, n)
	}
}

func (m *meter) gap(kind string) *gapCount {
	if m.gaps[kind] == nil {
		m.gaps[kind] = &gapCount{Gap{Kind: kind}, map[string]int64{}}
	}
	return m.gaps[kind]
}

func (g *gapCount) add(name string, n int64) {
	g.Count += n
	if _, known := g.byName[name]; known || len(g.byName) < maxGapNames {
		g.byName[name] += n
	}
}

func (m *meter) allGaps() (gaps []Gap) {
	for _, kind := range slices.Sorted(maps.Keys(m.gaps)) {
		g := m.gaps[kind]
		g.Names = slices.SortedFunc(maps.Keys(g.byName), func(a, b string) int {
			return cmp.Or(cmp.Compare(g.byName[b], g.byName[a]), cmp.Compare(a, b))
		})
		gaps = append(gaps, g.Gap)
	}
	return gaps
}
