package replica

import "fmt"

// Subject is a record that collectors keep together, as they name it to each other.
type Subject struct {
	// Kind is one of those below.
	Kind string
	Hash uint64
}

// The kinds of Subject.
const (
	SessionKind = "session"
	ToolKind    = "tool"
	BudgetKind  = "budget"
	TripKind    = "trip"
	DayKind     = "day"
)

// Name is that of the subject when it is Saved.
func (s Subject) Name() string { return fmt.Sprintf("%s/%016x", s.Kind, s.Hash) }

// Shared is what can be done to a Table without knowing its kind of record.
type Shared interface {
	KindName() string
	Unsaved(visit func(Saved))
	Restore(w Work, saved Saved)
	Unsynced(w Work, most int, visit func(Visit, Parts)) (more bool)
	Merge(w Work, visit Visit, found Found) (obsolete []uint64)
	Retry(visit Visit) (held bool)
	RetryAll()
}
