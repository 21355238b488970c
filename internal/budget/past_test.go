package budget

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/otel-runguard/runguard/internal/pricing"
)

func TestAPastPeriodKeepsTheLimitThatItReached(t *testing.T) {
	then, now := one(t, Config{Period: Day, LimitUSD: new(2.0)}), one(t, Config{Period: Day, LimitUSD: new(20.0)})
	r := &Record{ID: then.At("", 0)}
	r.Own.Totals.Cost = pricing.FromUSD(3)
	new(then.Balance(r)).Judge(r)

	assert.Equal(t, Within, now.Balance(r).Level)
	was := now.AsItWas(r)
	assert.Equal(t, Spent, was.Level)
	assert.Equal(t, pricing.FromUSD(2), was.Limit)
}
