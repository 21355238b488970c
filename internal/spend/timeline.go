package spend

import (
	"cmp"
	"slices"

	"github.com/otel-runguard/runguard/internal/pricing"
)

const (
	// usualHours is how far before a window the usual is looked for.
	usualHours = 28 * 24
	// timelineHours has those and the longest window.
	timelineHours = usualHours + 24
	// RecentDays is how many days before today a Timeline reaches into.
	RecentDays = timelineHours / 24
)

// Mark is a trip, or an operator's acceptance of the surge before it, which has no Pattern.
type Mark struct {
	At        int64
	Pattern   Pattern
	Threshold pricing.Nanos
	Reason    string
	// Blocks is set if the trip's action was block.
	Blocks bool
}

// Surge is a stretch of unusual spend.
type Surge struct {
	Service string
	// Mark is its latest trip, and Began the time of its first.
	Mark
	Began int64
	// From and Until are its first and last hour. While it goes on, Until is the present one.
	From, Until Hour
	GoesOn      bool
	// AcceptedAt is when an operator accepted it or it had gone on for a week, or zero.
	AcceptedAt int64
}

// Usual reports whether the surge's hours count as the usual.
func (s *Surge) Usual() bool { return s.AcceptedAt != 0 }

// BlockEnds returns when new sessions are no longer refused, or zero if they never were.
func (s *Surge) BlockEnds() int64 {
	if !s.Blocks {
		return 0
	}
	return s.At + dayLong
}

// Timeline is one service's recent hours and surges, as of a moment.
type Timeline struct {
	Service string
	// Surges has the oldest first.
	Surges []Surge

	history History
	now     int64
	// start is the hour of the first cost, and hour that of the last.
	start, hour Hour
	costs       [timelineHours]pricing.Nanos
	// unusual marks the hours of surges that have not become usual.
	unusual [timelineHours]bool
	// first is when the earliest of the hours' calls ended, or now.
	first int64
	// tripDays has the days of the trips since the last acceptance.
	tripDays []Day
}

// ReadTimeline leaves out the hours after now's.
func ReadTimeline(history History, service string, now int64) *Timeline {
	t := &Timeline{Service: service, history: history, now: now, hour: HourOf(now), first: now}
	t.start = t.hour - timelineHours + 1
	var marks []Mark
	readRecent(history, service, t.start.Day(), t.hour.Day(), func(day *Recent) {
		marks = append(marks, day.Marks...)
		for i := range day.Hours {
			if h := &day.Hours[i]; h.Hour >= t.start && h.Hour <= t.hour {
				t.costs[h.Hour-t.start] = t.costs[h.Hour-t.start].Plus(h.Cost)
				t.noteCalls(h, day.First)
			}
		}
	})
	slices.SortFunc(marks, func(a, b Mark) int { return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Reason, b.Reason)) })
	for i := range marks {
		t.follow(&marks[i])
	}
	for i := range t.Surges {
		s := &t.Surges[i]
		for hour := max(s.From, t.start); !s.Usual() && hour <= s.Until; hour++ {
			t.unusual[hour-t.start] = true
		}
	}
	return t
}

// noteCalls takes an hour whose calls were all withdrawn for no history. The proxy's service has only such hours
// when its apps trace their calls too, and what is still on its way to them would look like a surge.
func (t *Timeline) noteCalls(h *Hourly, firstOfDay int64) {
	if h.Totals != (pricing.Totals{}) {
		t.first = min(t.first, max(firstOfDay, h.Hour.Start()))
	}
}

// Last returns the latest surge, or nil.
func (t *Timeline) Last() *Surge {
	if len(t.Surges) == 0 {
		return nil
	}
	return &t.Surges[len(t.Surges)-1]
}

// Current returns the surge that goes on, or nil.
func (t *Timeline) Current() *Surge {
	if last := t.Last(); last != nil && last.GoesOn {
		return last
	}
	return nil
}

// follow takes marks in order of time.
func (t *Timeline) follow(mark *Mark) {
	last, hour := t.Last(), HourOf(mark.At)
	switch {
	case mark.Pattern == "":
		t.tripDays = nil
		if last != nil {
			last.accept(mark.At)
		}
		return
	case last == nil || hour > last.Until && !last.GoesOn:
		t.Surges = append(t.Surges, Surge{Service: t.Service, Began: mark.At, From: hour - mark.Pattern.reach()})
	case last.Usual():
		// Another collector had not yet heard of the acceptance.
		return
	}
	t.Last().Mark = *mark
	t.findEnd(t.Last())
	t.tripDays = slices.Compact(append(t.tripDays, hour.Day()))
}

// findEnd looks for the first whole window under the threshold. A block lowers the spend, so it is waited out.
func (t *Timeline) findEnd(s *Surge) {
	s.Until = max(HourOf(s.At)+1, HourOf(s.BlockEnds()))
	for s.Until < t.hour && t.spent(s.Pattern, s.Until) >= s.Threshold {
		s.Until++
	}
	s.GoesOn = s.Until >= t.hour
	s.Until = min(s.Until, t.hour)
}

func (s *Surge) accept(at int64) {
	if s.Usual() {
		return
	}
	// The hour after is the first whole one that is sure to show what was accepted.
	if s.GoesOn || s.Until >= HourOf(at) {
		s.Until = HourOf(at) + 1
	}
	s.GoesOn, s.AcceptedAt = false, at
}

// spent returns the cost of the window that ends with an hour.
func (t *Timeline) spent(p Pattern, last Hour) (cost pricing.Nanos) {
	for hour := max(last-p.hours()+1, t.start); hour <= last; hour++ {
		cost = cost.Plus(t.costs[hour-t.start])
	}
	return cost
}

// usualCost is an hour's cost, or zero if it is a surge's or is not in the timeline.
func (t *Timeline) usualCost(hour Hour) pricing.Nanos {
	if hour < t.start || hour > t.hour || t.unusual[hour-t.start] {
		return 0
	}
	return max(t.costs[hour-t.start], 0)
}

// window is some hours in a row, and what they cost outside surges.
type window struct {
	last Hour
	cost pricing.Nanos
}

// highest returns the costliest of the windows that end with the given hours.
func (t *Timeline) highest(p Pattern, from, to Hour) (top window) {
	var cost pricing.Nanos
	for hour := from - p.hours() + 1; hour <= to; hour++ {
		cost = cost.Plus(t.usualCost(hour))
		if hour < from {
			continue
		}
		if cost >= top.cost {
			top = window{hour, cost}
		}
		cost -= t.usualCost(hour - p.hours() + 1)
	}
	return top
}

// age returns how much history there is outside surges.
func (t *Timeline) age() int64 {
	age := t.now - t.first
	for _, unusual := range t.unusual[HourOf(t.first)-t.start:] {
		if unusual {
			age -= hourLong
		}
	}
	return max(age, 0)
}

// Accept returns the mark that accepts the latest surge, even one that has ended, or nil if none is left to accept.
func (t *Timeline) Accept() *Mark {
	last := t.Last()
	if last == nil || last.Usual() {
		return nil
	}
	return &Mark{At: max(t.now, last.At+1)}
}
