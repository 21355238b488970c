package guard

import (
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// MaxMetricLabels bounds Options.MetricLabels.
const MaxMetricLabels = 4

// MetricLabels has the value of each of Options.MetricLabels, or the empty string.
type MetricLabels [MaxMetricLabels]string

// UsageKey is what the meter is told usage by.
type UsageKey struct {
	Service, Model string
	Source         pricing.Source
	Labels         MetricLabels
}

type usageCount struct {
	UsageKey
	used pricing.Totals
}

// lookBack is how many recent rows are tried before a new one is added.
const lookBack = 16

func (b *batch) countUsage(charge *ledger.Charge) {
	used, c := &charge.Metered, &b.counts
	if used.Cost == 0 && used.InputTokens == 0 && used.OutputTokens == 0 {
		return
	}
	var labels MetricLabels
	for i, name := range b.g.options.MetricLabels {
		account := charge.Account(charge.End)
		labels[i] = account.Get(name)
	}
	for i := len(c.usage) - 1; i >= max(0, len(c.usage)-lookBack); i-- {
		row := &c.usage[i]
		if row.Source == charge.Source && row.Model == charge.Model && row.Service == charge.Service &&
			(len(b.g.options.MetricLabels) == 0 || row.Labels == labels) {
			row.used.Add(*used)
			return
		}
	}
	c.usage = append(c.usage, usageCount{UsageKey{charge.Service, charge.Model, charge.Source, labels}, *used})
}
