package blindspot

import (
	"time"

	"github.com/otel-runguard/runguard/internal/pricing"
)

// Protection says what an open breaker does to a service's sessions.
type Protection string

const (
	// Stopped is for a service that asks the gate, and heeds it.
	Stopped Protection = "stopped"
	// Leaking is for one that asks, though some session has gone on spending.
	Leaking Protection = "leaking"
	// Watched is for one that does not ask, or is never refused.
	Watched Protection = "watched"
)

const (
	// clockSlack allows for an app whose clock is ahead of the collector's.
	clockSlack = int64(5 * time.Second)
	// lastCalls allows for the call in which a client has a stopped agent sum up, and for one of its caller's.
	lastCalls = 2
)

// Asked notes that a service has asked the gate.
func (p Page) Asked(service string) {
	if service != "" {
		p.b.service(service).current.asks++
	}
}

// Opened is a breaker that was open when a model call of its session arrived.
type Opened struct {
	Service string
	Session uint64
	At      int64
}

// SpentWhileOpen takes in such a call. One that was under way when the breaker opened could not have been stopped.
func (p Page) SpentWhileOpen(breaker Opened, start int64, cost pricing.Nanos) {
	if start <= breaker.At+clockSlack {
		return
	}
	s := p.b.sessions.find(0, breaker.Session)
	if s.openedAt != breaker.At {
		s.openedAt, s.afterOpening = breaker.At, 0
	}
	s.afterOpening++
	if s.afterOpening <= lastCalls {
		return
	}
	in := p.b.service(breaker.Service)
	in.current.afterOpening = in.current.afterOpening.Plus(cost)
	p.b.untold = append(p.b.untold, func(m Meter) { m.SpentAfterOpening(in.name, cost) })
}

// protection also gives the reason, as a sentence for an operator.
func (a *activity) protection(enforced bool) (Protection, string) {
	switch {
	case !enforced:
		return Watched, "Its mode is observe, so the gate refuses nothing."
	case a.asks == 0:
		return Watched, "It has not asked this collector's gate, so an open breaker does not stop it. Add a client, a hook or a proxy."
	case a.afterOpening > 0:
		return Leaking, "It asks the gate, but a session went on spending after its breaker had opened. Some calls do not ask, or name another session."
	}
	return Stopped, "It asks the gate, which refuses a session whose breaker is open."
}
