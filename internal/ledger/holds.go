package ledger

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/recent"
)

const (
	// HoldLifetime ends the hold of a call that is never heard of again.
	HoldLifetime = 10 * time.Minute
	// placeLifetime ends the place in line of a caller that has stopped asking.
	placeLifetime = 3 * longestPause
	// A caller asks again after a pause that grows with the line before it.
	shortestPause, pausePerCall, longestPause = 50 * time.Millisecond, 5 * time.Millisecond, time.Second
	// MaxHolds bounds the calls that are under way or wait.
	MaxHolds = 50_000
)

// Holds has the money that is set aside for calls under way, and the calls that wait for some. None of it is spend,
// and none is saved. It is safe for concurrent use. Whoever calls it must hold no record.
type Holds struct {
	mutex sync.Mutex
	calls map[uint64]*hold
	pots  map[uint64]*pot
	// arrivals numbers the calls.
	arrivals uint64
	// ended has calls whose end came first, as it may when their caller has given up on the answer.
	ended recent.Map[struct{}]
	peers peers
}

// Pot names a budget that a call draws on.
type Pot struct {
	Key uint64
	// Shared is set if other collectors' callers draw on it too.
	Shared bool
}

// hold is held in all its pots, or else waits at one.
type hold struct {
	Forecast
	pots    []Pot
	waits   bool
	arrival uint64
	until   int64
}

type pot struct {
	held pricing.Nanos
	// calls counts those that hold or wait. line has the latter, in order of arrival.
	calls int
	line  []*hold
	sharedPot
}

// Outcome is what comes of asking for a hold.
type Outcome uint8

// The outcomes.
const (
	Held Outcome = iota
	// Unheld is for a call that fits, when there are MaxHolds already.
	Unheld
	// Crowded is for a call that would fit but for others.
	Crowded
	TooDear
)

// Admission is an outcome, and for the last two, why.
type Admission struct {
	Outcome Outcome
	// Pot is the index of the one in the way, and Left what is not spent of it.
	Pot   int
	Left  pricing.Nanos
	Pause time.Duration
}

// Admit holds a call's likely cost in each pot, if there is room in all. Asking again is safe, and keeps a call's
// place in line. A call that goes ahead anyway is held whatever the outcome, and never waits.
//
// left says what is not spent of a pot. It is read under the lock, and End follows a call's charge, so each call is
// seen as held or as spent.
func (h *Holds) Admit(call *Forecast, pots []Pot, left func(pot int) pricing.Nanos, anyway bool, now int64) Admission {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	entry := &hold{Forecast: *call, pots: pots, until: now + int64(HoldLifetime)}
	switch earlier := h.calls[call.ID]; {
	case earlier == nil:
		h.arrivals++
		entry.arrival = h.arrivals
	case earlier.waits:
		entry.arrival = earlier.arrival
		h.remove(earlier)
	default:
		return Admission{}
	}

	var answer Admission
	var room [4]pricing.Nanos
	lefts := room[:0]
	for i := range pots {
		lefts = append(lefts, left(i))
		if call.exceeds(pots[i], lefts[i]) {
			answer = Admission{Outcome: TooDear, Pot: i, Left: max(lefts[i], 0)}
		}
	}
	if answer.Outcome == TooDear && !anyway {
		return answer
	}
	for i := 0; !anyway && i < len(pots); i++ {
		if fits, place := h.hasRoom(entry, pots[i], lefts[i]); !fits {
			// Standing in one line alone, a session's own fan-out does not hold up its customer's other sessions.
			entry.pots, entry.waits, entry.until = pots[i:i+1], true, now+int64(placeLifetime)
			h.add(entry, lefts[i:])
			return Admission{Crowded, i, lefts[i], min(shortestPause+time.Duration(place)*pausePerCall, longestPause)}
		}
	}
	added := h.add(entry, lefts)
	if !added && answer.Outcome == Held {
		answer.Outcome = Unheld
	}
	return answer
}

// hasRoom leaves room for those that have waited longer, so that small calls cannot starve a large one.
func (h *Holds) hasRoom(call *hold, in Pot, left pricing.Nanos) (fits bool, place int) {
	p := h.pots[in.Key]
	if p == nil {
		p = &pot{}
	}
	place = p.placeOf(call)
	taken := p.held + h.peers.held(in.Key)
	if call.Likely == 0 || taken == 0 && place == 0 {
		// A call that may fit has nothing to wait for.
		return true, place
	}
	room := left - taken
	if in.Shared {
		room = h.peers.shareOf(room, p.fresh(h.peers.stretch), call.Likely)
	}
	for i := 0; i < place && call.Likely <= room; i++ {
		room -= p.line[i].Likely
	}
	return call.Likely <= room, place
}

func (p *pot) placeOf(call *hold) int {
	place, _ := slices.BinarySearchFunc(p.line, call.arrival, func(o *hold, arrival uint64) int { return cmp.Compare(o.arrival, arrival) })
	return place
}

// add reports false if there are too many calls.
func (h *Holds) add(call *hold, lefts []pricing.Nanos) bool {
	if _, over := h.ended.Get(call.ID); over || len(h.calls) >= MaxHolds {
		return over
	}
	if h.calls == nil {
		h.calls, h.pots = map[uint64]*hold{}, map[uint64]*pot{}
	}
	h.calls[call.ID] = call
	for i, in := range call.pots {
		p := h.pots[in.Key]
		if p == nil {
			p = &pot{}
			h.pots[in.Key] = p
		}
		p.calls++
		if call.waits {
			p.line = slices.Insert(p.line, p.placeOf(call), call)
			continue
		}
		p.held += call.Likely
		if in.Shared {
			p.noteHeld(call.Likely, lefts[i], h.peers.stretch)
		}
	}
	return true
}

func (h *Holds) remove(call *hold) {
	delete(h.calls, call.ID)
	for _, in := range call.pots {
		p := h.pots[in.Key]
		if call.waits {
			place := p.placeOf(call)
			p.line = slices.Delete(p.line, place, place+1)
		} else {
			p.held -= call.Likely
		}
		p.calls--
		if p.calls == 0 {
			delete(h.pots, in.Key)
		}
	}
}

// Drop frees the hold or the place of a call that has been refused. It may ask again.
func (h *Holds) Drop(id uint64) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.drop(id)
}

func (h *Holds) drop(id uint64) *Forecast {
	call := h.calls[id]
	if call == nil {
		return nil
	}
	h.remove(call)
	return &call.Forecast
}

// End frees a call's hold, which must be after the call has been charged. It returns what was forecast, or nil.
// isNews is false for a span that has been seen before.
func (h *Holds) End(id uint64, isNews bool) *Forecast {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	forecast := h.drop(id)
	if forecast == nil && isNews {
		h.ended.Put(id, struct{}{})
		h.peers.noteStray(id)
	}
	return forecast
}

// Sweep ends what has outlived its caller.
func (h *Holds) Sweep(now int64) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, call := range h.calls {
		if call.until <= now {
			h.remove(call)
		}
	}
	h.peers.sweep(now)
}
