package store

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/ledger"
	st "github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/internal/spend"
	"github.com/otel-runguard/runguard/internal/store/wire"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

func findings(trips []guard.Trip) (all []detect.Finding) {
	for _, trip := range trips {
		all = append(all, trip.Finding)
	}
	return all
}

func TestARestartAfterEveryRequestChangesNothing(t *testing.T) {
	eachRecording(t, func(t *testing.T, requests []ptrace.Traces) {
		steady, restarted := newCollector(t, nil), newCollector(t, nil)
		for i, request := range requests {
			steady.observe(request)
			restarted.observe(request)
			restarted.restart()
			// An exporter sends again what the old process did not live to acknowledge.
			restarted.observe(request)
			require.Equal(t, figuresOf(steady.Guard), figuresOf(restarted.Guard), "after request %d", i)
		}
		for range 2 {
			steady.wait(40 * time.Second)
			restarted.wait(40 * time.Second)
			restarted.restart()
			restarted.observe(requests...)
			assert.Equal(t, figuresOf(steady.Guard), figuresOf(restarted.Guard))
		}
		assert.Equal(t, describe(steady.trips), describe(restarted.trips))
		assert.Equal(t, findings(steady.trips), findings(restarted.trips))
	})
}

func TestOperatorsOrdersSurviveARestart(t *testing.T) {
	c := newCollector(t, nil)
	c.observe(recording(t, "storm_in_one_run")...)
	c.observe(recording(t, "storm_cycle")...)
	c.Reset("", "storm_in_one_run-1")
	c.Exempt("", "storm_cycle-1", time.Hour)
	c.Block("tenant", "unseen", 48*time.Hour)
	c.restart()

	reset, _ := c.Session("", "storm_in_one_run-1")
	assert.Equal(t, breaker.Closed, reset.Breaker.State)
	assert.Zero(t, reset.Spend)
	assert.Positive(t, reset.Totals.Cost)
	exempt, _ := c.Session("", "storm_cycle-1")
	assert.True(t, exempt.Breaker.Exempt)

	c.now = c.now.Add(47 * time.Hour)
	c.restart()
	blocked, _ := c.Session("tenant", "unseen")
	assert.Equal(t, time.Hour, blocked.Remaining)
}

func TestOnlyChangesAreWritten(t *testing.T) {
	c := newCollector(t, nil)
	c.observe(recording(t, "polling")...)
	c.restart()
	earlier := c.disk.written
	c.disk.written = nil

	c.save()
	assert.Empty(t, c.disk.written)

	c.Block("", "another", time.Minute)
	c.save()
	require.Len(t, c.disk.written, 1)
	assert.NotContains(t, earlier, c.disk.written[0])
}

func TestWhatExpiresLeavesTheDisk(t *testing.T) {
	for _, whileStopped := range []bool{false, true} {
		c := newCollector(t, nil)
		c.observe(recording(t, "storm_queue")...)
		c.save()
		require.NotEmpty(t, c.disk.values)
		c.now = c.now.AddDate(0, 0, spend.KeptDays)
		if whileStopped {
			require.NoError(t, c.start())
		}
		c.wait(0)
		c.save()
		assert.Empty(t, c.disk.values)
	}
}

func TestLowerLimitsKeepTheOpenBreaker(t *testing.T) {
	c := newCollector(t, nil)
	c.observe(recording(t, "storm_in_one_run")...)
	c.now = c.now.Add(time.Second)
	c.observe(recording(t, "storm_queue")...)
	c.configure = func(config *guard.Config) { config.Limits.MaxSessions, config.Limits.MaxTraces = 3, 2 }
	c.restart()
	c.save()

	assert.Len(t, c.disk.names("session/"), 3)
	assert.Len(t, c.disk.names("trace/"), 2)
	assert.Equal(t, breaker.Open, figuresOf(c.Guard)["storm_in_one_run-1"].Breaker)
}

func TestADamagedRecordIsReportedAndSkipped(t *testing.T) {
	for name, damage := range map[string]func(value, another []byte) []byte{
		"a flipped bit":       func(value, _ []byte) []byte { value[len(value)/2] ^= 1; return value },
		"a flipped version":   func(value, _ []byte) []byte { value[0] ^= 0x40; return value },
		"cut short":           func(value, _ []byte) []byte { return value[:len(value)/2] },
		"empty":               func(_, _ []byte) []byte { return []byte{} },
		"not a record":        func(_, _ []byte) []byte { return encode("text") },
		"holding nothing":     func(_, _ []byte) []byte { return encode(&wire.Record{}) },
		"under another's key": func(_, another []byte) []byte { return another },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCollector(t, nil)
			c.observe(recording(t, "polling")...)
			c.save()
			victim := c.disk.names("session/")[0]
			c.observe(recording(t, "storm_cycle")...)
			c.save()
			want, records := figuresOf(c.Guard), len(c.disk.values)
			delete(want, "polling-1")

			c.disk.values[victim] = damage(c.disk.values[victim], c.disk.values[c.disk.names("trace/")[0]])
			require.NoError(t, c.start())
			assert.Equal(t, []int{records - 1, 1}, []int{c.loaded.Records, c.loaded.Damaged})
			require.ErrorContains(t, c.loaded.Damage, victim)
			assert.Equal(t, want, figuresOf(c.Guard))

			c.save()
			assert.NotContains(t, c.disk.values, victim)
		})
	}
}

