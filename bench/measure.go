package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"syscall"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// series is one figure from each round.
type series []float64

func (s series) median() float64 { return slices.Sorted(slices.Values(s))[len(s)/2] }

func (s series) String() string {
	return fmt.Sprintf("%6.0f (%.0f to %.0f)", s.median(), slices.Min(s), slices.Max(s))
}

// against is the median ratio of figures from the same round, which a busy neighbour slows alike.
func (s series) against(other series) float64 {
	var ratios series
	for round := range s {
		ratios = append(ratios, s[round]/other[round])
	}
	return ratios.median()
}

// contender is a subject with its input and, once it has run, its costs for one span. cpu is in nanoseconds.
type contender struct {
	name string
	subject
	load             workload
	cpu, allocations series
}

func enter(name string, s subject, load workload, warm int) *contender {
	warmUp(s, load, max(warm, *roundSpans))
	return &contender{name: name, subject: s, load: load}
}

// race has the contenders take turns, round by round, and then stops them.
func race(prepare func([]ptrace.Traces) []ptrace.Traces, contenders ...*contender) {
	for range *rounds {
		for _, c := range contenders {
			timeRound(prepare, 1, c)
		}
	}
	finish(contenders)
}

// raceClosely is race for a small difference. Turns of a few milliseconds let a busy neighbour slow all alike.
func raceClosely(contenders ...*contender) {
	for range *rounds {
		timeRound(decoded, 10, contenders...)
		// Whoever follows the garbage collection finds the CPU's cache cold.
		slices.Reverse(contenders)
	}
	finish(contenders)
}

func finish(contenders []*contender) {
	for _, c := range contenders {
		c.stop()
		fmt.Printf("  %-22s %-24s ns of CPU and %.2f allocations a span\n", c.name, c.cpu, c.allocations.median())
	}
}

// timeRound gives each contender a round's spans, in so many turns.
func timeRound(prepare func([]ptrace.Traces) []ptrace.Traces, turns int, contenders ...*contender) {
	var inputs [][]ptrace.Traces
	for _, c := range contenders {
		inputs = append(inputs, prepare(c.load.batches(*roundSpans)))
		c.cpu, c.allocations = append(c.cpu, 0), append(c.allocations, 0)
	}
	runtime.GC() // The garbage of decoding is not the subjects'.
	for turn := range turns {
		for i, c := range contenders {
			all := len(inputs[i])
			c.timeTurn(inputs[i][turn*all/turns:(turn+1)*all/turns], float64(all*batchSpans))
		}
	}
}

// timeTurn counts the whole process's CPU from the first span until the subject's background work is done.
func (c *contender) timeTurn(batches []ptrace.Traces, spansInRound float64) {
	allocated, used := allocationCount(), processCPU()
	pprof.Do(context.Background(), pprof.Labels("timed", c.name), func(context.Context) {
		for _, batch := range batches {
			c.consume(batch)
		}
	})
	c.drain()
	round := len(c.cpu) - 1
	c.cpu[round] += (processCPU() - used) / spansInRound
	c.allocations[round] += (allocationCount() - allocated) / spansInRound
}

func warmUp(s subject, load workload, spans int) {
	for sent := 0; sent < spans; sent += batchSpans {
		s.consume(load.batch())
	}
	s.drain()
}

// decoded lays the batches out in memory as a receiver does.
func decoded(batches []ptrace.Traces) []ptrace.Traces {
	for i, batch := range batches {
		batches[i] = must((&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(encoded(batch)))
	}
	return batches
}

func encoded(batch ptrace.Traces) []byte {
	return must((&ptrace.ProtoMarshaler{}).MarshalTraces(batch))
}

func asGenerated(batches []ptrace.Traces) []ptrace.Traces { return batches }

func processCPU() float64 {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return float64(usage.Utime.Nano() + usage.Stime.Nano())
}

func allocationCount() float64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.Mallocs)
}

// startProfile covers the whole run. `go tool pprof -tagfocus timed=runguard` keeps the timed rounds.
func startProfile() (stop func()) {
	if *profile == "" {
		return func() {}
	}
	check(pprof.StartCPUProfile(must(os.Create(*profile))))
	return pprof.StopCPUProfile
}
