package replay

import (
	"cmp"
	"math"
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
)

const (
	// fewStops is how many sessions without a loop a budget may stop before that is remarked on.
	fewStops    = 3
	maxServices = 10_000
)

// TightBudget is a service whose session budget stops many sessions that show no loop.
type TightBudget struct {
	Service string
	// Sessions counts those that show no loop, of which Budget would have stopped Stopped.
	Sessions, Stopped int64
	// Suggested is a round budget that spares at least 99 in 100 of them.
	Budget, Suggested pricing.Nanos
	// Guessed is set if the suggestion rests on a session whose cost is partly a guess.
	Guessed bool

	ranked int64
}

// tuner is given every session twice: to count them, and then costliest first.
type tuner map[string]*TightBudget

func showsLoop(trip *Reported) bool {
	return trip.Detector != detect.Budget && trip.Detector != detect.CostDrift
}

func spentSessionBudget(trip *Reported) bool {
	return trip.Detector == detect.Budget && trip.Pattern == "session" && trip.Action == detect.Block
}

func (t tuner) count(s *Session, trips []*Reported) {
	if s.Loops || t[s.Service] == nil && len(t) == maxServices {
		return
	}
	if t[s.Service] == nil {
		t[s.Service] = &TightBudget{Service: s.Service}
	}
	b := t[s.Service]
	b.Sessions++
	if i := slices.IndexFunc(trips, spentSessionBudget); i >= 0 {
		b.Stopped++
		// A budget trips again at each doubling, so the lowest mark is the setting.
		mark := pricing.FromUSD(trips[i].Threshold)
		b.Budget = min(cmp.Or(b.Budget, mark), mark)
	}
}

func (t tuner) advise(r *Result) (tight []TightBudget) {
	for service, b := range t {
		if b.Stopped <= max(fewStops, b.Sessions/100) {
			delete(t, service)
		}
	}
	for s := range r.Sessions() {
		if len(t) == 0 {
			break
		}
		if b := t[s.Service]; b != nil && !s.Loops {
			b.ranked++
			if b.ranked > b.Sessions/100 {
				b.Suggested, b.Guessed = roundAbove(s.Spend.Cost), s.Spend.Guessed > 0
				tight = append(tight, *b)
				delete(t, s.Service)
			}
		}
	}
	slices.SortStableFunc(tight, func(a, b TightBudget) int { return cmp.Compare(b.Stopped, a.Stopped) })
	return tight
}

// roundAbove returns the next amount with two significant digits, since a session trips when it reaches its budget.
func roundAbove(cost pricing.Nanos) pricing.Nanos {
	step := pricing.Nanos(1)
	for cost/step >= 100 {
		step *= 10
	}
	return min(cost/step+1, math.MaxInt64/step) * step
}
