package guard

import (
	"fmt"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

type chargeQueue struct {
	queue[budget.ID, *tracetree.Charged]
	// last is where the jobs of the last call start.
	last int
}

// queueCharges queues a call for each budget that it fits.
func (b *batch) queueCharges(call *tracetree.Charged, from cause) {
	// A turn's calls mostly go to the same records.
	q, first := &b.charges, len(b.charges.jobs)
	if before := q.jobs[q.last:]; len(before) > 0 && sameRecords(before, call.Account) {
		for i := range before {
			j := q.add(call, from)
			j.id, j.hash = before[i].id, before[i].hash
		}
	} else {
		for _, configured := range b.g.budgets {
			if key, fits := configured.KeyOf(call.Account); fits {
				j := q.add(call, from)
				j.id.Name, j.id.Key, j.id.Window = configured.Name, key, configured.WindowAt(call.Account.End)
				j.hash = j.id.Hash()
			}
		}
	}
	q.last = first
}

func sameRecords(charges []job[budget.ID, *tracetree.Charged], account *tracetree.Account) bool {
	for i := range charges {
		if !charges[i].id.Has(account.End) {
			return false
		}
	}
	return account.SameKeys(charges[0].work.Account)
}

func (b *batch) charge() {
	b.charges.last = 0
	inTurn(b, b.g.spend, &b.charges.queue, func(e *spendEntry, call *tracetree.Charged, from cause) {
		own := &e.Value.Own
		if call.Totals.TakesBack() {
			// A key that was forgotten meanwhile has nothing to give back.
			own.Totals.Add(call.Totals.AtLeast(pricing.Totals{}.Minus(e.Value.Totals())))
		} else {
			own.Totals.Add(call.Totals)
		}
		if call.Totals.Cost > 0 {
			own.Data.Last = call.Span
			e.Value.peers.noteSource(b, from, call.Account.End)
			b.judgeSpend(e, call.Span, call.Account.End, from)
		}
	})
}

// judgeSpend judges a key after a call. One that comes after its period is over is only counted.
func (b *batch) judgeSpend(e *spendEntry, span detect.SpanRef, end int64, from cause) {
	r := &e.Value.Record
	configured := b.g.budgets.Named(r.ID.Name)
	if configured == nil || !r.ID.Has(b.at) || configured.Standing(r).Level() == budget.Within || span == (detect.SpanRef{}) {
		return
	}
	balance := configured.Balance(r)
	if finding, action := balance.Judge(r); finding != nil {
		finding.Span, finding.Time = span, end
		claim := fmt.Sprintf("%016x/%s/%s/%d", e.Key, finding.Detector, balance.Level, balance.Limit)
		b.emit(Trip{Finding: *finding, Action: action, Budget: new(r.ID), Claim: claim}, unknownService, from, &e.Value.peers)
	}
}
