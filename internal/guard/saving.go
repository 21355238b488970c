package guard

import (
	"cmp"
	"slices"

	"github.com/otel-runguard/runguard/internal/records"
	"github.com/otel-runguard/runguard/internal/replica"
	"github.com/otel-runguard/runguard/internal/traces"
)

// NameOf returns the name under which a value is saved.
func NameOf(value any) string {
	if trace, ok := value.(*traces.Trace); ok {
		return trace.Name()
	}
	return records.SubjectOf(value).Name()
}

// Unsaved visits the records that have changed since it last did, some of them twice. visit must
// encode the record, and do no I/O. Stored together, the last visits show a moment between batches.
func (g *Guard) Unsaved(visit func(replica.Saved)) {
	g.drainUnsaved(visit)
	// Spans wait only for what they changed during the first pass.
	resume := g.traces.Pause()
	defer resume()
	g.drainUnsaved(visit)
}

func (g *Guard) drainUnsaved(visit func(replica.Saved)) {
	for _, table := range g.tables.All {
		table.Unsaved(visit)
	}
	g.traces.Unsaved(visit)
}

// Restore takes in saved records before any span is observed. What has expired
// or no longer fits comes back from Unsaved as gone.
func (g *Guard) Restore(saved []replica.Saved) {
	slices.SortFunc(saved, func(a, b replica.Saved) int { return cmp.Compare(a.Used, b.Used) })
	b := g.begin()
	defer b.end()
	for _, record := range saved {
		record.Used = min(record.Used, b.now)
		if trace, ok := record.Value.(*traces.Trace); ok {
			b.traces.Restore(trace, record.Used)
		}
		for _, table := range g.tables.All {
			table.Restore(b, record)
		}
	}
	g.tables.FindSurges(b.Times())
}
