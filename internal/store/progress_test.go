package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/guard"
	st "github.com/otel-runguard/runguard/internal/spantest"
)

// staleTurns has, for each pattern, turns that only no_progress sees through.
var staleTurns = map[string]func(i int) st.Node{
	"calls": func(i int) st.Node {
		return st.Sequence(st.Chat(9, 1).Prompt("Send it.").AsksForTool(), st.Tool("send", "{}", fmt.Sprint("sent in ", i, "ms")))
	},
	"text": func(i int) st.Node {
		return st.Chat(9, 1).Prompt("Well?").Saying(fmt.Sprint("I am sorry, but there is nothing more that I can do, ", i))
	},
	"waiting": func(int) st.Node {
		return st.Sequence(st.Pause(time.Minute), st.Chat(9, 1).Costing(0.2).Prompt("Anything due?").Saying("No."))
	},
}

func eachStaleSession(t *testing.T, play func(turns [][]ptrace.Traces) []guard.Trip) {
	for pattern, turn := range staleTurns {
		app := st.NewApp("app", epoch.Add(-time.Hour))
		var turns [][]ptrace.Traces
		for i := range 16 {
			turns = append(turns, app.Trace(st.Agent("a", turn(i)).Session("s")))
		}
		var got []string
		for _, trip := range play(turns) {
			got = append(got, fmt.Sprint(trip.Pattern, " ", trip.Action))
		}
		assert.Equal(t, []string{pattern + " warn", pattern + " block"}, got)
	}
}

func TestAStreakSurvivesARestartAfterEverySpan(t *testing.T) {
	eachStaleSession(t, func(turns [][]ptrace.Traces) []guard.Trip {
		c := newCollector(t, nil)
		for _, turn := range turns {
			for _, span := range turn {
				c.observe(span)
				c.restart()
			}
		}
		return c.trips
	})
}

func TestAStreakAddsUpOverCollectors(t *testing.T) {
	eachStaleSession(t, func(turns [][]ptrace.Traces) []guard.Trip {
		f := newFleet(t, 3, nil)
		f.deal(turns...)
		return f.trips
	})
}
