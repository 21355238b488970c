package store

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/extension/storage/filestorage"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension/extensiontest"
	"go.opentelemetry.io/collector/extension/xextension/storage"

	"github.com/otel-runguard/runguard/internal/guard"
	st "github.com/otel-runguard/runguard/internal/spantest"
)

// BenchmarkFileStorage saves sessions of one turn, with two model calls and a tool call, and then loads them.
func BenchmarkFileStorage(b *testing.B) {
	const sessions, perSave = 50_000, 1000
	factory := filestorage.NewFactory()
	config := factory.CreateDefaultConfig().(*filestorage.Config)
	config.FSync = true
	start := func(disk Disk) *Saver {
		engine := newEngine(b, guard.Options{Saved: true}, func(c *guard.Config) { c.Limits = guard.DefaultConfig().Limits })
		saver, _, err := Load(b.Context(), engine, disk)
		require.NoError(b, err)
		return saver
	}
	for b.Loop() {
		config.Directory = b.TempDir()
		extension, err := factory.Create(b.Context(), extensiontest.NewNopSettings(factory.Type()), config)
		require.NoError(b, err)
		client, err := extension.(storage.Extension).GetClient(b.Context(), component.KindProcessor, component.MustNewID("runguard"), "")
		require.NoError(b, err)

		saver, app, saving := start(client.(Disk)), st.NewApp("app", epoch), time.Duration(0)
		for first := 0; first < sessions; first += perSave {
			saver.engine.Observe(app.Traces(perSave, func(i int) st.Node {
				return st.Agent("a", st.Chat(900, 40).AsksForTool(), st.Tool("find", `{"order": 7}`, "sent"), st.Chat(990, 80)).Session(fmt.Sprintf("%036d", first+i))
			}).Batch(), guard.Source{})
			began := time.Now()
			require.NoError(b, saver.Save(b.Context()))
			saving += time.Since(began)
		}
		began := time.Now()
		start(client.(Disk))
		b.ReportMetric(time.Since(began).Seconds(), "s/load")
		b.ReportMetric(saving.Seconds()*1000/(sessions/perSave), "ms/save")
		require.NoError(b, client.Close(b.Context()))
		file, err := os.Stat(filepath.Join(config.Directory, "processor_runguard_"))
		require.NoError(b, err)
		b.ReportMetric(float64(file.Size())/sessions, "file-B/session")
	}
}