func TestANewerVersionsStateIsNotLoaded(t *testing.T) {
	c := newCollector(t, nil)
	c.observe(recording(t, "polling")...)
	c.save()
	c.disk.values["a kind to come"] = seal(formatVersion+1, []byte("anything"))

	require.ErrorIs(t, c.start(), errNewer)
	assert.Nil(t, c.saver)
	assert.Empty(t, figuresOf(c.Guard))
}

func TestAFailedSaveIsMadeUpFor(t *testing.T) {
	c := newCollector(t, nil)
	failure := errors.New("input/output error")
	c.disk.refuses = func(*storage.Operation) error { return failure }
	for _, request := range recording(t, "storm_outer_loop") {
		c.observe(request)
		require.ErrorIs(t, c.saver.Save(t.Context()), failure)
	}
	want := figuresOf(c.Guard)
	require.Equal(t, breaker.Open, want["storm_outer_loop-1"].Breaker)

	c.disk.refuses = nil
	c.restart()
	assert.Equal(t, want, figuresOf(c.Guard))
}

func TestADeadDiskPilesNothingUp(t *testing.T) {
	const most = 10
	c := newCollector(t, func(config *guard.Config) { config.Limits.MaxSessions = most })
	c.disk.refuses = func(*storage.Operation) error { return errors.New("input/output error") }
	for i := range 50 * most {
		c.Block("", fmt.Sprint(i), time.Minute)
		require.Error(t, c.saver.Save(t.Context()))
	}
	assert.LessOrEqual(t, len(c.saver.unwritten), 2*most)

	c.disk.refuses, c.disk.written = nil, nil
	c.save()
	assert.LessOrEqual(t, len(c.disk.written), 3*most)
	assert.Len(t, c.disk.values, most)
}

func TestAFullDiskIsFreedAsStateExpires(t *testing.T) {
	c := newCollector(t, nil)
	c.observe(recording(t, "polling")...)
	c.save()
	old := slices.Collect(maps.Keys(c.disk.values))
	c.disk.refuses = func(operation *storage.Operation) error {
		if operation.Type == storage.Set && c.disk.values[old[0]] != nil {
			return storage.ErrStorageFull
		}
		return nil
	}
	c.wait(spend.KeptDays * 24 * time.Hour)
	c.Block("", "new", time.Hour)

	require.ErrorIs(t, c.saver.Save(t.Context()), storage.ErrStorageFull)
	c.restart()
	assert.Equal(t, []string{"new"}, slices.Collect(maps.Keys(figuresOf(c.Guard))))
}

func TestACrashInMidBatchCountsNoResentSpanTwice(t *testing.T) {
	const sessions = 300
	batch := st.NewApp("app", epoch).Traces(sessions, func(i int) st.Node {
		return st.Times(10, st.Chat(1, 1).Session(fmt.Sprint(i)))
	})
	// Equal times interleave the traces, so that each is half recorded for most of the batch.
	for i := range batch {
		span, at := batch.At(i), pcommon.NewTimestampFromTime(epoch.Add(time.Duration(i%10)*time.Second))
		span.SetStartTimestamp(at)
		span.SetEndTimestamp(at + 1)
	}
	request := batch.Batch()
	sharded := func(config *guard.Config) { config.Limits.MaxTraces = 100_000 }
	for range 5 {
		c := newCollector(t, sharded)
		done := make(chan struct{})
		go func() {
			defer close(done)
			c.Observe(request, guard.Source{})
		}()
		for len(c.disk.names("session/")) == 0 {
			c.save()
		}
		<-done
		require.NoError(t, c.start())
		require.NoError(t, c.loaded.Damage)
		c.observe(request)
		for id, session := range figuresOf(c.Guard) {
			require.EqualValues(t, 10, session.Totals.ModelCalls, id)
		}
	}
}

func TestALongTraceIsSavedInPagesAndGoesWhole(t *testing.T) {
	const calls = tracetree.MaxSpans + 3*tracetree.PageNodes
	c := newCollector(t, nil)
	spans := st.NewApp("app", epoch).Trace(st.Agent("a", st.Times(calls, st.Chat(1, 0).Session("s"))))
	for chunk := range slices.Chunk(spans[:calls-1], 5000) {
		c.observe(chunk.Batch())
		c.restart()
	}
	before := maps.Clone(c.disk.values)
	c.observe(spans[calls-1])
	c.save()
	rewritten := slices.DeleteFunc(c.disk.names("trace/"), func(name string) bool { return bytes.Equal(before[name], c.disk.values[name]) })
	assert.Len(t, c.disk.names("trace/"), 5+calls/ledger.PageRows, "four pages of nodes, the ids from before the tree was full, and the rows")
	assert.Len(t, rewritten, 3)

	c.restart()
	c.observe(spans.Batch())
	assert.EqualValues(t, calls, figuresOf(c.Guard)["s"].Totals.InputTokens)
	c.wait(time.Minute)
	c.wait(time.Hour)
	c.save()
	assert.Empty(t, c.disk.names("trace/"))
	c.restart()
	c.observe(spans.Batch())
	assert.Empty(t, figuresOf(c.Guard), "the rows still know the calls")
	c.wait(time.Minute)
	c.wait(time.Hour)
	c.wait(time.Hour)
	c.save()
	assert.Len(t, c.disk.values, 1)
	assert.Len(t, c.disk.names("day/"), 1)
}
