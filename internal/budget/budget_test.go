package budget

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

func one(t *testing.T, config Config) *Budget {
	config.Name = "b"
	all, err := New([]Config{config})
	require.NoError(t, err)
	return all[0]
}

func TestPeriodsFollowTheCalendarOfTheirZone(t *testing.T) {
	for _, c := range []struct {
		period          Period
		zone, at, start string
		hours           float64
	}{
		{Day, "", "2026-03-01T23:59:59Z", "2026-03-01T00:00:00Z", 24},
		{Day, "Europe/Berlin", "2026-03-29T21:59:59Z", "2026-03-29T00:00:00+01:00", 23},
		{Day, "Europe/Berlin", "2026-10-25T22:30:00Z", "2026-10-25T00:00:00+02:00", 25},
		{Day, "America/Santiago", "2026-09-06T12:00:00Z", "2026-09-06T01:00:00-03:00", 23},
		{Day, "America/Havana", "2026-11-01T04:30:00Z", "2026-11-01T00:00:00-04:00", 25},
		{Hour, "Europe/Berlin", "2026-10-25T00:30:00Z", "2026-10-25T02:00:00+02:00", 1},
		{Hour, "Europe/Berlin", "2026-10-25T01:30:00Z", "2026-10-25T02:00:00+01:00", 1},
		{Hour, "Asia/Kathmandu", "2026-01-01T00:00:00Z", "2026-01-01T05:00:00+05:45", 1},
		{Week, "", "2027-01-03T23:00:00Z", "2026-12-28T00:00:00Z", 7 * 24},
		{Month, "", "2028-02-29T23:59:59Z", "2028-02-01T00:00:00Z", 29 * 24},
		{Month, "America/New_York", "2026-04-01T03:59:59Z", "2026-03-01T00:00:00-05:00", 31*24 - 1},
		{Month, "Asia/Tokyo", "2026-12-31T15:00:00Z", "2027-01-01T00:00:00+09:00", 31 * 24},
	} {
		at, err := time.Parse(time.RFC3339, c.at)
		require.NoError(t, err)
		b := one(t, Config{Period: c.period, Timezone: c.zone})
		w := b.WindowAt(at.UnixNano())
		assert.Equal(t, []any{c.start, c.hours}, []any{time.Unix(0, w.Start).In(b.Zone()).Format(time.RFC3339), time.Duration(w.End - w.Start).Hours()}, c)
		assert.Equal(t, w.End, b.WindowAt(w.End).Start, c)
	}
}

func TestAKeyNeedsEveryAttribute(t *testing.T) {
	b := one(t, Config{Period: Day, By: []string{"team", "service.name"}, Services: []string{"shop-*"}, Limits: map[string]float64{"eu west/shop-1": 9}})
	id, fits := b.For(&ledger.Account{Service: "shop-1", Resource: &tracetree.Labels{{Name: "team", Value: "eu west"}}}, 1)
	assert.Equal(t, []any{"eu%20west/shop-1", true, 9.0}, []any{id.Key, fits, b.Balance(&Record{ID: id}).Limit.USD()})
	id, fits = b.For(&ledger.Account{Service: "shop-1"}, 1)
	assert.Equal(t, []any{"", true}, []any{id.Key, fits})
	_, fits = b.For(&ledger.Account{Service: "coder"}, 1)
	assert.False(t, fits)
}

func TestASenselessBudgetIsRefusedByItsKey(t *testing.T) {
	for key, change := range map[string]func(*Config){
		"name":      func(c *Config) { c.Name = "first" },
		"by":        func(c *Config) { c.By = []string{""} },
		"period":    func(c *Config) { c.Period = "daily" },
		"limit_usd": func(c *Config) { c.LimitUSD = new(0.0) },
		"limits":    func(c *Config) { c.Limits = map[string]float64{"large": 200} },
		"warn_at":   func(c *Config) { c.WarnAt = 80 },
		"action":    func(c *Config) { c.Action = "warn" },
		"timezone":  func(c *Config) { c.Timezone = "Berlin" },
	} {
		config := Config{Name: "second", Period: Day}
		change(&config)
		_, err := New([]Config{{Name: "first", Period: Day}, config})
		assert.ErrorContains(t, err, "budgets[1]."+key)
	}
}
