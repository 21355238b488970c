package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/replica"
	"github.com/otel-runguard/runguard/internal/store/wire"
)

const (
	// visitsPerRound bounds a round's memory, and the time that an urgent change waits behind others.
	visitsPerRound = 1000
	// maxWanted bounds the subjects that wait to be fetched.
	maxWanted = 2_000_000
)

// Syncer keeps an engine in step with other collectors' through a server.
type Syncer struct {
	engine *guard.Guard
	server Server
	// id tells this collector's news and claims from the others'.
	id     uint64
	trips  tripClaims
	damage func(error)
	// position is the last news read. It is empty until the collector has caught up.
	position string
	// interrupted is set from a failure or missed news until the collector has caught up.
	interrupted bool
	// wanted is the subjects that every collector must hold, and this one does not yet. They are
	// fetched in the order of queue, which is then the order in which they are forgotten.
	wanted   map[Subject]bool
	queue    []Subject
	holds    holdsTalk
	stopping bool
}

// news names the subjects that one collector wrote in one round.
type news struct {
	From     uint64     `cbor:"1,keyasint"`
	Sessions []uint64   `cbor:"2,keyasint,omitempty"`
	Urgent   []uint64   `cbor:"3,keyasint,omitempty"`
	Tools    []uint64   `cbor:"4,keyasint,omitempty"`
	Budgets  []uint64   `cbor:"5,keyasint,omitempty"`
	Trips    []uint64   `cbor:"6,keyasint,omitempty"`
	Holds    *holdsNews `cbor:"9,keyasint,omitempty"`
	Days     []uint64   `cbor:"8,keyasint,omitempty"`
}

// newsList is one of the lists in the news, and what it holds.
type newsList struct {
	hashes     *[]uint64
	kind       string
	everywhere bool
}

func (n *news) lists() []newsList {
	return []newsList{
		{&n.Sessions, replica.SessionKind, false}, {&n.Urgent, replica.SessionKind, true}, {&n.Tools, replica.ToolKind, false},
		{&n.Budgets, replica.BudgetKind, true}, {&n.Trips, replica.TripKind, true}, {&n.Days, replica.DayKind, true},
	}
}

// NewSyncer returns a syncer that passes the trips which are this collector's to report,
// and tells damage of what it cannot read on the server.
func NewSyncer(engine *guard.Guard, server Server, report func([]guard.Trip), damage func(error)) *Syncer {
	return &Syncer{
		engine: engine, server: server, id: rand.Uint64(), trips: tripClaims{report: report}, damage: damage, wanted: map[Subject]bool{},
	}
}

// Sync does one round, and reports whether another is due at once. What fails is
// tried again by the next. Its calls must not overlap.
func (s *Syncer) Sync(ctx context.Context) (more bool, err error) {
	err = s.listen(ctx)
	s.trips.setAlone(err != nil)
	if err != nil {
		s.position, s.interrupted = "", true
		s.trips.report(s.trips.take())
		return false, err
	}
	held := s.engine.Holds().Word(s.engine.Now().UnixNano())
	moreCalls, callsErr := s.claimCalls(ctx)
	more, err = s.exchange(ctx)
	tripsErr := s.claim(ctx)
	holdsErr := s.shareHolds(ctx, held)
	return more || moreCalls, cmp.Or(err, callsErr, tripsErr, holdsErr)
}

// Stop has the remaining rounds leave nothing for later.
func (s *Syncer) Stop() { s.stopping = true }

func (s *Syncer) listen(ctx context.Context) error {
	if s.position == "" {
		return s.catchUp(ctx)
	}
	messages, position, err := s.server.News(ctx, s.position)
	if errors.Is(err, ErrMissedNews) {
		s.interrupted = true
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
			if heard.Holds != nil {
				s.holds.heard = append(s.holds.heard, heard)
			}
			for _, list := range heard.lists() {
				s.refresh(list)
			}
		}
	}
	return nil
}

// catchUp takes its place in the news first, so that no change falls between that and what it reads.
func (s *Syncer) catchUp(ctx context.Context) error {
	position, err := s.server.Announce(ctx, encode(news{From: s.id}), nil)
	if err != nil {
		return err
	}
	for _, list := range new(news).lists() {
		if list.everywhere {
			*list.hashes, err = s.server.Watched(ctx, list.kind)
			if err != nil {
				return err
			}
			s.refresh(list)
		}
	}
	if s.interrupted {
		s.engine.ClaimsLost()
	}
	s.position, s.interrupted = position, false
	for _, table := range s.engine.Tables().All {
		table.RetryAll()
	}
	return nil
}

