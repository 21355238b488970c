package budget

import (
	"fmt"
	"time"

	"github.com/otel-runguard/runguard/internal/names"
)

// ShortKnown reports whether a call that does not fit would be no news.
func (b *Balance) ShortKnown() bool { return b.Level == Spent || b.short && !b.nearlyGone() }

// nearlyGone holds from warn_at on, or from its default if that is turned off.
func (b *Balance) nearlyGone() bool {
	return b.Level == Near || b.Budget.WarnAt == 1 && b.Totals.Cost.USD() >= DefaultWarnAt*b.Limit.USD()
}

// FallShort notes a call that did not fit, and reports whether that is to be a trip: the first
// for each limit is, and so is the first once the limit is nearly gone, which stops the key.
func (b *Balance) FallShort(r *Record) bool {
	if b.ShortKnown() {
		return false
	}
	r.Own.Data.Short = b.Limit
	if b.nearlyGone() {
		r.Own.Data.Stopped, b.Stopped = b.Limit, true
	}
	return true
}

// Describe names the budget and its key, and says when it renews.
func (b *Balance) Describe() string {
	key := ""
	if b.Key != "" {
		key = fmt.Sprintf(" for key %q", b.shownKey())
	}
	return fmt.Sprintf("budget %q%s, which renews at %s", b.Name, key, b.renewal())
}

func (b *Balance) shownKey() string { return names.Unescaped(b.Key) }

func (b *Balance) renewal() string { return time.Unix(0, b.End).In(b.Budget.zone).Format(time.RFC3339) }
