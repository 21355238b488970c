package spend

import (
	"cmp"
	"maps"
	"slices"

	"github.com/otel-runguard/runguard/internal/pricing"
)

// Share is the spend of one service, model or agent.
type Share struct {
	Name string
	pricing.Totals
}

type sums[K comparable] map[K]*pricing.Totals

func (s sums[K]) add(key K, more *pricing.Totals) {
	if sum := s[key]; sum != nil {
		sum.Add(*more)
	} else {
		s[key] = new(*more)
	}
}

func ranked(all sums[string]) []Share {
	shares := make([]Share, 0, len(all))
	for name, totals := range all {
		shares = append(shares, Share{name, *totals})
	}
	slices.SortFunc(shares, func(a, b Share) int { return cmp.Or(cmp.Compare(b.Cost, a.Cost), cmp.Compare(a.Name, b.Name)) })
	return shares
}

// byService has each service's sums by model or by agent.
type byService map[string]sums[string]

func (b byService) of(service string) sums[string] {
	if b[service] == nil {
		b[service] = sums[string]{}
	}
	return b[service]
}

// ranked adds up all services, and returns for each name the service that spent most on it.
func (b byService) ranked() (shares []Share, users map[string]Share) {
	all := sums[string]{}
	users = map[string]Share{}
	for _, service := range slices.Sorted(maps.Keys(b)) {
		for name, totals := range b[service] {
			all.add(name, totals)
			if totals.Cost > users[name].Cost {
				users[name] = Share{service, *totals}
			}
		}
	}
	return ranked(all), users
}
