package store

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/replica"
)

// FuzzRecord gives each body a true checksum, or the fuzzer would never get past that.
// Whatever is accepted must not make the engine panic or hang, whether it comes from a disk or a server.
func FuzzRecord(f *testing.F) {
	golden := readGolden(f, currentGolden)
	names := slices.Sorted(maps.Keys(golden))
	for i, name := range names {
		body, err := unseal(golden[name])
		require.NoError(f, err)
		f.Add(uint8(i), body)
	}
	before, after := story()
	spans := slices.Concat(before, after).Batch()
	f.Fuzz(func(t *testing.T, which uint8, body []byte) {
		name := names[int(which)%len(names)]
		_, _ = decodeRecord(name, body)
		_ = decode(seal(formatVersion, body), new(news))
		record, err := decodeRecord(name, seal(formatVersion, body))
		if err != nil {
			return
		}
		if part, ok := record.Value.(replica.Part); ok {
			fleet := newFleet(t, 1, nil)
			fleet.server.record(name)[fieldName(part.Version().Writer)] = seal(formatVersion, body)
			fleet.deal(before, after)
			fleet.figures()
		}
		c := newCollector(t, nil)
		c.disk.values[name] = seal(formatVersion, body)
		require.NoError(t, c.start())
		c.observe(spans)
		c.wait(time.Minute)
		figuresOf(c.Guard)
		c.save()
		require.NoError(t, c.start())
		c.wait(48 * time.Hour)
	})
}
