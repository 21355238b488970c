package store

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/query"
	"github.com/otel-runguard/runguard/internal/records"
	"github.com/otel-runguard/runguard/internal/replica"
	st "github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/internal/state"
	"github.com/otel-runguard/runguard/internal/tracetree"
	"github.com/otel-runguard/runguard/test/harness"
)

func turn(id string, usd float64) st.Node {
	return st.Agent("a", st.Chat(10, 10).Costing(usd)).Session(id)
}

func all(decision query.Decision, n int) []query.Decision {
	return slices.Repeat([]query.Decision{decision}, n)
}

// recordOfS is the name of the session "s".
var recordOfS = replica.Subject{Kind: SessionKind, Hash: tracetree.HashKey("", "s")}.Name()

// patterns leaves out budget findings, whose figure depends on when a collector first hears of the others' spend.
func patterns(trips []guard.Trip) []detect.Finding {
	return slices.DeleteFunc(findings(trips), func(f detect.Finding) bool { return f.Detector == detect.Budget })
}

func TestRecordingsDealtInTurnTripAsOnOneCollector(t *testing.T) {
	eachRecording(t, func(t *testing.T, requests []ptrace.Traces) {
		traces := harness.ByTrace(requests)
		single, f := newCollector(t, nil), newFleet(t, 3, nil)
		single.observe(slices.Concat(traces...)...)
		f.deal(traces...)
		single.wait(40 * time.Second)
		f.wait(40 * time.Second)

		assert.Equal(t, describe(single.trips), describe(f.trips))
		assert.Equal(t, patterns(single.trips), patterns(f.trips))
		assert.Equal(t, figuresOf(single.Guard), f.figures())
		assert.Empty(t, f.damage)
	})
}

func TestRecordingsTripAsOnOneCollectorThoughEachTraceMeetsANewOne(t *testing.T) {
	eachRecording(t, func(t *testing.T, requests []ptrace.Traces) {
		for _, syncEverySpan := range []bool{false, true} {
			single, f := newCollector(t, nil), newFleet(t, 0, nil)
			for i, trace := range harness.ByTrace(requests) {
				single.observe(trace...)
				f.peers = nil
				p := f.join(nil)
				f.syncAll()
				for _, request := range trace {
					p.observe(request)
					if syncEverySpan {
						f.syncAll()
					}
				}
				f.syncAll()
				require.Equal(t, describe(single.trips), describe(f.trips), "after trace %d", i)
			}
		}
	})
}

func TestATripThatSeveralCollectorsFindIsReportedOnce(t *testing.T) {
	for _, usd := range []float64{2, 5} {
		f, app := newFleet(t, 3, nil), st.NewApp("app", epoch)
		for _, p := range f.peers {
			p.observe(app.Trace(turn("s", usd)).Batch())
		}
		f.syncAll()
		var marks []float64
		for _, trip := range f.trips {
			marks = append(marks, trip.Threshold)
		}
		assert.Equal(t, map[float64][]float64{2: {5}, 5: {5, 10}}[usd], marks)
		assert.Equal(t, all(query.Refuse, 3), f.decisions("s"))
	}
}

func TestALoopThatGoesOnIsReportedOnceEachCooldown(t *testing.T) {
	f, app := newFleet(t, 3, nil), st.NewApp("app", epoch)
	retry := st.Agent("a", st.Chat(1, 1).AsksForTool(), st.Tool("pay", "{}", "").Failing("no")).Session("s")
	for want := 1; want <= 3; want++ {
		for range 3 {
			for _, p := range f.peers {
				p.observe(app.Trace(retry)...)
			}
			f.syncAll()
		}
		require.Len(t, f.trips, want)
		f.wait(61 * time.Second)
		require.Len(t, f.trips, want)
	}
}

func TestABreakerThatMovesToTheCallerReachesAll(t *testing.T) {
	f := newFleet(t, 3, nil)
	storm := st.Times(4, st.Chat(1, 1).AsksForTool().Conversation("generated"), st.Tool("find", "{}", "none").Conversation("generated"))
	for _, request := range st.NewApp("app", epoch).Trace(st.Agent("caller", st.Agent("helper", storm)).Session("s")) {
		f.deal([]ptrace.Traces{request})
	}
	assert.Len(t, f.trips, 1)
	assert.Equal(t, all(query.Refuse, 3), f.decisions("s"))
	assert.Equal(t, all(query.UnknownSession, 3), f.decisions("generated"), "an emptied session takes no room")
}

