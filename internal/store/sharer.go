package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/otel-runguard/runguard/internal/guard"
)

const (
	// errandsPerRound bounds a round's memory, and the time that an urgent change waits behind others.
	errandsPerRound = 1000
	// maxWanted bounds the sessions that wait to be fetched.
	maxWanted = 100_000
)

// Sharer keeps an engine in step with other collectors' through a server.
type Sharer struct {
	engine *guard.Guard
	server Server
	// id tells this collector's news and claims from the others'.
	id     uint64
	trips  tripClaims
	damage func(error)
	// position is the last news read. It is empty until the collector has caught up.
	position string
	// wanted is the sessions that every collector must hold, and this one does not yet.
	wanted map[uint64]struct{}
}

// news names the subjects that one collector wrote in one round.
type news struct {
	From     uint64   `cbor:"1,keyasint"`
	Sessions []uint64 `cbor:"2,keyasint,omitempty"`
	Urgent   []uint64 `cbor:"3,keyasint,omitempty"`
	Tools    []uint64 `cbor:"4,keyasint,omitempty"`
}

// NewSharer returns a sharer that passes the trips which are this collector's to report,
// and tells damage of what it cannot read on the server.
func NewSharer(engine *guard.Guard, server Server, report func([]guard.Trip), damage func(error)) *Sharer {
	return &Sharer{
		engine: engine, server: server, id: rand.Uint64(), trips: tripClaims{report: report}, damage: damage, wanted: map[uint64]struct{}{},
	}
}

// Sync does one round, and reports whether another is due at once. What fails is
// tried again by the next. Its calls must not overlap.
func (s *Sharer) Sync(ctx context.Context) (more bool, err error) {
	err = s.listen(ctx)
	if s.trips.setAlone(err != nil); err != nil {
		s.position = ""
		s.trips.report(s.trips.take())
		return false, err
	}
	more, err = s.exchange(ctx)
	return more, cmp.Or(err, s.claim(ctx))
}

func (s *Sharer) listen(ctx context.Context) error {
	if s.position == "" {
		return s.catchUp(ctx)
	}
	messages, position, err := s.server.News(ctx, s.position)
	if errors.Is(err, ErrMissedNews) {
		return s.catchUp(ctx)
	} else if err != nil {
		return err
	}
	s.position = position
	for _, message := range messages {
		var heard news
		if err := decode(message, &heard); err != nil {
			s.damage(fmt.Errorf("news: %w", err))
		} else if heard.From != s.id {
			s.refresh(heard.Sessions, guard.Errand{})
			s.refresh(heard.Urgent, guard.Errand{Urgent: true})
			s.refresh(heard.Tools, guard.Errand{Subject: guard.Subject{Tool: true}})
		}
	}
	return nil
}

// catchUp takes its place in the news first, so that no change falls between that and what it reads.
func (s *Sharer) catchUp(ctx context.Context) error {
	position, err := s.server.Announce(ctx, encode(news{From: s.id}), nil)
	if err != nil {
		return err
	}
	watched, err := s.server.Watched(ctx)
	if err != nil {
		return err
	}
	s.position = position
	s.refresh(watched, guard.Errand{Urgent: true})
	s.engine.ReshareAll()
	return nil
}

func (s *Sharer) refresh(hashes []uint64, errand guard.Errand) {
	for _, errand.Hash = range hashes {
		s.retry(errand)
	}
}

func (s *Sharer) retry(errand guard.Errand) {
	if !s.engine.Retry(errand) && errand.Urgent && len(s.wanted) < maxWanted {
		s.wanted[errand.Hash] = struct{}{}
	}
}

func (s *Sharer) exchange(ctx context.Context) (more bool, err error) {
	errands, records, more := s.due()
	if len(errands) == 0 {
		return more, nil
	}
	s.server.Exchange(ctx, records)
	unannounced := s.announce(ctx, errands, records)
	obsolete := map[string][]string{}
	for i, errand := range errands {
		record := &records[i]
		if errand.Lifetime > 0 {
			// A write that the others have not heard of is done again.
			record.Err = cmp.Or(record.Err, unannounced)
		}
		if record.Err != nil {
			err = cmp.Or(err, fmt.Errorf("record %q: %w", record.Name, record.Err))
			s.retry(errand)
		} else if fields := s.merge(errand, record); len(fields) > 0 {
			obsolete[record.Name] = fields
		}
	}
	if len(obsolete) > 0 {
		err = cmp.Or(err, s.server.Remove(ctx, obsolete))
	}
	return more, err
}

func (s *Sharer) due() (errands []guard.Errand, records []Exchange, more bool) {
	for hash := range s.wanted {
		if len(errands) == errandsPerRound {
			break
		}
		delete(s.wanted, hash)
		errand := guard.Errand{Subject: guard.Subject{Hash: hash}, Urgent: true}
		errands, records = append(errands, errand), append(records, Exchange{Name: errand.Name()})
	}
	more = s.engine.Unshared(errandsPerRound, func(errand guard.Errand, parts guard.Parts) {
		record := Exchange{Name: errand.Name(), Lifetime: errand.Lifetime, Restore: fieldsOf(parts.Lost...)}
		if parts.Own != nil {
			record.Set = fieldsOf(*parts.Own)
		}
		errands, records = append(errands, errand), append(records, record)
	})
	return errands, records, more || len(s.wanted) > 0
}

func fieldName(writer uint64) string { return fmt.Sprintf("%016x", writer) }

func fieldsOf(parts ...guard.Record) map[string][]byte {
	fields := make(map[string][]byte, len(parts))
	for i := range parts {
		fields[fieldName(parts[i].Version().Writer)] = encode(&parts[i])
	}
	return fields
}

func (s *Sharer) announce(ctx context.Context, errands []guard.Errand, records []Exchange) error {
	told, watch := news{From: s.id}, map[uint64]time.Duration{}
	for i, errand := range errands {
		switch {
		case errand.Lifetime == 0 || records[i].Err != nil:
		case errand.Tool:
			told.Tools = append(told.Tools, errand.Hash)
		case errand.Urgent:
			told.Urgent, watch[errand.Hash] = append(told.Urgent, errand.Hash), errand.Lifetime
		default:
			told.Sessions = append(told.Sessions, errand.Hash)
		}
	}
	if len(told.Sessions)+len(told.Urgent)+len(told.Tools) == 0 {
		return nil
	}
	_, err := s.server.Announce(ctx, encode(told), watch)
	return err
}

// merge returns the fields to remove, which never include a newer version's.
func (s *Sharer) merge(errand guard.Errand, record *Exchange) (remove []string) {
	var found guard.Found
	for field, value := range record.Fields {
		part, err := decodePart(record.Name, field, value)
		switch {
		case err == nil:
			found.Parts = append(found.Parts, part)
			continue
		case errors.Is(err, errNewer):
			found.Partial = true
		default:
			remove = append(remove, field)
		}
		s.damage(err)
	}
	trips, obsolete := s.engine.Merge(errand, found)
	s.Dispatch(trips)
	for _, writer := range obsolete {
		remove = append(remove, fieldName(writer))
	}
	return remove
}

func decodePart(name, field string, value []byte) (guard.Record, error) {
	part, err := decodeRecord(name, value)
	if err == nil && (part.Version().Seq == 0 || fieldName(part.Version().Writer) != field) {
		err = fmt.Errorf("record %q: field %q does not hold that writer's part", name, field)
	}
	return part, err
}
