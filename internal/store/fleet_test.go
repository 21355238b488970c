package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/query"
	st "github.com/otel-runguard/runguard/internal/spantest"
)

var errDown = errors.New("the server is down")

// memoryServer runs on its fleet's clock. The tests with a real server are in test/integration.
type memoryServer struct {
	now *time.Time
	// fails, if set, is asked before and after each operation, so that an answer can be lost as well as a request.
	fails   func() bool
	records map[string]map[string][]byte
	expiry  map[string]time.Time
	watched map[Subject]time.Time
	news    [][]byte
	// firstNews is the position of news[0].
	firstNews int
	exchanges int
}

func (m *memoryServer) flush() {
	m.records, m.expiry, m.watched = map[string]map[string][]byte{}, map[string]time.Time{}, map[Subject]time.Time{}
	m.firstNews, m.news = m.firstNews+len(m.news), nil
}

func (m *memoryServer) try(operation func()) error {
	if m.fails != nil && m.fails() {
		return errDown
	}
	operation()
	if m.fails != nil && m.fails() {
		return errDown
	}
	return nil
}

func (m *memoryServer) record(name string) map[string][]byte {
	if expiry, set := m.expiry[name]; m.records[name] == nil || set && !m.now.Before(expiry) {
		m.records[name] = map[string][]byte{}
		delete(m.expiry, name)
	}
	return m.records[name]
}

func (m *memoryServer) Exchange(_ context.Context, records []Exchange) {
	for i := range records {
		e := &records[i]
		e.Err = m.try(func() {
			m.exchanges++
			fields := m.record(e.Name)
			for field, value := range e.Restore {
				if fields[field] == nil {
					fields[field] = value
				}
			}
			maps.Copy(fields, e.Set)
			if e.Lifetime > 0 {
				m.expiry[e.Name] = m.now.Add(e.Lifetime)
			}
			e.Fields = maps.Clone(fields)
		})
	}
}

func (m *memoryServer) Remove(_ context.Context, fields map[string][]string) error {
	return m.try(func() {
		for name, obsolete := range fields {
			for _, field := range obsolete {
				delete(m.record(name), field)
			}
		}
	})
}

func (m *memoryServer) position() string { return strconv.Itoa(m.firstNews + len(m.news) - 1) }

func (m *memoryServer) Announce(_ context.Context, message []byte, watch map[Subject]time.Duration) (string, error) {
	err := m.try(func() {
		for hash, lifetime := range watch {
			m.watched[hash] = m.now.Add(lifetime)
		}
		m.news = append(m.news, message)
	})
	return m.position(), err
}

func (m *memoryServer) News(_ context.Context, after string) ([][]byte, string, error) {
	last, _ := strconv.Atoi(after)
	if err := m.try(func() {}); err != nil {
		return nil, "", err
	} else if last < m.firstNews {
		return nil, "", ErrMissedNews
	}
	return m.news[last-m.firstNews+1:], m.position(), nil
}

func (m *memoryServer) Watched(_ context.Context, kind string) (sessions []uint64, err error) {
	err = m.try(func() {
		for _, subject := range slices.SortedFunc(maps.Keys(m.watched), func(a, b Subject) int { return m.watched[a].Compare(m.watched[b]) }) {
			if m.now.Before(m.watched[subject]) && subject.Kind == kind {
				sessions = append(sessions, subject.Hash)
			}
		}
	})
	return sessions, err
}

func (m *memoryServer) Claim(_ context.Context, owner string, claims []Claim) (won []bool, err error) {
	err = m.try(func() {
		for _, claim := range claims {
			fields := m.record(claim.Name)
			if len(fields) == 0 {
				fields[owner], m.expiry[claim.Name] = []byte{1}, m.now.Add(claim.Lifetime)
			}
			won = append(won, fields[owner] != nil)
		}
	})
	return won, err
}

func (*memoryServer) Close() {}

// fleet is collectors that share a server and a clock.
type fleet struct {
	t         testing.TB
	now       time.Time
	configure func(*guard.Config)
	server    *memoryServer
	peers     []*peer
	trips     []guard.Trip
	damage    []error
}

type peer struct {
	now *time.Time
	*guard.Guard
	*Syncer
	saver *Saver
}

func newFleet(t testing.TB, size int, configure func(*guard.Config)) *fleet {
	f := &fleet{t: t, now: epoch, configure: configure}
	f.server = &memoryServer{now: &f.now}
	f.server.flush()
	for range size {
		f.join(nil)
	}
	f.syncAll()
	return f
}

// join starts one more collector, on a disk if that is not nil.
func (f *fleet) join(disk *memoryDisk) *peer {
	p := &peer{now: &f.now, Guard: newEngine(f.t, guard.Options{Synced: true, Saved: disk != nil, Now: func() time.Time { return f.now }}, f.configure)}
	if disk != nil {
		var err error
		p.saver, _, err = Load(f.t.Context(), p.Guard, disk)
		require.NoError(f.t, err)
	}
	p.Syncer = NewSyncer(p.Guard, f.server,
		func(trips []guard.Trip) {
			p.Remember(trips)
			f.trips = append(f.trips, trips...)
		}, func(err error) { f.damage = append(f.damage, err) })
	f.peers = append(f.peers, p)
	return p
}

func (p *peer) observe(requests ...ptrace.Traces) {
	for _, request := range requests {
		st.CatchUp(p.now, request)
		p.Dispatch(p.Observe(request, guard.Source{}))
	}
}

// round has each collector sync once, whatever comes of it.
func (f *fleet) round() {
	f.now = f.now.Add(time.Millisecond)
	for _, p := range f.peers {
		_, _ = p.Sync(f.t.Context())
	}
}

// syncAll syncs until the collectors fall silent, and requires that they do.
func (f *fleet) syncAll() {
	for range 20 {
		before := f.server.exchanges
		f.round()
		if f.server.exchanges == before {
			return
		}
	}
	require.FailNow(f.t, "the collectors never stop talking")
}

func (f *fleet) wait(d time.Duration) {
	f.now = f.now.Add(d)
	for _, p := range f.peers {
		p.Dispatch(p.Sweep())
		f.syncAll()
	}
}

// deal gives the traces to the collectors in turn.
func (f *fleet) deal(traces ...[]ptrace.Traces) {
	for i, trace := range traces {
		f.peers[i%len(f.peers)].observe(trace...)
		f.syncAll()
	}
}

// figures returns every session, and requires that those who hold one agree on it.
func (f *fleet) figures() map[string]figures {
	all := map[string]figures{}
	for _, p := range f.peers {
		for id, own := range figuresOf(p.Guard) {
			if other, held := all[id]; held {
				require.Equal(f.t, other, own, id)
			}
			all[id] = own
		}
	}
	return all
}

func (f *fleet) decisions(id string) (all []query.Decision) {
	for _, p := range f.peers {
		decision, _ := p.Decide(query.Query{SessionIDs: []string{id}})
		all = append(all, decision)
	}
	return all
}