func TestOrdersReachAllAndThoseWhoJoinLater(t *testing.T) {
	f, app := newFleet(t, 3, nil), st.NewApp("app", epoch)
	f.deal(app.Trace(turn("reset", 6)), app.Trace(turn("exempt", 6)), app.Trace(turn("spent", 6)))
	f.peers[1].Reset("", "reset")
	f.peers[2].Exempt("", "exempt", time.Hour)
	f.peers[0].Block("", "blocked", 48*time.Hour)
	f.syncAll()
	f.join(nil)
	f.syncAll()
	for id, want := range map[string]query.Decision{"reset": query.Allow, "exempt": query.Allow, "spent": query.Refuse, "blocked": query.Refuse} {
		assert.Equal(t, all(want, 4), f.decisions(id), id)
	}

	f.trips = nil
	f.deal(app.Trace(turn("reset", 3)))
	assert.Empty(t, f.trips)
	f.peers[3].observe(app.Trace(turn("reset", 3))...)
	f.syncAll()
	assert.Len(t, f.trips, 1)
}

func TestAWriterThatHasNotHeardOfABlockDoesNotShortenIt(t *testing.T) {
	f := newFleet(t, 1, nil)
	f.peers[0].Block("", "s", 48*time.Hour)
	f.syncAll()
	watched := maps.Clone(f.server.watched)
	clear(f.server.watched)
	f.join(nil).observe(st.NewApp("app", epoch).Trace(turn("s", 1))...)
	f.syncAll()

	f.peers, f.server.watched, f.now = nil, watched, f.now.Add(47*time.Hour)
	f.join(nil)
	f.syncAll()
	assert.Equal(t, all(query.Refuse, 1), f.decisions("s"))
}

func TestASessionExpiresEverywhereTogether(t *testing.T) {
	f, app := newFleet(t, 2, nil), st.NewApp("app", epoch)
	f.deal(app.Trace(turn("s", 6)))
	f.wait(50 * time.Minute)
	f.server.flush()
	f.join(nil)
	f.syncAll()
	require.Equal(t, all(query.Refuse, 3), f.decisions("s"))

	f.wait(11 * time.Minute)
	assert.Equal(t, all(query.UnknownSession, 3), f.decisions("s"))
	assert.Empty(t, f.server.record(recordOfS))
	f.peers[1].observe(app.Trace(turn("s", 6))...)
	f.syncAll()
	assert.Len(t, f.trips, 2)
}

func TestAnOutageDoesNotUndoAReset(t *testing.T) {
	f, app := newFleet(t, 2, nil), st.NewApp("app", epoch)
	retry := st.Agent("a", st.Chat(1, 1).AsksForTool(), st.Tool("pay", "{}", "").Failing("no")).Session("s")
	f.deal(harness.ByTrace(app.Trace(retry, retry, retry, retry))...)
	f.server.fails = func() bool { return true }
	f.peers[0].observe(app.Trace(retry)...)
	f.round()
	f.peers[0].Reset("", "s")
	f.server.fails = nil
	f.syncAll()
	assert.Len(t, f.trips, 1)
	assert.Equal(t, all(query.Allow, 2), f.decisions("s"))
}

func TestSurvivorsPutADeadCollectorsPartBackOnAnEmptyServer(t *testing.T) {
	f, app := newFleet(t, 2, nil), st.NewApp("app", epoch)
	f.deal(app.Trace(turn("s", 2)), app.Trace(turn("s", 2)))
	f.peers = f.peers[1:]
	f.server.flush()
	f.syncAll()

	f.peers = nil
	f.join(nil).observe(app.Trace(turn("s", 2))...)
	f.syncAll()
	assert.Equal(t, pricing.FromUSD(6), f.figures()["s"].Totals.Cost)
	assert.Len(t, f.trips, 1)
}

