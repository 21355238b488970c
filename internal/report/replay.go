package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/replay"
	"github.com/otel-runguard/runguard/internal/tracelink"
)

// Replay is a finished replay, ready to be written in any format.
type Replay struct {
	*replay.Result
	// Files is how many were read, and Skipped how many in a folder were not traces.
	Files, Skipped int64
	// Partial is set if the input is the first pages of a longer list.
	Partial bool
	// Problems names the input that could not be read, and Notes the files that added nothing.
	Problems, Notes []string
	TraceURL        tracelink.Template
}

// Period says when the spans were recorded.
func (r *Replay) Period() string {
	from, to := when(fromNanos(r.Start)), when(fromNanos(r.End))
	if day, clock, _ := strings.Cut(to, " "); strings.HasPrefix(from, day) {
		to = clock
	}
	return from + " to " + to + " UTC"
}

// Verdict is the result in a few sentences. It gives no all-clear for what was not seen.
func (r *Replay) Verdict() string {
	sentences := []string{r.found()}
	if r.TrippedSessions > 0 {
		sentences = append(sentences, r.saving())
	}
	if spared := r.TrippedSessions - r.BlockedSessions; spared > 0 {
		sentences = append(sentences, plural(spared, "tripped session")+" had only warnings or alerts, which stop nothing.")
	}
	sentences = append(sentences, r.refusals()...)
	if r.TripCount > 0 && len(r.Problems) > 0 {
		sentences = append(sentences, "Some of the input could not be read.")
	}
	if r.Partial {
		sentences = append(sentences, "The input is only a part of a longer list of spans.")
	}
	if r.Skipped > 0 {
		sentences = append(sentences, "Skipped as not traces: "+plural(r.Skipped, "file")+".")
	}
	return strings.Join(append(sentences, r.leftOut()...), " ")
}

func (r *Replay) found() string {
	var kinds []string
	if r.TrippedSessions > 0 {
		trips := r.TripCount - r.OutageTrips - r.BudgetTrips - int64(len(r.Surges))
		kinds = append(kinds, fmt.Sprintf("%s, in %s of %s", plural(trips, "trip"), count(r.TrippedSessions), plural(r.SessionCount, "session")))
	}
	if r.OutageTrips > 0 {
		kinds = append(kinds, plural(r.OutageTrips, "trip")+" for tools that failed across sessions")
	}
	if r.BudgetTrips > 0 {
		kinds = append(kinds, plural(r.BudgetTrips, "trip")+" for period budgets")
	}
	if len(r.Surges) > 0 {
		kinds = append(kinds, plural(int64(len(r.Surges)), "trip")+" for surges in a service's spend")
	}
	switch {
	case r.SessionCount == 0:
		return "Nothing was judged, because no agent runs, model calls or tool calls were found."
	case r.TripCount == 0 && len(r.Problems) > 0:
		return "No trips in the part of the input that could be read."
	case r.TripCount == 0 && len(r.Gaps) > 0:
		return "No trips in what could be seen."
	case r.TripCount == 0:
		return "No trips."
	case r.TrippedSessions == 0:
		return "No session tripped. " + strings.Join(kinds, ", and ") + "."
	default:
		return strings.Join(kinds, ", and ") + "."
	}
}

func (r *Replay) saving() string {
	after := r.AfterTrips
	switch {
	case after.Cost == 0 && after.Unpriced > 0:
		return fmt.Sprintf("What stopping would have saved is unknown: %s after a first trip had no token counts.", plural(after.Unpriced, "model call"))
	case after.Cost == 0:
		return "Nothing was spent after the first trip of any."
	}
	text := fmt.Sprintf("Stopping each at its first trip would have saved %s, %s of all spend.", amount(after), percent(after.Cost, r.Spend.Cost))
	if after.Guessed > 0 {
		text += fmt.Sprintf(" Of that saving, %s is a guess.", percent(after.Guessed, after.Cost))
	}
	if after.Unpriced > 0 {
		text += fmt.Sprintf(" It leaves out %s without token counts.", plural(after.Unpriced, "model call"))
	}
	if usd(r.AfterBlocks.Cost) != usd(after.Cost) {
		text += " As configured, the gate would have stopped only " + amount(r.AfterBlocks) + " of it, which came after a block."
	}
	return text + r.savingByDetector()
}

// savingByDetector keeps a budget that is too tight from passing for a loop that was caught.
func (r *Replay) savingByDetector() string {
	saved := map[detect.Detector]replay.Spend{}
	for _, p := range r.Patterns {
		if sum := saved[p.Detector]; p.After.Cost > 0 {
			sum.Add(p.After)
			saved[p.Detector] = sum
		}
	}
	if len(saved) < 2 {
		return ""
	}
	var parts []string
	for _, detector := range slices.SortedFunc(maps.Keys(saved), func(a, b detect.Detector) int {
		return cmp.Or(cmp.Compare(saved[b].Cost, saved[a].Cost), cmp.Compare(a, b))
	}) {
		parts = append(parts, string(detector)+" "+amount(saved[detector]))
	}
	return " By the detector that tripped first, the saving is: " + strings.Join(parts, ", ") + "."
}

// amount marks spend that is not certain, as Key explains.
func amount(s replay.Spend) string {
	text := usd(s.Cost)
	if s.Guessed > 0 {
		text = "~" + text
	}
	switch {
	case s.Unpriced > 0 && s.Cost == 0:
		return "unknown"
	case s.Unpriced > 0:
		return text + "+"
	default:
		return text
	}
}

// Key explains the marks on amounts, if there are any.
func (r *Replay) Key() string {
	var marks []string
	if r.Spend.Guessed > 0 {
		marks = append(marks, guessKey)
	}
	if r.Spend.Unpriced > 0 && r.Spend.Cost > 0 {
		marks = append(marks, "+ marks an amount that leaves out calls without token counts.")
	}
	return strings.Join(marks, " ")
}
