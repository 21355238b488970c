package guard

import (
	"cmp"

	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/names"
	"github.com/otel-runguard/runguard/internal/spend"
	"github.com/otel-runguard/runguard/internal/surge"
)

// postCharge gives a charge to its session, and tallies it for the spend history.
// A replay makes its own history at the end, since recordings come in any order.
func (b *batch) postCharge(s *heldSession, charge *ledger.Charge, from cause) {
	before := s.Cost()
	s.Post(charge)
	if !b.g.options.SpanTime {
		b.tally.Add(charge, s.Session, before, surge.Source{Origin: from.Origin, Route: cmp.Or(from.Trace.Route, b.from.Route)})
	}
}

// AcceptSurge makes a service's latest surge its usual, and returns that surge as it was.
func (g *Guard) AcceptSurge(service string) (spend.Surge, error) {
	b := g.begin()
	defer b.end()
	return g.surges.Accept(b, names.Clean(service, names.MaxName))
}