func TestSurvivorsRepairAServerThatReturnsFromASnapshot(t *testing.T) {
	f, app := newFleet(t, 2, monthlyBudget), st.NewApp("app", epoch)
	f.deal(app.Trace(turn("s", 1).With("team", "red")))
	records, watched, expiry := map[string]map[string][]byte{}, maps.Clone(f.server.watched), maps.Clone(f.server.expiry)
	for name, fields := range f.server.records {
		records[name] = maps.Clone(fields)
	}
	f.deal(app.Trace(turn("s", 20).With("team", "red")))
	f.peers = f.peers[1:]
	f.server.flush()
	f.server.records, f.server.watched, f.server.expiry = records, watched, expiry
	f.syncAll()
	joined := f.join(nil)
	f.syncAll()
	assert.Equal(t, pricing.FromUSD(21), spentBy(joined.Guard, "red"))
}

func TestSpendThatMeetsOnlyAfterTheServerLostItStillTrips(t *testing.T) {
	f, app := newFleet(t, 2, nil), st.NewApp("app", epoch)
	f.deal(app.Trace(turn("s", 3)))
	f.server.flush()
	slices.Reverse(f.peers)
	f.deal(app.Trace(turn("s", 3)))
	assert.Len(t, f.trips, 1)
	assert.Equal(t, all(query.Refuse, 2), f.decisions("s"))
}

func TestACollectorWithADiskTakesUpItsOwnPartAgain(t *testing.T) {
	f, app, disk := newFleet(t, 1, nil), st.NewApp("app", epoch), &memoryDisk{values: map[string][]byte{}}
	crashing, saved := f.join(disk), app.Trace(turn("s", 1))
	crashing.observe(saved...)
	require.NoError(t, crashing.saver.Save(t.Context()))
	f.syncAll()
	crashing.observe(app.Trace(turn("s", 1))...)
	f.deal(app.Trace(turn("s", 1)))

	f.peers = f.peers[:1]
	restarted := f.join(disk)
	f.syncAll()
	restarted.observe(slices.Concat(saved, app.Trace(turn("s", 1)))...)
	f.syncAll()
	assert.Equal(t, pricing.FromUSD(4), f.figures()["s"].Totals.Cost)
	assert.Len(t, f.server.record(recordOfS), 2)
}

func TestASessionThatWasEvictedComesBackWhole(t *testing.T) {
	f, app := newFleet(t, 1, func(c *guard.Config) { c.Limits.MaxSessions = 1 }), st.NewApp("app", epoch)
	f.deal(app.Trace(turn("s", 3)), app.Trace(turn("other", 1)), app.Trace(turn("s", 3)))
	assert.Equal(t, []string{`budget/session block in session "s"`}, describe(f.trips))
}

func TestGatedSpansCountOnceWhereverTheyGo(t *testing.T) {
	gated := func(n st.Node) st.Node { return n.With("runguard.gated", true).With("runguard.session.id", "s") }
	remote := st.Agent("remote", st.Chat(10, 0)).In("another")
	spans := st.NewApp("app", epoch).Trace(gated(st.Agent("a", gated(st.Chat(1, 0)), gated(st.Tool("ask", "", "").Over(remote)), gated(st.Chat(1, 0)))))
	for name, gateOf := range map[string]func(post int) int{
		"the exporter's": func(int) int { return 0 }, "another": func(int) int { return 1 }, "each in turn": func(post int) int { return post % 2 },
	} {
		f, posts := newFleet(t, 2, nil), 0
		for i, request := range spans {
			if _, posted := spans.At(i).Attributes().Get("runguard.gated"); posted {
				f.peers[gateOf(posts)].Observe(request, guard.Source{Gate: true})
				posts++
			}
			f.deal([]ptrace.Traces{request})
		}
		f.wait(time.Minute)
		totals := f.figures()["s"].Totals
		assert.Equal(t, []int64{12, 3, 1}, []int64{totals.InputTokens, totals.ModelCalls, totals.ToolCalls}, name)
	}
}

func TestAGatedCallCountsOnceIfItsPostIsLostLateOrRepeated(t *testing.T) {
	call := st.NewApp("app", epoch).Trace(st.Chat(1, 1).Costing(6).Session("s").With("runguard.gated", true)).Batch()
	for name, lateGates := range map[string][]int{"lost": nil, "late": {1}, "late at the exporter's": {0}, "repeated": {1, 2}} {
		f := newFleet(t, 3, nil)
		f.deal([]ptrace.Traces{call})
		assert.Empty(t, f.figures(), name)
		f.wait(30 * time.Second)
		assert.Equal(t, all(query.Refuse, 3), f.decisions("s"), name)
		for _, gate := range lateGates {
			f.peers[gate].Observe(call, guard.Source{Gate: true})
			f.syncAll()
		}
		assert.Equal(t, pricing.Totals{Cost: pricing.FromUSD(6), InputTokens: 1, OutputTokens: 1, ModelCalls: 1}, f.figures()["s"].Totals, name)
	}
}

