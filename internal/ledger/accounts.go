package ledger

import (
	"cmp"
	"slices"

	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Account says which budgets a call counts in.
type Account struct {
	Service string
	// Labels are the call's and its ancestors', the nearest first. Root and Resource count after those.
	Labels, Root, Resource *tracetree.Labels
	// End is when the call ended.
	End int64
}

// Get returns the value of an attribute, or the empty string.
func (a *Account) Get(name string) string {
	if value := a.Labels.Get(name); value != "" {
		return value
	}
	return cmp.Or(a.Root.Get(name), a.Resource.Get(name))
}

// isLike reports whether two accounts fit the same budgets, and have a key in the same ones.
func (a *Account) isLike(b *Account) bool {
	return a.Service == b.Service && a.Labels.SameNames(b.Labels) && a.Root.SameNames(b.Root) && a.Resource.SameNames(b.Resource)
}

// MaxAccounts bounds an Accounts.
const MaxAccounts = 8

// Accounts is enough of some calls' accounts to tell the last key that they spent under in any
// budget: the latest for each service and set of attributes. It has the latest first.
type Accounts []Account

// With returns the accounts with one more call's. It reuses their memory.
func (all Accounts) With(account Account) Accounts {
	switch at := slices.IndexFunc(all, func(a Account) bool { return a.isLike(&account) }); {
	case at < 0:
		all = append(all, account)
	case account.End >= all[at].End:
		all[at] = account
	}
	slices.SortStableFunc(all, latestFirst)
	// Those without attributes go first, or calls on the side would free a session.
	for i := len(all) - 1; i > 0 && len(all) > MaxAccounts; i-- {
		if a := &all[i]; a.Labels == nil && a.Root == nil && a.Resource == nil {
			all = slices.Delete(all, i, i+1)
		}
	}
	return all[:min(len(all), MaxAccounts)]
}

// Join is With for each of the others.
func (all Accounts) Join(others Accounts) Accounts {
	for _, account := range others {
		all = all.With(account)
	}
	return all
}

// latestFirst puts a call's account before the one that it had until its ancestors came.
func latestFirst(a, b Account) int {
	named := func(a *Account) int { return a.Labels.Len() + a.Root.Len() }
	return cmp.Or(cmp.Compare(b.End, a.End), named(&b)-named(&a))
}
