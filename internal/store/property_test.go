package store

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/query"
	"github.com/otel-runguard/runguard/internal/replica"
	"github.com/otel-runguard/runguard/internal/session"
	st "github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/internal/state"
	"github.com/otel-runguard/runguard/internal/store/wire"
	"github.com/otel-runguard/runguard/internal/toolhealth"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// randomTurn may name its session on the root alone, and have a sub-agent with an id of its own, so that spend moves.
func randomTurn(rng *rand.Rand, id string) st.Node {
	steps := st.Each(1+rng.IntN(3), func(int) st.Node {
		chat := st.Chat(1+rng.IntN(100), 1).Costing(float64(rng.IntN(50)) / 100).AsksForTool()
		switch rng.IntN(4) {
		case 0:
			return st.Delegate(st.Agent("helper", chat.Conversation(fmt.Sprint("helper ", rng.IntN(3)))))
		case 1:
			return st.Sequence(chat, st.Tool("pay", "{}", "").Failing("no"))
		default:
			return st.Sequence(chat, st.Tool("pay", fmt.Sprint(rng.IntN(3)), "paid"))
		}
	})
	return st.Agent("a", steps).Session(id)
}

// versionsOf has collectors work on one session and one tool, and returns every version of their parts.
func versionsOf(t *testing.T, rng *rand.Rand, writers int) (sessions []*state.Part[session.Data], tools []*state.Part[toolhealth.Data]) {
	f, app := newFleet(t, 0, nil), st.NewApp("app", epoch)
	for range writers {
		f.peers = nil
		p := f.join(nil)
		for range 1 + rng.IntN(3) {
			f.now = epoch.Add(time.Duration(rng.IntN(20)) * time.Second)
			p.observe(app.Trace(randomTurn(rng, "s")).Batch())
			switch rng.IntN(6) {
			case 0:
				p.Reset("", "s")
			case 1:
				p.Block("", "s", time.Duration(1+rng.IntN(9))*time.Minute)
			case 2:
				p.Exempt("", "s", time.Minute)
			}
			p.Unsynced(visitsPerRound, func(visit replica.Visit, parts replica.Parts) {
				record, err := decodeRecord(visit.Name(), encode(wire.Save(parts.Own, 0)))
				require.NoError(t, err)
				if visit.Name() == recordOfS {
					sessions = append(sessions, &record.Value.(*session.Record).Own)
				} else if visit.Hash == tracetree.HashKey("app", "pay") {
					tools = append(tools, &record.Value.(*toolhealth.Record).Own)
				}
			})
		}
	}
	return sessions, tools
}

func repeatedAndShuffled[T any](rng *rand.Rand, items []T) []T {
	items = slices.Concat(items, items[:rng.IntN(len(items)+1)])
	rng.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

func TestMergingIsIdempotentAndOrderFree(t *testing.T) {
	for seed, writers := range []int{1, 2, 2, 3, 3, 3, 5, 5, 8, 13, state.MaxParts + 9} {
		rng := rand.New(rand.NewPCG(uint64(seed), 0))
		parts, healths := versionsOf(t, rng, writers)
		merged := func(parts []*state.Part[session.Data], healths []*state.Part[toolhealth.Data]) (s session.Session, h toolhealth.Record) {
			s.Record = &session.Record{}
			for _, part := range parts {
				s.Merge(part)
			}
			for _, part := range healths {
				h.Merge(part)
			}
			return s, h
		}
		wantSession, wantTool := merged(parts, healths)
		require.Len(t, wantSession.Others, writers)
		for range 20 {
			s, h := merged(repeatedAndShuffled(rng, parts), repeatedAndShuffled(rng, healths))
			for _, part := range parts {
				changed := s.Merge(part)
				require.False(t, changed, "seed %d", seed)
			}
			for _, part := range healths {
				changed := h.Merge(part)
				require.False(t, changed, "seed %d", seed)
			}
			require.Equal(t, wantSession, s, "seed %d", seed)
			require.Equal(t, wantTool, h, "seed %d", seed)
		}

		// Nor may it matter whose part is the own one.
		for i, own := range wantSession.Others {
			s := session.Session{Record: &session.Record{Own: *own, Others: slices.Delete(slices.Clone(wantSession.Others), i, i+1)}}
			terms := breaker.Terms{Now: epoch.Add(30 * time.Second).UnixNano(), Cooldown: int64(time.Minute), Settings: new(detect.DefaultConfig())}
			require.Equal(t, wantSession.Totals(), s.Totals())
			require.Equal(t, wantSession.Calls(), s.Calls())
			require.Equal(t, wantSession.Turns(), s.Turns())
			require.Equal(t, wantSession.Status(terms), s.Status(terms), "seed %d", seed)
			require.Equal(t, wantSession.Breaker().Spend(s.Totals().Cost), s.Breaker().Spend(s.Totals().Cost), "seed %d", seed)
		}
	}
}

func TestSpendIsExactWhateverTheServerDoes(t *testing.T) {
	for seed := range uint64(40) {
		rng, app := rand.New(rand.NewPCG(seed, 1)), st.NewApp("app", epoch)
		single, f, losesData := newCollector(t, nil), newFleet(t, 3, nil), seed%2 == 1
		f.server.fails = func() bool { return rng.IntN(8) == 0 }
		for range 40 {
			p := f.peers[rng.IntN(3)]
			for _, request := range app.Trace(randomTurn(rng, fmt.Sprint(rng.IntN(4)))) {
				single.observe(request)
				p.observe(request, request)
				f.now = f.now.Add(time.Millisecond)
				if luck := rng.IntN(100); luck == 0 && losesData {
					f.server.flush()
				} else if luck < 60 {
					_, _ = f.peers[rng.IntN(3)].Sync(t.Context())
				}
			}
		}
		f.server.fails = nil
		f.syncAll()

		want, got := figuresOf(single.Guard), f.figures()
		if !losesData {
			// Otherwise a collector may never hear that spend has moved on from a sub-agent's own id.
			require.Len(t, got, len(want), "seed %d", seed)
		}
		for id, session := range want {
			require.Equal(t, session.Totals, got[id].Totals, "seed %d, session %s", seed, id)
			require.Equal(t, session.Turns, got[id].Turns, "seed %d, session %s", seed, id)
			if session.Totals.Cost.USD() >= 5 {
				require.Equal(t, all(query.Refuse, 3), f.decisions(id), "seed %d, session %s", seed, id)
			}
		}
	}
}