func TestAStoppingCollectorCountsTheGatedCallsThatNobodyHas(t *testing.T) {
	f := newFleet(t, 2, nil)
	f.deal(st.NewApp("app", epoch).Trace(st.Chat(1, 1).Costing(6).Session("s").With("runguard.gated", true)))
	f.peers[0].Stop()
	f.syncAll()
	assert.Equal(t, all(query.Refuse, 2), f.decisions("s"))
}

func TestUnreadablePartsAreReportedAndOnlyDamagedOnesRemoved(t *testing.T) {
	f, app := newFleet(t, 2, nil), st.NewApp("app", epoch)
	f.deal(app.Trace(turn("s", 1)), app.Trace(turn("s", 1)))
	record := f.server.record(recordOfS)
	fields := slices.Collect(maps.Keys(record))
	newer := seal(formatVersion+1, []byte("anything"))
	record["copied"], record["newer"], record[fields[0]] = record[fields[1]], newer, []byte("damaged")
	f.server.news = append(f.server.news, []byte("damaged"))
	f.deal(app.Trace(turn("s", 1)), app.Trace(turn("s", 1)))

	assert.Equal(t, pricing.FromUSD(4), f.figures()["s"].Totals.Cost)
	assert.ElementsMatch(t, append(fields, "newer"), slices.Collect(maps.Keys(record)))
	assert.Equal(t, newer, record["newer"])
	for _, cause := range []string{"news: the checksum", "newer version", `field "copied"`} {
		assert.Contains(t, fmt.Sprint(f.damage), cause)
	}
}

func TestRecordsStayBoundedThroughEndlessDeploys(t *testing.T) {
	f, app := newFleet(t, 1, nil), st.NewApp("app", epoch)
	use := st.Agent("a", st.Tool("find", "", "")).Session("s")
	tool := replica.Subject{Kind: replica.ToolKind, Hash: tracetree.HashKey("app", "find")}.Name()
	for range 5 * state.MaxParts {
		f.peers = f.peers[:1]
		f.join(nil)
		f.deal(app.Trace(use), app.Trace(use))
	}
	assert.LessOrEqual(t, len(f.server.record(recordOfS)), state.MaxParts)
	assert.LessOrEqual(t, len(f.server.record(tool)), state.MaxParts)
	assert.EqualValues(t, 2*5*state.MaxParts, f.figures()["s"].Totals.ToolCalls)
	f.peers[1].Block("", "s", time.Minute)
	f.syncAll()
	assert.Equal(t, all(query.Refuse, 2), f.decisions("s"), "the newest writer is heard")

	for range 2 {
		f.wait(records.ToolLifetime * 2 / 3)
		f.deal(app.Trace(use))
	}
	assert.Len(t, f.server.record(tool), 1)
}

func TestACollectorThatOutlivesManyOthersCountsNothingTwice(t *testing.T) {
	f, app := newFleet(t, 1, nil), st.NewApp("app", epoch)
	veteran := f.peers[0]
	hooked := st.Tool("find", "{}", "").By(genai.HookScope).Session("s")
	delegated := app.Trace(st.Agent("caller", st.Agent("helper", st.Chat(1, 1).Costing(2).Conversation("generated"))).Session("s"))
	f.deal(delegated[:1])
	veteran.Reset("", "generated")
	f.deal(delegated[1:], app.Trace(hooked))
	for range 3 * state.MaxParts {
		f.peers = f.peers[:1]
		f.join(nil).observe(app.Trace(turn("s", 0.01))...)
		f.syncAll()
	}
	f.deal(app.Trace(hooked))
	for _, p := range f.peers {
		s, _ := p.Session("", "s")
		assert.InDelta(t, 3*state.MaxParts*0.01, s.Spend.USD(), 1e-9, "the reset forgave $2, and only once")
		assert.EqualValues(t, 2, s.Totals.ToolCalls)
	}
}

