package api

import (
	"github.com/otel-runguard/runguard/internal/budget"
	"github.com/otel-runguard/runguard/internal/names"
	"github.com/otel-runguard/runguard/internal/report"
)

// findOthers searches for all but sessions. It adds to the services that have sessions those that have ever spent.
func (a Admin) findOthers(find search, services map[string]bool) report.Found {
	found := report.Found{Trips: a.latestTrips(find.inTrip), Keys: a.findKeys(find)}
	for day := range a.Guard.SpendHistory().All() {
		services[day.ID.Service] = true
	}
	named := newExcerpt(excerptRows, nil, func(name *string) position { return find.first(*name, position{ID: *name}) })
	for service := range services {
		if find.in(service) {
			named.add(&service)
		}
	}
	found.Services = named.list()
	for _, b := range a.Guard.Budgets() {
		if find.in(b.Name) {
			found.Budgets = append(found.Budgets, b)
		}
	}
	return found
}

// findKeys gives each key in the latest period in which it spent.
func (a Admin) findKeys(find search) report.List[budget.Balance] {
	// A key that does not match is nil, so that it is not folded again for each of its periods.
	latest := map[[2]string]*budget.Balance{}
	for b := range a.Guard.Balances() {
		key := [2]string{b.Name, b.Key}
		switch known, seen := latest[key]; {
		case !seen && find.in(names.Unescaped(b.Key)), known != nil && known.Start < b.Start:
			latest[key] = new(b)
		case !seen:
			latest[key] = nil
		}
	}
	keys := newExcerpt(excerptRows, nil, find.keysBy(spent))
	for _, b := range latest {
		if b != nil {
			keys.add(b)
		}
	}
	return keys.list()
}
