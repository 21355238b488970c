package guard

import (
	"fmt"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/intake"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/replica"
)

type keyEntry = replica.Entry[budget.ID, budget.Data]

// queueCharge queues a call for each budget that it fits.
func (b *batch) queueCharge(charge *ledger.Charge, from cause) {
	if b.chargedLikeLast(charge) {
		b.charges.addToLastTargets(charge, from)
		return
	}
	b.charges.add(charge, from)
	account := charge.Account(charge.End)
	for _, configured := range b.g.tables.Budgets {
		if key, fits := configured.KeyOf(&account); fits {
			t := b.charges.addTarget()
			t.id.Name, t.id.Key, t.id.Window = configured.Name, key, configured.WindowAt(charge.End)
			t.hash = t.id.Hash()
		}
	}
}

// chargedLikeLast reports whether a charge goes to the same records as the one before, as within a turn it mostly does.
func (b *batch) chargedLikeLast(charge *ledger.Charge) bool {
	q := &b.charges
	for i := q.last; i < len(q.targets); i++ {
		if !q.targets[i].id.Has(charge.End) {
			return false
		}
	}
	return len(q.jobs) > 0 && charge.Place == q.jobs[len(q.jobs)-1].work.Place
}

func (b *batch) chargeBudgets() {
	var held uint64
	inTurn(b, b.g.tables.BudgetKeys, &b.charges, func(e *keyEntry, charge *ledger.Charge, from cause) {
		// What a correction takes back, the same batch mostly adds again.
		if e.Key != held {
			held = e.Key
			b.g.tables.Budgets.Rearm(&e.Value.Record)
		}
		budget.Post(&e.Value.Record, charge)
		if charge.Totals.Cost > 0 {
			e.Value.Own.Data.Last = charge.Call
			b.noteSource(&e.Value.Peers, from, charge.End)
			b.judgeKey(e, charge.Call, charge.End, from)
		}
	})
}

// judgeKey judges a key after a call. One that comes after its period is over is only counted.
func (b *batch) judgeKey(e *keyEntry, span detect.SpanRef, end int64, from cause) {
	r := &e.Value.Record
	configured := b.g.tables.Budgets.Named(r.ID.Name)
	if configured == nil || !r.ID.Has(b.at) || configured.Standing(r).Level() == budget.Within || span == (detect.SpanRef{}) {
		return
	}
	balance := configured.Balance(r)
	if finding, action := balance.Judge(r); finding != nil {
		finding.Span, finding.Time = span, end
		claim := fmt.Sprintf("%016x/%s/%s/%d/%s", e.Key, finding.Detector, balance.Level, balance.Limit, action)
		b.emit(Trip{Finding: *finding, Action: action, Budget: new(r.ID), Claim: claim}, intake.UnknownService, from, &e.Value.Peers)
	}
}
