package budget

import (
	"cmp"
	"fmt"
	"math/bits"
	"net/url"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/state"
)

// Pattern is that of a period budget's trips.
const Pattern = "period"

// ID names one key of one budget in one period.
type ID struct {
	Name, Key string
	Window
}

// Hash is the same on every collector.
func (id ID) Hash() uint64 {
	return xxh3.HashStringSeed(id.Key, xxh3.HashString(id.Name)+uint64(id.Start)) ^ bits.RotateLeft64(uint64(id.End), 29)
}

// Record is the spend under an ID, from all collectors.
type Record = state.Record[ID, Data]

// Data is what one collector knows beside the spend.
type Data struct {
	// Raised is a limit that an operator set at RaisedAt.
	Raised   pricing.Nanos
	RaisedAt int64
	// Near and Spent are the limits that were last reported as such.
	Near, Spent pricing.Nanos
	// Last is the latest call, under which a trip goes that comes of a merge.
	Last detect.SpanRef
}

// Keep adds what must outlast an old part to the fold that replaces it.
func Keep(fold *Data, part *state.Part[Data]) {
	old := &part.Data
	if cmp.Or(cmp.Compare(old.RaisedAt, fold.RaisedAt), cmp.Compare(old.Raised, fold.Raised)) > 0 {
		fold.Raised, fold.RaisedAt = old.Raised, old.RaisedAt
	}
	fold.Near, fold.Spent = max(fold.Near, old.Near), max(fold.Spent, old.Spent)
}

func joined(r *Record) (all Data) {
	for part := range r.Parts() {
		Keep(&all, part)
	}
	return all
}

// Level says how much of a limit is used.
type Level string

// The levels.
const (
	Within Level = "within"
	Near   Level = "near"
	Spent  Level = "spent"
)

// Balance is a copy of a record's figures, held against today's settings.
type Balance struct {
	ID
	// Budget must not be changed.
	Budget *Budget
	Totals pricing.Totals
	// Limit is zero if there is none, and Raised is set if an operator gave it.
	Limit  pricing.Nanos
	Raised bool
	Level  Level
}

// Unattributed reports whether this is the calls that lack one of the budget's attributes. They have no limit.
func (b *Balance) Unattributed() bool { return b.Budget.unattributed(b.Key) }

func (b *Budget) unattributed(key string) bool { return key == "" && len(b.By) > 0 }

// Refuses reports whether the gate must stop the key's requests.
func (b *Balance) Refuses() bool { return b.Level == Spent && b.Budget.Action == detect.Block }

// Balance works out where a record of this budget stands.
func (b *Budget) Balance(r *Record) Balance {
	standing := b.Standing(r)
	return Balance{ID: r.ID, Budget: b, Totals: r.Totals(), Limit: standing.Limit, Raised: standing.Raised, Level: standing.Level()}
}

// Standing is as much of a Balance as is needed after every call.
type Standing struct {
	Cost, Limit, near pricing.Nanos
	Raised            bool
}

// Standing holds a record's cost against its limit.
func (b *Budget) Standing(r *Record) Standing {
	limit, raised := b.usual, false
	if own, ok := b.own[r.ID.Key]; ok {
		limit = own
	}
	// No limit holds for what was added up under an earlier config's period or time zone.
	if b.unattributed(r.ID.Key) || limit.amount == 0 || b.Action == detect.Ignore || b.WindowAt(r.ID.End-1) != r.ID.Window {
		return Standing{Cost: r.Cost()}
	}
	if r.Own.Data.Raised != 0 || len(r.Others) > 0 {
		if amount := joined(r).Raised; amount > limit.amount {
			limit, raised = b.limitOf(amount), true
		}
	}
	return Standing{r.Cost(), limit.amount, limit.near, raised}
}

// Level says how much of the limit is used.
func (s Standing) Level() Level {
	switch {
	case s.Limit > 0 && s.Cost >= s.Limit:
		return Spent
	case s.Limit > 0 && s.Cost >= s.near:
		return Near
	}
	return Within
}

// Raise sets the key's limit for this period.
func Raise(r *Record, limit pricing.Nanos, now int64) {
	r.Own.Data.Raised, r.Own.Data.RaisedAt = limit, max(now, joined(r).RaisedAt+1)
}

// Judge returns a finding and its action, once for each level of each limit, and otherwise nil.
func (b *Balance) Judge(r *Record) (*detect.Finding, detect.Action) {
	if b.Level == Within {
		return nil, ""
	}
	for part := range r.Parts() {
		if part.Data.Spent == b.Limit || b.Level == Near && part.Data.Near == b.Limit {
			return nil, ""
		}
	}
	if b.Level == Near {
		r.Own.Data.Near = b.Limit
		return b.Finding(), detect.Alert
	}
	r.Own.Data.Spent = b.Limit
	return b.Finding(), b.Budget.Action
}

// Finding describes a balance that is near or spent.
func (b *Balance) Finding() *detect.Finding {
	who, threshold, advice := "Calls have", b.Limit, "raise the limit if the work is wanted"
	if b.Key != "" {
		key, _ := url.PathUnescape(b.Key)
		who = fmt.Sprintf("Key %q has", cmp.Or(key, b.Key))
	}
	if b.Level == Near {
		threshold, advice = b.Budget.limitOf(b.Limit).near, "the limit is near"
	}
	return &detect.Finding{
		Detector: detect.Budget, Pattern: Pattern, Observed: b.Totals.Cost.USD(), Threshold: threshold.USD(),
		Reason: fmt.Sprintf("%s spent %s of the %s in budget %q, which renews at %s; %s.%s", who, detect.Dollars(b.Totals.Cost.USD()),
			detect.Dollars(b.Limit.USD()), b.Name, time.Unix(0, b.End).In(b.Budget.zone).Format(time.RFC3339), advice,
			detect.GuessNote(b.Totals.Guessed, b.Totals.Cost)),
	}
}

// KeptUntil returns when a period is no longer reported. A wrong clock cannot make that much later than usual.
func (b *Budget) KeptUntil(w Window, used int64) int64 {
	return min(w.End, used+w.End-w.Start) + int64(b.kept)
}
