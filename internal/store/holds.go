package store

import (
	"context"
	"maps"
	"time"

	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// holdsNews is a ledger.Word. Holds are only ever in the news, and in no record.
type holdsNews struct {
	Held  map[uint64]pricing.Nanos `cbor:"1,keyasint,omitempty"`
	Ended []uint64                 `cbor:"2,keyasint,omitempty"`
}

// holdsTalk is what a Syncer has told and heard of holds.
type holdsTalk struct {
	told   map[uint64]pricing.Nanos
	toldAt time.Time
	// heard waits until the spend that came before it has been read.
	heard []news
}

// shareHolds follows the exchange of spend, so that no collector sees a call as neither held nor spent.
func (s *Syncer) shareHolds(ctx context.Context, own ledger.Word) error {
	talk, now := &s.holds, s.engine.Now()
	due := now.Sub(talk.toldAt) >= ledger.TellEvery || len(own.Ended) > 0 || !maps.Equal(own.Held, talk.told)
	for _, other := range talk.heard {
		isNew := s.engine.Holds().Hear(other.From, ledger.Word(*other.Holds), now.UnixNano())
		due = due || isNew
	}
	talk.heard = nil
	if !due {
		return nil
	}
	_, err := s.server.Announce(ctx, encode(news{From: s.id, Holds: new(holdsNews(own))}), nil)
	if err == nil {
		talk.told, talk.toldAt = own.Held, now
	}
	return err
}
