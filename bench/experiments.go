package main

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/guard"
)

var experiments = []struct {
	name string
	run  func() []result
}{
	{"recordings with content", func() []result { return againstPeers("recordings with content", withContent) }},
	{"recordings without content", func() []result { return againstPeers("recordings without content", withoutContent) }},
	{"tool-heavy runs", func() []result { return againstPeers("tool-heavy runs", toolHeavy) }},
	{"ordinary traffic", func() []result { return againstPeers("ordinary traffic", ordinary) }},
	{"long histories", historyLength},
	{"heap per session", heapPerSession},
	{"live sessions", liveSessions},
	{"budgets", twoBudgets},
	{"two senders", twoSenders},
	{"whole collector, OTLP in and out", func() []result { return wholeCollector("OTLP in and out", "otlp_grpc") }},
	{"whole collector, spans discarded", func() []result { return wholeCollector("spans discarded", "debug") }},
}

// againstPeers times every subject on the same input.
func againstPeers(name string, load func() workload) (results []result) {
	ours := enter("runguard", runGuard(nil), load(), *warmSpans)
	peers := []*contender{
		enter("transform", transform(), load(), 0), enter("encoding and decoding", codec(), load(), 0),
		enter("tail_sampling", tailSampling(), load(), 0), enter("span_metrics", spanMetrics(), load(), 0), enter("bare walk", bareWalk(), load(), 0),
	}
	race(decoded, append(peers, ours)...)
	for _, peer := range peers[:3] {
		results = append(results, result{"CPU per span against " + peer.name + ": " + name, ours.cpu.against(peer.cpu)})
	}
	return results
}

func historyLength() []result {
	withHistory := func(kb int) *contender {
		return enter(fmt.Sprintf("%d KB of history", kb), runGuard(nil), modelCalls(kb<<10), *warmSpans)
	}
	short, long := withHistory(4), withHistory(400)
	// Decoded, a round of 400 KB spans would not fit in memory, so the spans of a round share their text.
	race(asGenerated, short, long)
	return []result{{"Model call with 400 KB of history against 4 KB", long.cpu.against(short.cpu)}}
}

// heapPerSession gives every session a turn each 40 seconds, so that all ten of its traces are still remembered at the last.
func heapPerSession() []result {
	const sessions = 5_000
	now, config := time.Now(), guard.DefaultConfig()
	g := must(guard.New(&config, guard.Options{Now: func() time.Time { return now }}))
	before, turns := liveHeap(), sideBySide(sessions)
	for range turnsPerSession {
		now = now.Add(40 * time.Second)
		g.Sweep()
		for sent := 0; sent < sessions*spansPerTurn; sent += batchSpans {
			g.Observe(turns.batch(), guard.Source{})
		}
	}
	live := float64(liveHeap()-before) / sessions
	now = now.Add(15 * time.Minute)
	g.Sweep()
	idle, kept := float64(liveHeap()-before)/sessions, len(slices.Collect(g.Sessions()))
	fmt.Printf("  %d sessions of %d turns and %d tool calls: %.0f bytes each while live, %.0f later\n", kept, turnsPerSession, 2*turnsPerSession, live, idle)
	return []result{{"Heap per live session, KB", live / 1024}, {"Heap per session once its traces are closed, KB", idle / 1024}}
}

func twoBudgets() []result {
	const keys = 100_000
	budget := func(period string) any {
		return map[string]any{"name": period, "by": []any{customerKey}, "period": period, "limit_usd": 1000}
	}
	without := enter("no budgets", runGuard(nil), customers(keys), *warmSpans)
	with := enter("two budgets", runGuard(map[string]any{"budgets": []any{budget("day"), budget("month")}}), customers(keys), *warmSpans)
	raceClosely(without, with)
	return []result{{"CPU per span with two budgets over 100,000 keys against none", with.cpu.against(without.cpu)}}
}

func liveHeap() uint64 {
	runtime.GC()
	runtime.GC() // The second empties the pools.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func liveSessions() []result {
	withSessions := func(live int) *contender {
		// Finished sessions make way for new ones, and the warm-up lasts until they do.
		limits := map[string]any{"limits": map[string]any{"max_sessions": live + live/4}}
		warm := *warmSpans + min(*warmSpans*10, live*turnsPerSession*spansPerTurn)
		return enter(fmt.Sprintf("%d sessions", live), runGuard(limits), conversations(live), warm)
	}
	few, many := withSessions(1_000), withSessions(100_000)
	race(decoded, few, many)
	return []result{{"CPU per span with 100,000 live sessions against 1,000", many.cpu.against(few.cpu)}}
}

func twoSenders() []result {
	s, load := runGuard(nil), withContent()
	defer s.stop()
	warmUp(s, load, *warmSpans)
	throughput := func(senders int) float64 {
		batches := decoded(load.batches(2 * *roundSpans))
		runtime.GC()
		start := time.Now()
		inParallel(senders, batches, s.consume)
		s.drain()
		return float64(len(batches)*batchSpans) / time.Since(start).Seconds()
	}
	var one, two series
	for range *rounds {
		one, two = append(one, throughput(1)), append(two, throughput(2))
	}
	fmt.Printf("  one sender   %s spans/s\n  two senders  %s spans/s\n", one, two)
	return []result{{"Throughput of two senders against one", two.against(one)}}
}

// inParallel gives each sender a stretch of the input, so that their traces differ as two apps' do.
func inParallel[T ptrace.Traces | []byte](senders int, batches []T, send func(T)) {
	var group sync.WaitGroup
	for i := range senders {
		group.Go(func() {
			for _, batch := range batches[i*len(batches)/senders : (i+1)*len(batches)/senders] {
				send(batch)
			}
		})
	}
	group.Wait()
}
