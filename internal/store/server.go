package store

import (
	"context"
	"errors"
	"time"

	"github.com/otel-runguard/runguard/internal/replica"
)

// ErrMissedNews means that the server no longer has the message that a collector read last.
var ErrMissedNews = errors.New("the server has lost or trimmed its news")

// Subject names a record on the server.
type Subject = replica.Subject

// SessionKind is the Subject.Kind of a session.
const SessionKind = replica.SessionKind

// MostWatched bounds the subjects of each kind that a new collector fetches. Those that expire last are kept.
var MostWatched = map[string]int64{SessionKind: 100_000, replica.BudgetKind: 2_000_000, replica.TripKind: 10_000, replica.DayKind: 500_000}

// ServerProvider is the extension that shared_state names.
type ServerProvider interface {
	// Server does no I/O. Processors that give the same namespace have one state.
	Server(namespace string) Server
}

// Server holds what collectors keep together, and expires all of it. Each call is bounded in time, and calls never overlap.
type Server interface {
	// Exchange writes and then reads each record, and sets its Fields or Err.
	Exchange(ctx context.Context, records []Exchange)
	// Remove deletes the named fields of the named records.
	Remove(ctx context.Context, fields map[string][]string) error
	// Announce adds a message to the news and returns its position. It also lists each subject in watch for the time given.
	Announce(ctx context.Context, message []byte, watch map[Subject]time.Duration) (position string, err error)
	// News returns the next messages after a position and the last one's position, or ErrMissedNews.
	News(ctx context.Context, after string) (messages [][]byte, position string, err error)
	// Watched returns the subjects of a kind that are still listed, in order of expiry.
	Watched(ctx context.Context, kind string) ([]uint64, error)
	// Claim reports for each claim whether owner was the first to make it.
	Claim(ctx context.Context, owner string, claims []Claim) (won []bool, err error)
	Close()
}

// Exchange is one visit to a record, which has a field for each writer.
type Exchange struct {
	Name string
	// Set replaces fields, and Restore adds them where they are missing.
	Set, Restore map[string][]byte
	// Lifetime is the record's from now on, if anything is written.
	Lifetime time.Duration

	Fields map[string][]byte
	Err    error
}

// Claim is the right to report one trip, or to count one call.
type Claim struct {
	Name     string
	Lifetime time.Duration
}
