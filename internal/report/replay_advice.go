package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/otel-runguard/runguard/internal/replay"
)

// advice is something that could not be seen, and how to mend that. It stands alone, since a page's reader may not have the manual.
type advice struct{ What, Fix string }

// leftOut is the gaps that belong in the headline.
func (r *Replay) leftOut() (sentences []string) {
	var detectors, services []string
	for _, gap := range r.Gaps {
		if gap.Cause != "" {
			detectors, services = append(detectors, gap.Detectors...), append(services, gap.Names...)
		}
		if gap.Kind == replay.Ignored {
			sentences = append(sentences, "The config turns off "+some(gap.Names)+".")
		}
	}
	if len(detectors) > 0 {
		sentences = append(sentences, blindness(detectors, services, r.UnjudgedCost, r.Totals.Cost))
	}
	return sentences
}

func (r *Replay) advice() (all []advice) {
	for _, gap := range r.Gaps {
		all = append(all, r.adviceOn(gap))
	}
	return all
}

// Unjudged says why there is nothing to report.
func (r *Replay) Unjudged() []string {
	lines := []string{"nothing was judged, because no agent runs, model calls or tool calls were found"}
	for _, a := range r.advice() {
		lines = append(lines, a.What+" "+a.Fix)
	}
	if len(lines) == 1 {
		lines[0] += "; spans must follow the OpenTelemetry GenAI or OpenInference conventions"
	}
	return lines
}

func (r *Replay) adviceOn(gap replay.Gap) advice {
	names := some(gap.Names)
	if gap.Cause != "" {
		extent := plural(gap.Count, "span") + " of " + names
		if cost := min(gap.Cost, r.Totals.Cost); cost > 0 {
			extent += ", with " + percent(cost, r.Totals.Cost) + " of the spend"
		}
		what := fmt.Sprintf("%s (%s). %s", strings.TrimSuffix(gap.Cause, "."), extent, affects(gap.Detectors))
		return advice{what, strings.Join(gap.Fixes, " ")}
	}
	switch gap.Kind {
	case replay.MissingPrice:
		return advice{
			fmt.Sprintf("Unpriced models: %s (%s) took the price of a similar model or the fallback, so %s of the spend is a guess.",
				plural(gap.Count, "model call"), names, usd(gap.Cost)),
			"Give their prices under pricing.models, and pass the file with --config.",
		}
	case replay.InvalidSpans:
		return advice{
			fmt.Sprintf("Invalid spans: %s had unusable ids, times or values, and counted in part or not at all.", plural(gap.Count, "span")),
			"Check the instrumentation, and any tool that rewrote the file.",
		}
	case replay.Ignored:
		return advice{"Turned off: " + names + ".", "Their action is ignore. Set it to alert to see what they would find."}
	default:
		return adviceOnLimits(gap)
	}
}

func adviceOnLimits(gap replay.Gap) advice {
	if slices.Equal(gap.Names, []string{"text_bytes"}) {
		return advice{
			fmt.Sprintf("Long names: an id or a name was cut %s.", plural(gap.Count, "time")),
			"Each ends in a digest of the whole, so they stay distinct and no result changes.",
		}
	}
	a := advice{What: fmt.Sprintf("Limits reached: state was dropped or cut %s (%s), so patterns that span much time may have been missed.",
		plural(gap.Count, "time"), some(gap.Names))}
	var settings []string
	for _, name := range gap.Names {
		if strings.HasPrefix(name, "max_") {
			settings = append(settings, "limits."+name)
		}
	}
	a.Fix = "No setting raises these."
	if len(settings) > 0 {
		a.Fix = "Raise " + some(settings) + ", and pass the file with --config."
	}
	return a
}

// tuning is the advice on session budgets that are too tight.
type tuning struct {
	Findings    []string
	Fix, Config string
}

// tuning is nil if no budget is too tight.
func (r *Replay) tuning() *tuning {
	if len(r.TightBudgets) == 0 {
		return nil
	}
	t := &tuning{
		Fix:    "If that work is wanted, put this under the runguard processor. For a service that has an override, change that one.",
		Config: "overrides:",
	}
	for _, b := range r.TightBudgets {
		finding := fmt.Sprintf("The %s budget would stop %s of the %s of %s that show no loop (%s). %s would spare at least 99 in 100.",
			usd(b.Budget), count(b.Stopped), plural(b.Sessions, "session"), b.Service, percent(b.Stopped, b.Sessions), usd(b.Suggested))
		if b.Guessed {
			finding += " That rests on guessed costs."
		}
		t.Findings = append(t.Findings, finding)
		// YAML's escapes include Go's, and the Collector would expand a lone dollar sign.
		t.Config += fmt.Sprintf("\n  - services: [%s]\n    detectors: {budget: {session_usd: %s}}",
			strings.ReplaceAll(strconv.Quote(b.Service), "$", "$$"), strconv.FormatFloat(b.Suggested.USD(), 'f', -1, 64))
	}
	return t
}
