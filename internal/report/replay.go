package report

import (
	"fmt"
	"strings"

	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/replay"
)

// namesShown is how many services or models a sentence names.
const namesShown = 4

// Replay is a finished replay, ready to be written in any format.
type Replay struct {
	*replay.Result
	// Files is how many were read.
	Files int64
	// Problems names the input that could not be read, and Notes the files that added nothing.
	Problems, Notes []string
}

// Period says when the spans were recorded.
func (r *Replay) Period() string {
	from, to := when(fromNanos(r.Start)), when(fromNanos(r.End))
	if day, clock, _ := strings.Cut(to, " "); strings.HasPrefix(from, day) {
		to = clock
	}
	return from + " to " + to + " UTC"
}

// Verdict is the result in a sentence or two. It gives no all-clear for what was not seen.
func (r *Replay) Verdict() string {
	switch {
	case r.TripCount == 0 && len(r.Problems) > 0:
		return "No trips in the part of the input that could be read."
	case r.TripCount == 0 && len(r.Gaps) > 0:
		return "No trips in what could be seen. See below for what could not."
	case r.TripCount == 0:
		return "No trips."
	case r.TrippedSessions == 0:
		return plural(r.TripCount, "trip") + ", for tools that failed across sessions."
	}
	tripped := fmt.Sprintf("%s, in %s of %s.", plural(r.TripCount, "trip"), count(r.TrippedSessions), plural(r.SessionCount, "session"))
	if r.CostAfterTrips == 0 {
		return tripped + " Nothing was spent after the first trip of any."
	}
	return fmt.Sprintf("%s Stopping each at its first trip would have saved %s, %s of all spend.%s",
		tripped, usd(r.CostAfterTrips), percent(r.CostAfterTrips, r.Totals.Cost), r.caveat())
}

// caveat warns when guessed prices could change the saving much.
func (r *Replay) caveat() string {
	for _, gap := range r.Gaps {
		if gap.Kind == replay.MissingPrice && gap.Cost > r.Totals.Cost/10 {
			return fmt.Sprintf(" Unpriced models make %s of the spend a guess.", percent(min(gap.Cost, r.Totals.Cost), r.Totals.Cost))
		}
	}
	return ""
}

// Advice is a replay.Gap in words.
type Advice struct{ What, Fix string }

// Advice says what could not be seen, and how to fix that.
func (r *Replay) Advice() (all []Advice) {
	for _, gap := range r.Gaps {
		all = append(all, adviceOn(gap))
	}
	return all
}

func adviceOn(gap replay.Gap) Advice {
	names := Printable(strings.Join(gap.Names[:min(len(gap.Names), namesShown)], ", "))
	if len(gap.Names) > namesShown {
		names += " and others"
	}
	switch gap.Kind {
	case guard.MissingContent:
		return Advice{
			fmt.Sprintf("No content: %s without recorded arguments (%s), so loops of them can go unnoticed.", plural(gap.Count, "tool call"), names),
			"Turn on the framework's content capture. docs/frameworks.md has the setting for each.",
		}
	case guard.MissingSessionID:
		return Advice{
			fmt.Sprintf("No session id: %s (%s). Each such trace was a session of its own, so nothing added up across turns.",
				plural(gap.Count, "model call"), names),
			"Set session.id or gen_ai.conversation.id on the agent's span or a parent, or name your own attribute in session.keys.",
		}
	case guard.MissingUsage:
		return Advice{
			fmt.Sprintf("No token counts: %s (%s), so spend may be too low.", plural(gap.Count, "model call"), names),
			"Have the instrumentation record usage. Streamed replies from OpenAI need stream_options.include_usage.",
		}
	case replay.MissingPrice:
		return Advice{
			fmt.Sprintf("Unpriced models: %s (%s) took the fallback price, so %s of the spend is a guess.",
				plural(gap.Count, "model call"), names, usd(gap.Cost)),
			"Give their prices under pricing.models, and pass the file with --config.",
		}
	case replay.InvalidSpans:
		return Advice{
			fmt.Sprintf("Invalid spans: %s had unusable ids, times or values, and counted in part or not at all.", plural(gap.Count, "span")),
			"Check the instrumentation, and any tool that rewrote the file.",
		}
	default:
		return Advice{
			fmt.Sprintf("Limits reached: state was dropped or cut %s (%s), so patterns that span much time may have been missed.",
				plural(gap.Count, "time"), names),
			"Raise the max_ ones under limits, and pass the file with --config. docs/limits.md explains each.",
		}
	}
}

// label names a session to a person.
func label(s *replay.Session) string {
	if s.Scope == "" {
		return Printable(s.ID)
	}
	return Printable(s.ID + " (" + s.Scope + ")")
}
