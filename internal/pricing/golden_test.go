package pricing

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// golden is what the calculator of genai-prices answered; `make prices` writes it.
type golden struct {
	Source string
	Tokens struct {
		Output     int64
		CacheRead  int64 `json:"cache_read"`
		CacheWrite int64 `json:"cache_write"`
		Hour       int64 `json:"cache_write_1h"`
	}
	Media struct {
		Input, Output int64
		CacheRead     int64 `json:"cache_read"`
	}
	Rows []struct {
		Provider string
		Mode     string
		Names    []string
		Costs    [][3]int64 // Unix second, input tokens, nano-dollars
		Extras   *struct {
			Input, Cost  int64
			WebSearches  int64 `json:"web_searches"`
			FileSearches int64 `json:"storage_searches"`
		}
	}
}

func TestEveryModelCostsWhatTheCalculatorSays(t *testing.T) {
	data, err := os.ReadFile("testdata/golden.json")
	require.NoError(t, err)
	var g golden
	require.NoError(t, json.Unmarshal(data, &g))
	require.Equal(t, builtIn().Source, g.Source)

	p := newPricer(DefaultConfig())
	checked, calls := map[*price]bool{}, 0
	usage := func(input int64) Usage {
		return Usage{Input: input, Output: g.Tokens.Output, CacheRead: g.Tokens.CacheRead, CacheWrite: g.Tokens.CacheWrite, CacheWriteHour: g.Tokens.Hour}
	}
	for _, row := range g.Rows {
		if row.Extras != nil {
			media := Media(g.Media)
			got, _ := p.Cost(Call{
				Provider: row.Provider, Model: row.Names[0], Usage: usage(row.Extras.Input),
				Extras: &Extras{Audio: media, Image: media, Video: media, WebSearches: row.Extras.WebSearches, FileSearches: row.Extras.FileSearches},
			})
			assert.InDelta(t, row.Extras.Cost, int64(got), 1, "%s %s with extras", row.Provider, row.Names[0])
		}
		for _, name := range row.Names {
			for _, probe := range row.Costs {
				call := Call{Provider: row.Provider, Model: name, Mode: row.Mode, At: time.Unix(probe[0], 0).UnixNano(), Usage: usage(probe[1])}
				got, source := p.Cost(call)
				assert.Equal(t, BuiltIn, source, "%+v", call)
				assert.InDelta(t, probe[2], int64(got), 1, "%+v", call)
				calls++
			}
			checked[&p.table.find(p.table.host(row.Provider), name).Prices[0]] = true
		}
	}
	for _, m := range builtIn().Models {
		if len(m.Prices) > 0 {
			assert.True(t, checked[&m.Prices[0]], "no call reached %s %+v", m.Provider, m.matcher)
		}
	}
	t.Logf("%d calls to %d models", calls, len(checked))
}
