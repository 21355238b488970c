package budget

import (
	"cmp"
	"fmt"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/spend"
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
	// Alerted is set if Spent was reported while the budget did not block.
	Alerted bool
	// Short is the last limit that had no room for a call, and Stopped the last that was nearly gone by then.
	Short, Stopped pricing.Nanos
	// Last is the latest call, under which a trip goes that comes of a merge.
	Last   detect.SpanRef
	Models spend.Models
}

// Post takes in one of the ledger's charges.
func Post(r *Record, charge *ledger.Charge) {
	posted := ledger.Post(charge, r)
	if posted {
		r.Own.Data.Models = r.Own.Data.Models.With(charge.Model, charge.Totals)
	}
}

// Models splits a record's spend.
func Models(r *Record) []spend.Share {
	return spend.ByModel(r, func(d *Data) spend.Models { return d.Models })
}

// Keep adds what must outlast an old part to the fold that replaces it.
func Keep(fold *Data, part *state.Part[Data]) {
	old := &part.Data
	if cmp.Or(cmp.Compare(old.RaisedAt, fold.RaisedAt), cmp.Compare(old.Raised, fold.Raised)) > 0 {
		fold.Raised, fold.RaisedAt = old.Raised, old.RaisedAt
	}
	if old.Spent > fold.Spent || old.Spent == fold.Spent && !old.Alerted {
		fold.Spent, fold.Alerted = old.Spent, old.Alerted
	}
	fold.Near = max(fold.Near, old.Near)
	fold.Short, fold.Stopped = max(fold.Short, old.Short), max(fold.Stopped, old.Stopped)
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
	// Stopped is set if the level is Spent only because calls no longer fit. A small one still may.
	Stopped bool
	short   bool
}

// Unattributed reports whether this is the calls that lack one of the budget's attributes. They have no limit.
func (b *Balance) Unattributed() bool { return b.Budget.unattributed(b.Key) }

func (b *Budget) unattributed(key string) bool { return key == "" && len(b.By) > 0 }

// Refuses reports whether the gate must stop the key's requests.
func (b *Balance) Refuses() bool {
	return b.Level == Spent && !b.Stopped && b.Budget.Action == detect.Block
}

// Balance works out where a record of this budget stands.
func (b *Budget) Balance(r *Record) Balance {
	standing := b.Standing(r)
	return Balance{
		ID: r.ID, Budget: b, Totals: r.Totals(), Limit: standing.Limit, Raised: standing.Raised, Level: standing.Level(),
		Stopped: standing.stopped && standing.Cost < standing.Limit, short: standing.short,
	}
}

// Standing is as much of a Balance as is needed after every call.
type Standing struct {
	Cost, Limit, near      pricing.Nanos
	Raised, short, stopped bool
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
	all := &r.Own.Data
	if len(r.Others) > 0 {
		all = new(joined(r))
	}
	if all.Raised > limit.amount {
		limit, raised = b.limitOf(all.Raised), true
	}
	return Standing{r.Cost(), limit.amount, limit.near, raised, all.Short == limit.amount, all.Stopped == limit.amount}
}

// Level says how much of the limit is used.
func (s Standing) Level() Level {
	switch {
	case s.Limit > 0 && s.Cost >= s.Limit, s.stopped:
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

// Rearm forgets the reports whose spend a correction has taken back. The record must not be in the middle of one.
func (all Budgets) Rearm(r *Record) {
	own := &r.Own.Data
	if own.Spent != 0 && r.Cost() < own.Spent {
		own.Spent, own.Alerted = 0, false
	}
	if own.Near == 0 {
		return
	}
	if b := all.Named(r.ID.Name); b != nil && r.Cost() < b.limitOf(own.Near).near {
		own.Near = 0
	}
}

// Judge returns a finding and its action, once for each level of each limit, and otherwise nil.
func (b *Balance) Judge(r *Record) (*detect.Finding, detect.Action) {
	if b.Level == Within || b.Stopped {
		return nil, ""
	}
	for part := range r.Parts() {
		nowBlocks := part.Data.Alerted && b.Refuses()
		if part.Data.Spent == b.Limit && !nowBlocks || b.Level == Near && part.Data.Near == b.Limit {
			return nil, ""
		}
	}
	if b.Level == Near {
		r.Own.Data.Near = b.Limit
		return b.Finding(), detect.Alert
	}
	r.Own.Data.Spent, r.Own.Data.Alerted = b.Limit, !b.Refuses()
	return b.Finding(), b.Budget.Action
}

// Finding describes a balance that is near or spent.
func (b *Balance) Finding() *detect.Finding {
	who, threshold, advice := "Calls have", b.Limit, "raise the limit if the work is wanted"
	if b.Key != "" {
		who = fmt.Sprintf("Key %q has", b.shownKey())
	}
	if b.Level == Near {
		threshold, advice = b.Budget.limitOf(b.Limit).near, "the limit is near"
	}
	return &detect.Finding{
		Detector: detect.Budget, Pattern: Pattern, Observed: b.Totals.Cost.USD(), Threshold: threshold.USD(),
		Reason: fmt.Sprintf("%s spent %s of the %s in budget %q, which renews at %s; %s.%s", who, detect.Dollars(b.Totals.Cost.USD()),
			detect.Dollars(b.Limit.USD()), b.Name, b.renewal(), advice,
			detect.GuessNote(b.Totals.Guessed, b.Totals.Cost)),
	}
}

// KeptUntil returns when a period is no longer reported. A wrong clock cannot make that much later than usual.
func (b *Budget) KeptUntil(w Window, used int64) int64 {
	return min(w.End, used+w.End-w.Start) + int64(b.kept)
}
