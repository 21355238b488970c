package surge

import (
	"cmp"

	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/session"
	"github.com/otel-runguard/runguard/internal/spend"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// lookBack is how many recent sums are tried before a new one is added.
const lookBack = 16

// Tally adds up a batch's charges, so that a day's record is held a few times a batch and not for every call.
type Tally struct {
	sums  []sum
	sizes []sizes
}

// sum is charges that differ only in their amounts and calls.
type sum struct {
	// Charge is the latest, with the totals of all.
	ledger.Charge
	from     Source
	hour     spend.Hour
	sessions int32
}

// Source is where a charge came from.
type Source struct {
	Origin *tracetree.Origin
	Route  any
}

type sizes struct {
	id spend.ID
	spend.Sizes
}

// Add takes a charge that a session has just been given. before is what the session had cost until then.
func (t *Tally) Add(charge *ledger.Charge, s session.Session, before pricing.Nanos, from Source) {
	hour := spend.HourOf(charge.End)
	sum := t.sumFor(charge, hour)
	sum.Totals.Add(charge.Totals)
	if charge.End >= sum.End {
		sum.Call, sum.End, sum.from = charge.Call, charge.End, from
	}
	switch own := &s.Own; {
	case !charge.Withdrawal && int32(hour) > own.Data.PaidHour:
		own.Data.PaidHour = int32(hour)
		sum.sessions++
	case charge.Withdrawal && own.Totals.ModelCalls <= 0 && own.Data.PaidHour != 0:
		own.Data.PaidHour = 0
		sum.sessions--
	}
	if was, is := spend.Step(before), spend.Step(s.Cost()); was != is {
		// A session's budget is that of its own service, whichever made the call.
		t.sizesFor(spend.ID{Service: cmp.Or(s.Service(), charge.Service), Day: hour.Day()}).Move(was, is)
	}
}

func (t *Tally) sumFor(c *ledger.Charge, hour spend.Hour) *sum {
	for i := len(t.sums) - 1; i >= max(0, len(t.sums)-lookBack); i-- {
		s := &t.sums[i]
		if s.hour == hour && s.Withdrawal == c.Withdrawal && s.Entered == c.Entered &&
			s.Model == c.Model && s.Service == c.Service && s.AgentName() == c.AgentName() {
			return s
		}
	}
	t.sums = append(t.sums, sum{Charge: ledger.Charge{Place: c.Place, Entered: c.Entered, Withdrawal: c.Withdrawal}, hour: hour})
	return &t.sums[len(t.sums)-1]
}

func (t *Tally) sizesFor(id spend.ID) *sizes {
	for i := len(t.sizes) - 1; i >= max(0, len(t.sizes)-lookBack); i-- {
		if t.sizes[i].id == id {
			return &t.sizes[i]
		}
	}
	t.sizes = append(t.sizes, sizes{id: id})
	return &t.sizes[len(t.sizes)-1]
}

func (t *Tally) clear() {
	clear(t.sums)
	clear(t.sizes)
	t.sums, t.sizes = t.sums[:0], t.sizes[:0]
}