func (s *Syncer) refresh(list newsList) {
	for _, hash := range *list.hashes {
		s.retry(replica.Visit{Subject: Subject{Kind: list.kind, Hash: hash}, Everywhere: list.everywhere})
	}
}

func (s *Syncer) retry(visit replica.Visit) {
	held := s.engine.Tables().Of(visit.Subject).Retry(visit)
	if !held && visit.Everywhere && !s.wanted[visit.Subject] && len(s.queue) < maxWanted {
		s.wanted[visit.Subject] = true
		s.queue = append(s.queue, visit.Subject)
	}
}

func (s *Syncer) exchange(ctx context.Context) (more bool, err error) {
	visits, records, more := s.due()
	if len(visits) == 0 {
		return more, nil
	}
	s.server.Exchange(ctx, records)
	unannounced := s.announce(ctx, visits, records)
	obsolete := map[string][]string{}
	for i, visit := range visits {
		record := &records[i]
		if visit.Lifetime > 0 {
			// A write that the others have not heard of is done again.
			record.Err = cmp.Or(record.Err, unannounced)
		}
		if record.Err != nil {
			err = cmp.Or(err, fmt.Errorf("record %q: %w", record.Name, record.Err))
			s.retry(visit)
		} else if fields := s.merge(visit, record); len(fields) > 0 {
			obsolete[record.Name] = fields
		}
	}
	if len(obsolete) > 0 {
		err = cmp.Or(err, s.server.Remove(ctx, obsolete))
	}
	return more, err
}

func (s *Syncer) due() (visits []replica.Visit, records []Exchange, more bool) {
	for _, subject := range s.queue[:min(len(s.queue), visitsPerRound)] {
		delete(s.wanted, subject)
		visit := replica.Visit{Subject: subject, Everywhere: true}
		visits, records = append(visits, visit), append(records, Exchange{Name: visit.Name()})
	}
	s.queue = s.queue[len(visits):]
	if len(s.queue) == 0 && len(visits) > 0 {
		// Neither would shrink after a large fetch.
		s.wanted, s.queue = map[Subject]bool{}, nil
	}
	more = s.engine.Unsynced(visitsPerRound, func(visit replica.Visit, parts replica.Parts) {
		record := Exchange{Name: visit.Name(), Lifetime: visit.Lifetime, Restore: fieldsOf(parts.Lost...)}
		if parts.Own != nil {
			record.Set = fieldsOf(parts.Own)
		}
		visits, records = append(visits, visit), append(records, record)
	})
	return visits, records, more || len(s.queue) > 0
}

func fieldName(writer uint64) string { return fmt.Sprintf("%016x", writer) }

func fieldsOf(parts ...replica.Part) map[string][]byte {
	fields := make(map[string][]byte, len(parts))
	for i := range parts {
		fields[fieldName(parts[i].Version().Writer)] = encode(wire.Save(parts[i], 0))
	}
	return fields
}

func (s *Syncer) announce(ctx context.Context, visits []replica.Visit, records []Exchange) error {
	told, watch, written := news{From: s.id}, map[Subject]time.Duration{}, false
	lists := told.lists()
	for i, visit := range visits {
		if visit.Lifetime == 0 || records[i].Err != nil {
			continue
		}
		for _, list := range lists {
			if list.kind == visit.Kind && list.everywhere == visit.Everywhere {
				*list.hashes, written = append(*list.hashes, visit.Hash), true
			}
		}
		if visit.Everywhere {
			watch[visit.Subject] = visit.Lifetime
		}
	}
	if !written {
		return nil
	}
	_, err := s.server.Announce(ctx, encode(told), watch)
	return err
}

// merge returns the fields to remove, which never include a newer version's.
func (s *Syncer) merge(visit replica.Visit, record *Exchange) (remove []string) {
	var found replica.Found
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
	trips, obsolete := s.engine.Merge(visit, found)
	s.Dispatch(trips)
	for _, writer := range obsolete {
		remove = append(remove, fieldName(writer))
	}
	return remove
}

func decodePart(name, field string, value []byte) (replica.Part, error) {
	record, err := decodeRecord(name, value)
	if err != nil {
		return nil, err
	}
	part, ok := record.Value.(replica.Part)
	if !ok || part.Version().Seq == 0 || fieldName(part.Version().Writer) != field {
		return nil, fmt.Errorf("record %q: field %q does not hold that writer's part", name, field)
	}
	return part, nil
}
