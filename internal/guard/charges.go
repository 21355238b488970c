package guard

import (
	"fmt"

	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// queueCharges queues a call for each budget that it fits.
func (b *batch) queueCharges(call *tracetree.Charged, from cause) {
	if b.chargedLikeLast(call.Account) {
		b.charges.addToLastTargets(call, from)
		return
	}
	b.charges.add(call, from)
	for _, configured := range b.g.budgets {
		if key, fits := configured.KeyOf(call.Account); fits {
			t := b.charges.addTarget()
			t.id.Name, t.id.Key, t.id.Window = configured.Name, key, configured.WindowAt(call.Account.End)
			t.hash = t.id.Hash()
		}
	}
}

// chargedLikeLast reports whether an account goes to the same records as the one before, as within a turn it mostly does.
func (b *batch) chargedLikeLast(account *tracetree.Account) bool {
	q := &b.charges
	for i := q.last; i < len(q.targets); i++ {
		if !q.targets[i].id.Has(account.End) {
			return false
		}
	}
	return len(q.jobs) > 0 && account.SameKeys(q.jobs[len(q.jobs)-1].work.Account)
}

func (b *batch) charge() {
	inTurn(b, b.g.spend, &b.charges, func(e *spendEntry, call *tracetree.Charged, from cause) {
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
