package budget

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/names"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// Budget is a checked Config, with its defaults filled in.
type Budget struct {
	Config
	zone *time.Location
	// usual is LimitUSD, and own is Limits with keys spelled as spans give them.
	usual limit
	own   map[string]limit
	// kept is how long after its end a period is still reported.
	kept time.Duration
	last atomic.Pointer[Window]
}

// limit is zero for none. near is the spend from which it is near.
type limit struct{ amount, near pricing.Nanos }

func (c *Config) limitOf(amount pricing.Nanos) limit {
	return limit{amount, pricing.FromUSD(c.WarnAt * amount.USD())}
}

// Budgets is all that are configured.
type Budgets []*Budget

// Named returns nil if there is no such budget.
func (all Budgets) Named(name string) *Budget {
	if i := slices.IndexFunc(all, func(b *Budget) bool { return b.Name == name }); i >= 0 {
		return all[i]
	}
	return nil
}

// WarnModels reports whether any has WarnModel.
func (all Budgets) WarnModels() bool {
	return slices.ContainsFunc(all, func(b *Budget) bool { return b.WarnModel })
}

// Attributes returns those that any budget is kept by.
func (all Budgets) Attributes() (attributes []string) {
	for _, b := range all {
		attributes = append(attributes, b.By...)
	}
	slices.Sort(attributes)
	return slices.Compact(attributes)
}

// Zone returns where the budget's periods start.
func (b *Budget) Zone() *time.Location { return b.zone }

// Spell returns a key that a person has typed as spans give it.
func (b *Budget) Spell(key string) string { return names.Respell(key, len(b.By)) }

// For returns where an account's spend at the given time is added up, unless the budget does not fit it.
func (b *Budget) For(account *ledger.Account, at int64) (id ID, fits bool) {
	key, fits := b.KeyOf(account)
	return b.At(key, at), fits
}

// ForLatest is For the latest of the accounts that fits and has a key, so that a call without one frees nobody.
func (b *Budget) ForLatest(accounts ledger.Accounts, at int64) (id ID, fits bool) {
	for i := range accounts {
		if key, fits := b.KeyOf(&accounts[i]); fits && (key != "" || len(b.By) == 0) {
			return b.At(key, at), true
		}
	}
	return ID{}, false
}

// KeyOf returns an account's key, which is empty if it lacks one of the attributes.
func (b *Budget) KeyOf(account *ledger.Account) (key string, fits bool) {
	if len(b.Services) > 0 && !slices.ContainsFunc(b.Services, func(listed string) bool { return names.Lists(listed, account.Service) }) {
		return "", false
	}
	values := make([]string, 0, maxAttributes)
	for _, attribute := range b.By {
		value := account.Get(attribute)
		if attribute == names.ServiceKey {
			value = account.Service
		}
		if value == "" {
			return "", true
		}
		values = append(values, value)
	}
	return names.Join(values), true
}

// At returns where a key's spend at the given time is added up.
func (b *Budget) At(key string, at int64) ID {
	return ID{Name: b.Name, Key: key, Window: b.WindowAt(at)}
}
