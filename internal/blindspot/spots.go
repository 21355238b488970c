package blindspot

import (
	"cmp"
	"maps"
	"slices"

	"github.com/otel-runguard/runguard/internal/pricing"
)

// Service is what RunGuard can see and stop of a service.
type Service struct {
	Name string
	// Cost is all that it has spent. Unjudged is the part in sessions where a loop would go unseen,
	// and AfterOpening the part that open breakers should have stopped.
	Cost, Unjudged, AfterOpening pricing.Nanos
	Protection                   Protection
	// Reason explains the Protection.
	Reason string
	// Spots has the most harmful first.
	Spots []Spot
}

// Spot is one reason why some detectors cannot work, or work only in part, on some of a service's sessions.
type Spot struct {
	Service string
	// Instrumentation is the name of the spans' scope, or empty.
	Instrumentation string
	// Missing is one of the constants of this package.
	Missing string
	Spans   int64
	// Cost is that of the sessions that lack it, or where one span tells by itself, of those spans. Share is its part of the service's.
	Cost      pricing.Nanos
	Share     float64
	Detectors []string
	// Cause and Fix are sentences for an operator. They hold no text from spans.
	Cause, Fix string
	// Fixable is false if the instrumentation cannot record what is missing.
	Fixable bool
}

// Share returns a part of a cost as a fraction. A session's cost may have begun before the whole did.
func Share(part, whole pricing.Nanos) float64 {
	return min(1, float64(part)/float64(max(whole, 1)))
}

// Services lists, by name, those that have sent spans. Sessions that are not settled count as they stand.
func (p Page) Services(enforced func(service string) bool) (all []Service) {
	pending, unjudged := map[*source]*figures{}, map[*service]pricing.Nanos{}
	for _, s := range p.b.unsettled {
		in := p.b.complete(s)
		unjudged[in] = unjudged[in].Plus(s.unjudgedCost())
		for f := range s.findings {
			if pending[f.source] == nil {
				pending[f.source] = new(figures)
			}
			pending[f.source][f.cause].add(&f)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.b.services)) {
		in := p.b.services[name]
		seen := in.activity()
		if seen.spans == 0 {
			continue
		}
		view := Service{
			Name: name, Cost: seen.cost, Unjudged: min(seen.cost, seen.unjudged.Plus(unjudged[in])), AfterOpening: seen.afterOpening,
			Spots: in.spots(pending, seen.cost),
		}
		view.Protection, view.Reason = seen.protection(enforced(name))
		all = append(all, view)
	}
	return all
}

func (s *service) spots(pending map[*source]*figures, cost pricing.Nanos) (spots []Spot) {
	var none figures
	for i := range causes {
		c := &causes[i]
		for _, from := range s.sources {
			lacking := from.previous[i].plus(from.current[i]).plus(cmp.Or(pending[from], &none)[i]).lacking()
			if lacking.spans > 0 {
				spots = append(spots, Spot{
					Service: s.name, Instrumentation: from.scope, Missing: c.missing,
					Spans: lacking.spans, Cost: lacking.cost, Share: Share(lacking.cost, cost), Detectors: slices.Clone(c.detectors),
					Cause: c.why, Fix: from.advice.fix(c), Fixable: from.advice.canFix(c.missing),
				})
			}
		}
	}
	return spots
}
