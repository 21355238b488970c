package ledger

import (
	"maps"
	"time"

	"github.com/otel-runguard/runguard/internal/pricing"
)

// Collectors tell each other what they hold, but a burst is over before that is heard. So of the room that one knows
// of, it takes only its share, and takes again once the others have had time to hear.
const (
	hearingTime = int64(500 * time.Millisecond)
	// TellEvery is how often a collector must say that it is there. A peer's word lasts for peerLifetime.
	TellEvery    = 3 * time.Second
	peerLifetime = int64(10 * time.Second)
	// A pot is told of once a hundredth of what is left of it is held, so that ordinary traffic makes no news.
	notablePart = 100
	maxTold     = 1000
)

// Word is what a collector tells the others of its holds.
type Word struct {
	// Held is by pot, and replaces the last word's.
	Held map[uint64]pricing.Nanos
	// Ended has calls whose spans came to it, though it had no hold for them.
	Ended []uint64
}

type peer struct {
	held  map[uint64]pricing.Nanos
	heard int64
}

type peers struct {
	byID   map[uint64]peer
	strays []uint64
	// stretch counts stretches of hearingTime. Only a round ends one, so a collector that has stalled takes no more.
	stretch, stretchBegan int64
}

// sharedPot is what a pot needs among several collectors.
type sharedPot struct {
	// latest is what was held in that stretch, and before in the one before it.
	latest, before pricing.Nanos
	stretch        int64
	// left is as at the last hold, and zero for a pot that is not shared.
	left pricing.Nanos
}

func (p *sharedPot) advance(stretch int64) {
	switch stretch - p.stretch {
	case 0:
	case 1:
		p.latest, p.before = 0, p.latest
	default:
		p.latest, p.before = 0, 0
	}
	p.stretch = stretch
}

func (p *sharedPot) noteHeld(amount, left pricing.Nanos, stretch int64) {
	p.advance(stretch)
	p.latest, p.left = p.latest+amount, left
}

// fresh returns what the others may not have heard of.
func (p *pot) fresh(stretch int64) pricing.Nanos {
	p.advance(stretch)
	return min(p.held, p.latest+p.before)
}

func (p *peers) held(pot uint64) (sum pricing.Nanos) {
	for _, other := range p.byID {
		sum = sum.Plus(other.held[pot])
	}
	return sum
}

// shareOf returns how much of the room this collector may take. With nothing fresh, that is at least one call's worth.
func (p *peers) shareOf(room, fresh, call pricing.Nanos) pricing.Nanos {
	share := (room+fresh)/pricing.Nanos(len(p.byID)+1) - fresh
	if fresh == 0 {
		share = max(share, call)
	}
	return min(share, room)
}

func (p *peers) noteStray(id uint64) {
	if len(p.byID) > 0 && len(p.strays) < maxTold {
		p.strays = append(p.strays, id)
	}
}

func (p *peers) sweep(now int64) {
	maps.DeleteFunc(p.byID, func(_ uint64, other peer) bool { return now-other.heard >= peerLifetime })
}

// Word returns this collector's, once a round. It must be taken before the spend that is sent with it, and heard after that.
func (h *Holds) Word(now int64) Word {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if now-h.peers.stretchBegan >= hearingTime {
		h.peers.stretch, h.peers.stretchBegan = h.peers.stretch+1, now
	}
	word := Word{Held: map[uint64]pricing.Nanos{}, Ended: h.peers.strays}
	h.peers.strays = nil
	for key, p := range h.pots {
		if p.left > 0 && p.held > p.left/notablePart && len(word.Held) < maxTold {
			word.Held[key] = p.held
		}
	}
	return word
}

// Hear takes in another collector's word, and reports whether that collector is new.
func (h *Holds) Hear(from uint64, word Word, now int64) (isNew bool) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.peers.byID == nil {
		h.peers.byID = map[uint64]peer{}
	}
	_, known := h.peers.byID[from]
	h.peers.byID[from] = peer{word.Held, now}
	for _, id := range word.Ended {
		h.drop(id)
	}
	return !known
}
