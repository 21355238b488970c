package tracetree

import (
	"cmp"
	"slices"
)

// MaxAccounts bounds an Accounts.
const MaxAccounts = 8

// Accounts is enough of some calls' accounts to tell the last key that they spent under in any budget: the
// latest for each service and set of attributes. It has the latest first, and is never changed.
type Accounts []*Account

// Join returns the accounts of both sets of calls.
func (all Accounts) Join(others Accounts) Accounts {
	switch {
	case others.cover(all):
		return others
	case all.cover(others):
		return all
	}
	var joined Accounts
	for _, account := range slices.SortedStableFunc(slices.Values(slices.Concat(others, all)), latestFirst) {
		if !slices.ContainsFunc(joined, account.isLike) {
			joined = append(joined, account)
		}
	}
	// Those without attributes go first, or calls on the side would free a session.
	for i := len(joined) - 1; i > 0 && len(joined) > MaxAccounts; i-- {
		if a := joined[i]; a.Labels == nil && a.Root == nil && a.Resource == nil {
			joined = slices.Delete(joined, i, i+1)
		}
	}
	return joined[:min(len(joined), MaxAccounts)]
}

// cover reports whether the others would add nothing.
func (all Accounts) cover(others Accounts) bool {
	for _, other := range others {
		if i := slices.IndexFunc(all, other.isLike); i < 0 || all[i].End < other.End {
			return false
		}
	}
	return true
}

// latestFirst puts a call's account before the one that it had until its ancestors came.
func latestFirst(a, b *Account) int {
	named := func(a *Account) int { return len(a.Labels.list()) + len(a.Root.list()) }
	return cmp.Or(cmp.Compare(b.End, a.End), named(b)-named(a))
}

// isLike reports whether two accounts fit the same budgets, and have a key in the same ones.
func (a *Account) isLike(b *Account) bool {
	same := func(a, b *Labels) bool {
		return a == b || slices.EqualFunc(a.list(), b.list(), func(a, b Label) bool { return a.Name == b.Name })
	}
	return a.Service == b.Service && same(a.Labels, b.Labels) && same(a.Root, b.Root) && same(a.Resource, b.Resource)
}

// sound reports whether accounts that were loaded can be used.
func (all Accounts) sound() bool { return len(all) <= MaxAccounts && !slices.Contains(all, nil) }
