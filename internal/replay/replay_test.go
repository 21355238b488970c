package replay

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
	st "github.com/otel-runguard/runguard/internal/spantest"
)

var (
	start  = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	dollar = pricing.FromUSD(1)
	cent   = pricing.FromUSD(0.01)
)

func replayed(t *testing.T, requests ...ptrace.Traces) *Result {
	t.Helper()
	r, err := New(new(DefaultConfig()))
	require.NoError(t, err)
	for _, request := range requests {
		r.Observe(request)
	}
	result, err := r.Finish()
	require.NoError(t, err)
	t.Cleanup(result.Close)
	return result
}

func paying(usd float64) st.Node { return st.Chat(100, 10).Costing(usd) }

// loop trips at its fourth round, and each round costs a cent.
func loop(rounds int) st.Node {
	return st.Times(rounds, paying(0.01), st.Tool("search", `{"q": 1}`, "nothing"))
}

func TestSpendAfterATripIsTheSameHoweverSpansAreDelivered(t *testing.T) {
	spans := st.NewApp("shop", start).Trace(
		st.Agent("looper", loop(10)).Session("runaway"),
		st.Agent("looper", paying(0.02)).Session("runaway"),
		st.Agent("helper", paying(1)).Session("healthy"),
	)
	for name, requests := range map[string][]ptrace.Traces{
		"streamed": spans, "one batch": {spans.Batch()}, "twice": slices.Concat(spans, spans),
	} {
		t.Run(name, func(t *testing.T) {
			result := replayed(t, requests...)
			sessions := slices.Collect(result.Sessions())
			require.Len(t, sessions, 2)
			assert.Equal(t, "healthy", sessions[0].ID, "the costliest comes first")
			assert.Zero(t, sessions[0].AfterTrip.Cost)
			assert.Equal(t, 12*cent, sessions[1].Totals.Cost)
			assert.Equal(t, 8*cent, sessions[1].AfterTrip.Cost)
			assert.EqualValues(t, 2, sessions[1].Turns)
			assert.Equal(t, 8*cent, result.AfterTrips.Cost)
			assert.Equal(t, []*PatternCount{{detect.ToolStorm, "repeat", 1, 1, Spend{Cost: 8 * cent}}}, result.Patterns)
		})
	}
}

func TestACallThatIsUnderWayAtTheTripIsNotSaved(t *testing.T) {
	result := replayed(t, st.NewApp("shop", start).Trace(
		st.Agent("agent", st.Parallel(loop(4), paying(2).Lasting(time.Minute)), paying(1)).Session("s"),
	)...)
	assert.Equal(t, dollar, result.AfterTrips.Cost)
}

func TestEachTripHasItsOwnSpendAfterAndTheTotalCountsItOnce(t *testing.T) {
	result := replayed(t, st.NewApp("shop", start).Trace(st.Agent("agent", st.Times(12, paying(1).Session("s"))))...)
	var after []pricing.Nanos
	for trip := range result.Trips() {
		after = append(after, trip.CostAfter)
	}
	assert.Equal(t, []pricing.Nanos{7 * dollar, 2 * dollar}, after, "the budget trips at $5 and $10")
	assert.Equal(t, 7*dollar, result.AfterTrips.Cost)
}

func TestATripIsNamedByTheSessionThatArrivesAfterIt(t *testing.T) {
	result := replayed(t, st.NewApp("shop", start).Trace(
		st.Span("POST /chat", st.Agent("sub", loop(5)).Conversation("generated")).Session("caller"),
	)...)
	trips := slices.Collect(result.Trips())
	require.Len(t, trips, 1)
	assert.Equal(t, "caller", trips[0].SessionID)
	assert.EqualValues(t, 1, result.SessionCount)
}

func TestASessionExpiresOnSpanTimeAndIsStillListedOnce(t *testing.T) {
	app := st.NewApp("shop", start)
	spend := st.Agent("agent", paying(3)).Session("returning")
	other := st.Times(70, st.Agent("agent", paying(0.001).Lasting(time.Minute)).Session("other"))
	result := replayed(t, slices.Concat(app.Trace(spend), app.Trace(other), app.Trace(spend))...)
	assert.Zero(t, result.TripCount, "a collector would have forgotten the first $3")
	assert.Equal(t, 6*dollar, slices.Collect(result.Sessions())[0].Totals.Cost)
}

func TestAnOutageBelongsToNoSession(t *testing.T) {
	result := replayed(t, st.NewApp("shop", start).Traces(4, func(i int) st.Node {
		return st.Agent("agent", paying(0.01), st.Tool("crm", "{}", "").Failing("down")).Session(fmt.Sprint(i))
	})...)
	require.Len(t, result.Outages, 1)
	assert.Equal(t, "crm", result.Outages[0].Tool)
	require.Len(t, result.Outages[0].Failures, 4)
	assert.Equal(t, "3", result.Outages[0].Failures[3].SessionID)
	assert.Zero(t, result.TrippedSessions)
	assert.EqualValues(t, 4, result.SessionCount)
}