func TestAnUrgentChangeOvertakesABacklog(t *testing.T) {
	const sessions = 5 * visitsPerRound
	f := newFleet(t, 2, func(c *guard.Config) { c.Limits.MaxSessions = 2 * sessions })
	f.peers[0].observe(st.NewApp("app", epoch).Traces(sessions, func(i int) st.Node { return turn(fmt.Sprint(i), 1) }).Batch())
	f.peers[0].Block("", "s", time.Minute)
	f.round()
	assert.Equal(t, all(query.Refuse, 2), f.decisions("s"))
	assert.Less(t, f.server.exchanges, 2*visitsPerRound)
	f.syncAll()
	assert.Len(t, f.server.records, sessions+2, "with the blocked session and the day")
}

func TestTripsDoNotWaitForAServerThatIsDown(t *testing.T) {
	f, app := newFleet(t, 1, nil), st.NewApp("app", epoch)
	f.peers[0].observe(app.Trace(turn("before", 6))...)
	require.Empty(t, f.trips)
	f.server.fails = func() bool { return true }
	f.round()
	require.Len(t, f.trips, 1)
	f.peers[0].observe(app.Trace(turn("during", 6))...)
	require.Len(t, f.trips, 2)

	f.server.fails = nil
	f.join(nil)
	f.syncAll()
	assert.Len(t, f.trips, 2)
	assert.Equal(t, all(query.Refuse, 2), f.decisions("during"))
}

func TestSpansThatArriveDuringSyncsAndSavesAllCount(t *testing.T) {
	const senders, turns = 4, 100
	f := newFleet(t, 1, nil)
	saving := f.join(&memoryDisk{values: map[string][]byte{}})
	var sending sync.WaitGroup
	for i := range senders {
		spans := st.NewApp(fmt.Sprint("app ", i), epoch).Traces(turns, func(i int) st.Node { return turn(fmt.Sprint(i%5), 0.1) })
		sending.Go(func() { f.peers[i%2].observe(spans...) })
	}
	sent := make(chan struct{})
	go func() { sending.Wait(); close(sent) }()
	for busy := true; busy; {
		select {
		case <-sent:
			busy = false
		default:
		}
		for _, p := range f.peers {
			_, err := p.Sync(t.Context())
			require.NoError(t, err)
		}
		require.NoError(t, saving.saver.Save(t.Context()))
	}
	f.syncAll()

	require.Len(t, f.figures(), 5)
	for id, session := range f.figures() {
		assert.Equal(t, pricing.FromUSD(8), session.Totals.Cost, id)
	}
	assert.Len(t, f.trips, 5)
}

func TestAGatedCallCountsOnceThroughAnOutage(t *testing.T) {
	call := st.NewApp("app", epoch).Trace(st.Chat(1, 1).Costing(1).Session("s").With("runguard.gated", true)).Batch()
	for name, c := range map[string]struct {
		claimed bool
		outage  time.Duration
	}{"longer than a trace is kept": {false, 11 * time.Minute}, "that loses the claim": {true, time.Second}} {
		for gate := range 2 {
			f := newFleet(t, 2, nil)
			f.peers[gate].Observe(call, guard.Source{Gate: true})
			f.peers[0].observe(call)
			if c.claimed {
				f.syncAll()
			}
			f.server.fails = func() bool { return true }
			f.wait(c.outage)
			f.server.fails = nil
			f.server.flush()
			f.syncAll()
			f.wait(time.Minute)
			assert.Equal(t, pricing.FromUSD(1), f.figures()["s"].Totals.Cost, "%s, gate %d", name, gate)
		}
	}
}

func TestAGatedCallCountsOnceIfTheServerRestartsBeforeItsExport(t *testing.T) {
	f := newFleet(t, 2, nil)
	call := st.Chat(1, 1).Costing(3).Session("s").With("runguard.gated", true)
	posted := st.NewApp("app", epoch).Trace(call)
	f.wait(time.Minute)
	f.peers[1].Observe(posted[0], guard.Source{Gate: true})
	f.syncAll()
	f.server.flush()
	f.wait(4 * time.Second)
	f.deal(posted)
	f.wait(time.Minute)
	assert.Equal(t, pricing.FromUSD(3), f.figures()["s"].Totals.Cost)

	f.deal(st.NewApp("app", f.now).Trace(call))
	f.wait(time.Minute)
	assert.Equal(t, pricing.FromUSD(6), f.figures()["s"].Totals.Cost, "a later call whose post is lost still counts")
}
