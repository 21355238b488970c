package guard

import (
	"errors"
	"fmt"

	"github.com/otel-runguard/runguard/internal/records"
	"github.com/otel-runguard/runguard/internal/state"
)

const (
	maxLimit = 1_000_000_000
	// maxTools bounds the pairs of service and tool whose health is followed, and maxBudgetKeys all budgets' keys in all periods.
	maxTools, maxBudgetKeys = 20_000, 2_000_000
	defaultMemory           = 512 << 20
)

// LimitsConfig bounds memory.
type LimitsConfig struct {
	MaxSessions int `mapstructure:"max_sessions"`
	MaxTraces   int `mapstructure:"max_traces"`
	// MaxSpans bounds the spans that all traces remember together.
	MaxSpans int `mapstructure:"max_spans"`
	// MaxMemoryMiB bounds all state. Unless it is set, it is a third of the process's limit, or 512 without one.
	MaxMemoryMiB int `mapstructure:"max_memory_mib"`
}

var defaultLimits = LimitsConfig{MaxSessions: 100_000, MaxTraces: 100_000, MaxSpans: 1_000_000}

func (c *LimitsConfig) check() error {
	between := func(key string, value, least int) error {
		if value < least || value > maxLimit {
			return fmt.Errorf("limits.%s must be between 1 and %d, not %d", key, maxLimit, value)
		}
		return nil
	}
	return errors.Join(
		between("max_sessions", c.MaxSessions, 1), between("max_traces", c.MaxTraces, 1),
		between("max_spans", c.MaxSpans, 1), between("max_memory_mib", c.MaxMemoryMiB, 0),
	)
}

// Memory returns how many bytes state may take in a process with the given limit.
func (c *LimitsConfig) Memory(processLimit uint64) int {
	switch {
	case c.MaxMemoryMiB > 0:
		return c.MaxMemoryMiB << 20
	case processLimit > 0:
		return int(min(processLimit/3, maxLimit<<20))
	}
	return defaultMemory
}

// room is each table's limit.
type room struct {
	records.Room
	traces, closed state.Size
	responses      int
}

// room gives each table a fixed part of the memory, so that a flood of one kind takes nothing from another.
func (c *Config) room(processLimit uint64) room {
	const sessions, traces, closed, responses, tools, trips, days = 38, 40, 10, 3, 3, 6, 15
	keys := 0
	if len(c.Budgets) > 0 {
		keys = 40
	}
	part := func(weight int) int {
		return c.Limits.Memory(processLimit) / (sessions + traces + closed + responses + tools + trips + days + keys) * weight
	}
	return room{
		traces: state.Size{Records: c.Limits.MaxTraces, Spans: c.Limits.MaxSpans, Bytes: part(traces)},
		closed: state.Size{Bytes: part(closed)}, responses: part(responses),
		Room: records.Room{
			Sessions:   state.Size{Records: c.Limits.MaxSessions, Bytes: part(sessions)},
			Tools:      state.Size{Records: maxTools, Bytes: part(tools)},
			BudgetKeys: state.Size{Records: maxBudgetKeys, Bytes: part(max(keys, 1))},
			Days:       state.Size{Bytes: part(days)},
			// Shards fill unevenly, and a tenth more keeps at least that many.
			Trips: state.Size{Records: records.MaxTrips + records.MaxTrips/10, Bytes: part(trips)},
		},
	}
}
