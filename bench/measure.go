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

// cost is the medians for one span. cpu is in nanoseconds.
type cost struct{ cpu, allocations float64 }

func measure(name string, s subject, load workload, warm int) cost {
	return measureWith(name, s, load, warm, decoded)
}

// measureWith counts the whole process's CPU from the first span until the subject's background work is done.
func measureWith(name string, s subject, load workload, warm int, prepare func([]ptrace.Traces) []ptrace.Traces) cost {
	defer s.stop()
	warmUp(s, load, max(warm, *roundSpans))
	var cpu, allocations series
	for range *rounds {
		batches := prepare(load.batches(*roundSpans))
		spans := float64(len(batches) * batchSpans)
		runtime.GC() // The garbage of decoding is not the subject's.
		allocated, used := allocationCount(), processCPU()
		pprof.Do(context.Background(), pprof.Labels("timed", name), func(context.Context) {
			for _, batch := range batches {
				s.consume(batch)
			}
		})
		s.drain()
		cpu = append(cpu, (processCPU()-used)/spans)
		allocations = append(allocations, (allocationCount()-allocated)/spans)
	}
	fmt.Printf("  %-18s %-24s ns of CPU and %.2f allocations a span\n", name, cpu, allocations.median())
	return cost{cpu.median(), allocations.median()}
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
