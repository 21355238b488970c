package spend

import "github.com/otel-runguard/runguard/internal/pricing"

const (
	cent = pricing.Nanos(10_000_000)
	// leastSessions is how many a session budget is suggested from.
	leastSessions = 20
	// leastBudget keeps a suggestion above what one ordinary call may cost.
	leastBudget = 50 * cent
)

// steps are the costs at which sessions are counted.
var steps = [...]pricing.Nanos{
	1, 25 * cent, 50 * cent, 100 * cent, 150 * cent, 250 * cent, 500 * cent, 1_000 * cent, 1_500 * cent, 2_500 * cent, 5_000 * cent,
	10_000 * cent, 15_000 * cent, 25_000 * cent, 50_000 * cent, 100_000 * cent, 250_000 * cent, 1_000_000 * cent,
}

// Sizes counts, for each step, the sessions whose cost has reached it.
type Sizes [len(steps)]int32

// Step returns how many steps a session of this cost has reached.
func Step(cost pricing.Nanos) (n int) {
	for n < len(steps) && cost >= steps[n] {
		n++
	}
	return n
}

// Move counts a session that has gone from one Step to another, up or down.
func (s *Sizes) Move(from, to int) {
	for i := from; i < to; i++ {
		s[i]++
	}
	for i := to; i < from; i++ {
		s[i]--
	}
}

func (s *Sizes) add(more *Sizes) {
	for i := range s {
		s[i] += more[i]
	}
}

// Suggestion is budgets that leave a service room. One is zero while too little has been seen.
type Suggestion struct {
	// Session is twice what 99 in 100 of the Sessions stayed under.
	Session  pricing.Nanos
	Sessions int64
	// Daily is at least twice HighestDay, the costliest 24 hours outside surges.
	Daily, HighestDay pricing.Nanos
}

// Suggest looks at the timeline's days.
func (t *Timeline) Suggest() (s Suggestion) {
	var sizes Sizes
	readRecent(t.history, t.Service, t.start.Day(), t.hour.Day(), func(day *Recent) { sizes.add(&day.Sessions) })
	s.Sessions = int64(max(sizes[0], 0))
	top := len(sizes)
	for top > 1 && 100*int64(sizes[top-1]) <= s.Sessions {
		top--
	}
	if s.Sessions >= leastSessions && top < len(steps) {
		s.Session = max(2*steps[top], leastBudget)
	}
	s.HighestDay = t.highest(InDay, t.start, t.hour).cost
	if t.age() >= youngAge && s.HighestDay > 0 {
		s.Daily = roundUp(max(s.HighestDay.Plus(s.HighestDay), s.Session))
	}
	return s
}

// roundUp gives whole dollars, with at most two digits that are not zero.
func roundUp(amount pricing.Nanos) pricing.Nanos {
	unit := 100 * cent
	for amount/unit >= 100 {
		unit *= 10
	}
	return (amount - 1 - (amount-1)%unit).Plus(unit)
}
