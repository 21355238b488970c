package records

import (
	"iter"
	"strconv"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/replica"
	"github.com/otel-runguard/runguard/internal/spend"
)

// A day's tier, in the order of eviction. Without its recent days a service would seem to surge.
const (
	tierOldDay = iota
	tierCheapDay
	tierRecentDay
	tierMarkedDay
)

// cheapDayUSD is the cost under which a day is too small to raise what a surge is held against.
const cheapDayUSD = 1

var dayKind = replica.Kind[spend.ID, spend.Data]{
	Name: replica.DayKind, Hash: spend.ID.Hash, Keep: spend.Keep, Rebased: spend.Rebased, Appraise: appraiseDay,
	ShortestLife: spend.Day(spend.KeptDays).Start(),
}

func appraiseDay(times replica.Times, r *spend.Record, _ int64) replica.Appraisal {
	today := spend.DayOf(times.Now)
	// Every way into the table passes here, and so does a sweep.
	spend.Thin(r, today)
	a := replica.Appraisal{Everywhere: true, Until: (r.ID.Day + spend.KeptDays).Start()}
	// The day is the owner, so that a flood of made-up services takes no room from other days.
	a.Owner.Scope, a.Bytes = strconv.Itoa(int(r.ID.Day)), spend.Bytes(r)
	switch {
	case r.ID.Day < today-spend.RecentDays:
		a.Tier = tierOldDay
	case spend.Marked(r):
		a.Tier = tierMarkedDay
	case r.Cost() < pricing.FromUSD(cheapDayUSD):
		a.Tier = tierCheapDay
	default:
		a.Tier = tierRecentDay
	}
	return a
}

// SpendHistory returns the days, for reading only.
func (t *Tables) SpendHistory(times replica.Times) spend.History { return dayReader{t.Days, times} }

type dayReader struct {
	table *replica.Table[spend.ID, spend.Data]
	times replica.Times
}

func (d dayReader) Read(id spend.ID, use func(*spend.Record)) {
	d.table.Read(d.times, id.Hash(), func(r *spend.Record, _ int64) { use(r) })
}

func (d dayReader) All() iter.Seq[*spend.Record] {
	return func(yield func(*spend.Record) bool) {
		more := true
		for hash := range d.table.Hashes() {
			d.table.Read(d.times, hash, func(r *spend.Record, _ int64) { more = yield(r) })
			if !more {
				return
			}
		}
	}
}

// FindSurges works out which surges go on, for Surges to return. Its calls must not overlap.
func (t *Tables) FindSurges(times replica.Times) {
	// One that goes on trips each day, and is over a day after its spend stops.
	since := spend.DayOf(times.Now) - 3
	services := map[string]bool{}
	for _, hash := range t.Days.HashesIn(tierMarkedDay) {
		t.Days.Read(times, hash, func(r *spend.Record, _ int64) {
			if r.ID.Day >= since {
				services[r.ID.Service] = true
			}
		})
	}
	surges := map[string]*spend.Surge{}
	for service := range services {
		current := spend.ReadTimeline(t.SpendHistory(times), service, times.Now).Current()
		if current != nil && t.Policies.Of(service).Detectors.SpendSurge.Action != detect.Ignore {
			surges[service] = current
		}
	}
	t.surges.Store(&surges)
}

// Surges returns those that go on, by service, for reading only.
func (t *Tables) Surges() map[string]*spend.Surge {
	if surges := t.surges.Load(); surges != nil {
		return *surges
	}
	return nil
}

// Blocking returns the surge for which a service's new sessions are refused, or nil.
func (t *Tables) Blocking(times replica.Times, service string) *spend.Surge {
	surge := t.Surges()[service]
	if surge == nil || times.Now >= surge.BlockEnds() || t.Policies.Of(service).Detectors.SpendSurge.Action != detect.Block {
		return nil
	}
	return surge
}