func TestGapsNameWhatCouldNotBeSeen(t *testing.T) {
	result := replayed(t, st.NewApp("shop", start).Trace(st.Agent("agent",
		st.Chat(900, 100), st.Tool("search", "", ""),
		st.Chat(0, 0).With("gen_ai.usage.input_tokens", nil).With("gen_ai.usage.output_tokens", nil),
	))...)
	var got []string
	for _, gap := range result.Gaps {
		got = append(got, fmt.Sprint(gap.Kind, " ", gap.Count, gap.Names, gap.Cost.USD()))
	}
	assert.Equal(t, []string{
		"content 1 [shop] 0.006", "messages 2 [shop] 0.006", "price 1 [test-model] 0.003", "session_id 2 [shop] 0", "usage 1 [shop] 0.003",
	}, got)
}

func TestALongStoryKeepsItsEvidenceAndItsTotals(t *testing.T) {
	progress := st.Each(foldEvery, func(i int) st.Node {
		return st.Sequence(paying(0.001), st.Tool("page", fmt.Sprintf(`{"n": %d}`, i), "rows"))
	})
	result := replayed(t, st.NewApp("shop", start).Trace(st.Agent("agent", progress, loop(4), progress).Session("s")).Batch())
	require.Len(t, result.Stories, 1)
	story := result.Stories[0]
	assert.Less(t, len(story.Timeline), wholeTimeline)
	assert.LessOrEqual(t, len(story.ModelCalls), maxPoints)

	var evidence []string
	var inTimeline, inChart pricing.Nanos
	for _, step := range story.Timeline {
		inTimeline += step.Totals.Cost
		if step.Evidence {
			evidence = append(evidence, step.Name)
		}
	}
	for _, point := range story.ModelCalls {
		inChart += point.Cost
	}
	assert.Equal(t, slices.Repeat([]string{"search"}, 4), evidence)
	assert.Equal(t, story.Session.Totals.Cost, inTimeline)
	assert.Equal(t, story.Session.Totals.Cost, inChart)
}

func TestPastTheLimitOnStoriesTheCostliestAreKeptAndEveryTripIsListed(t *testing.T) {
	// Enough spans for the spool to write some.
	const sessions = 3_400
	app := st.NewApp("shop", start)
	var requests []ptrace.Traces
	for i := range sessions {
		requests = append(requests, app.Trace(st.Agent("agent", loop(4), paying(0.001*float64(i+1))).Session(fmt.Sprint(i))).Batch())
	}
	result := replayed(t, requests...)
	require.Greater(t, result.Spans.GenAI, int64(1<<15), "more than a spool holds in memory")
	require.Len(t, result.Stories, MaxStories)
	assert.Equal(t, fmt.Sprint(sessions-1), result.Stories[0].Session.ID)
	assert.Equal(t, fmt.Sprint(sessions-MaxStories), result.Stories[MaxStories-1].Session.ID)
	assert.Len(t, slices.Collect(result.Trips()), sessions)
	assert.EqualValues(t, 5*sessions, result.Totals.ModelCalls)
}

func TestATimelineAddsUpToTheSpendOnEachSideOfItsTrip(t *testing.T) {
	result := replayed(t, st.NewApp("shop", start).Traces(12, func(i int) st.Node {
		return st.Agent("agent", st.Times(8, paying(0.0001*float64(int(1)<<i)))).Session("s")
	})...)
	require.Len(t, result.Stories, 1)
	story := result.Stories[0]
	var after pricing.Nanos
	for _, step := range story.Timeline {
		if story.Trips[0].Precedes(&step.Detail) {
			after += step.Totals.Cost
		}
	}
	assert.Positive(t, after)
	assert.Equal(t, story.Session.AfterTrip.Cost, after)
}

func TestOneCostlyCallAmongManyIsStillTheHighest(t *testing.T) {
	result := replayed(t, st.NewApp("shop", start).Trace(st.Agent("agent", loop(4), st.Times(150, paying(0.01)), paying(1), st.Times(145, paying(0.01)))).Batch())
	var highest pricing.Nanos
	for _, point := range result.Stories[0].ModelCalls {
		highest = max(highest, point.Highest)
	}
	assert.Equal(t, dollar, highest)
}

func TestAStoryTellsOnePatternOnEachOfItsTools(t *testing.T) {
	other := st.Times(4, paying(0.01), st.Tool("fetch", "{}", "same"))
	result := replayed(t, st.NewApp("shop", start).Trace(
		st.Agent("agent", loop(4)).Session("s"), st.Agent("agent", paying(0.01).Lasting(2*time.Minute), other).Session("s"),
	)...)
	var tools []string
	for _, trip := range result.Stories[0].Trips {
		tools = append(tools, trip.Tool)
	}
	assert.Equal(t, []string{"search", "fetch"}, tools)
	assert.EqualValues(t, 1, result.Patterns[0].Sessions)
}
